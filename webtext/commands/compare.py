import argparse

from webtext.pipeline.corpus.dataset import Dataset
from webtext.probe.requirements import prepare_torch
from webtext.probe.sizes import SIZES
from webtext.schemas.errors import UsageError
from webtext.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folders", nargs="+", metavar="DIR", help="two or more finished builds; the first is the baseline")
    add(
        "--text",
        nargs="+",
        action="extend",
        required=True,
        metavar="FILE",
        help="text, JSON Lines or Parquet to score, which no build should contain",
    )
    add("--seeds", type=int, default=3, metavar="N", help="runs on each build (default: 3)")
    add("--size", choices=SIZES, default="small", help="as for `webtext probe` (default: small)")
    add("--steps", type=int, metavar="N", help="optimizer steps (default: the size's budget, or one epoch)")


def run(args: argparse.Namespace) -> None:
    if len(args.folders) < 2:
        raise UsageError("compare takes two or more builds; `webtext probe` scores one")
    if args.seeds < 1 or (args.steps is not None and args.steps < 1):
        raise UsageError("--seeds and --steps must be at least 1")
    datasets = [Dataset.open(folder) for folder in args.folders]
    prepare_torch()
    from webtext.probe.comparing import BuildProbes, common_steps, run_all
    from webtext.probe.gaps import gap_table
    from webtext.probe.model import best_device
    from webtext.probe.passages import file_texts

    size, texts = SIZES[args.size], {path: file_texts(path) for path in args.text}
    builds = [BuildProbes(dataset, size, texts) for dataset in datasets]
    steps = args.steps or common_steps(builds)
    tokens = steps * size.step_tokens
    print(f"Each run trains the {args.size} probe for {steps:,} steps, on {tokens:,} tokens.")
    for folder, build in zip(args.folders, builds, strict=True):
        epochs, vocabulary = tokens / len(build.stream), build.stream.vocab_size
        print(f"  {printable(folder)}: {epochs:.2f} epochs, vocabulary of {vocabulary:,}", flush=True)
    runs = run_all(builds, steps, args.seeds, best_device())
    print("", *gap_table(args.folders, list(texts), runs), sep="\n")
