import argparse

from webtext.pipeline.corpus.dataset import Dataset
from webtext.probe.requirements import prepare_torch
from webtext.probe.results import describe, score_table
from webtext.probe.sizes import SIZES
from webtext.schemas.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", help="a finished build")
    add("-o", "--output", metavar="DIR", help="for the model and probe.json (default: DIR/private/probe)")
    add("--size", choices=SIZES, help="tiny and small suit a CPU, the others a GPU (default: small)")
    add("--steps", type=int, metavar="N", help="optimizer steps (default: the size's budget)")
    add("--seed", type=int, default=0, metavar="N", help="decides the first weights and the batches")
    add(
        "--text",
        action="append",
        default=[],
        metavar="FILE",
        help="also score this text, JSON Lines or Parquet",
    )
    add("--score-only", action="store_true", help="train nothing: score with the model of an earlier probe")


def run(args: argparse.Namespace) -> None:
    if (args.steps is not None and args.steps < 1) or not 0 <= args.seed < 2**32:
        raise UsageError("--steps must be at least 1, and --seed from 0 to 4294967295")
    if args.score_only and (args.size or args.steps):
        raise UsageError("--score-only trains nothing, so it takes no --size or --steps")
    dataset = Dataset.open(args.folder)
    prepare_torch()
    from webtext.probe.model import best_device
    from webtext.probe.probing import Probe, saved_size

    output = args.output or f"{dataset.folder}/private/probe"
    probe = Probe(dataset, output, saved_size(output) if args.score_only else args.size or "small", args.text)
    if args.score_only:
        print(*score_table(probe.score(probe.saved_model().to(best_device()))), sep="\n")
    else:
        print(*describe(probe.run(args.steps, args.seed, best_device())), sep="\n")
        print(f"\nThe model and probe.json are in {probe.output.path}")
