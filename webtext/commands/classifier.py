import argparse
import os
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from webtext.pipeline.io import storage
from webtext.pipeline.stages.score.classifier import training_set
from webtext.pipeline.stages.score.classifier.evaluation import auc, strongest_words
from webtext.pipeline.stages.score.classifier.examples import ReadOptions, read_examples
from webtext.pipeline.stages.score.classifier.fitting import Target
from webtext.pipeline.stages.score.classifier.model import MAGIC
from webtext.pipeline.stages.score.classifier.training import Trained
from webtext.schemas.errors import InputError, UsageError
from webtext.terminal import printable, tell

WORDS_SHOWN = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    summary = "learn a labelled field, or learn to tell good text from bad"
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    add = actions.add_parser("train", help=summary, description=summary, allow_abbrev=False).add_argument
    files = {"nargs": "+", "action": "extend", "metavar": "FILE"}
    add("files", nargs="*", metavar="FILE", help="JSON Lines, Parquet or a build, with the field of --label")
    add("--label", metavar="FIELD", help="the class or number to learn; a dotted path reaches a nested field")
    add("--classes", action="store_true", help="take the label's numbers as names of classes")
    add("--good", help="files, folders or builds of the text that you want", **files)  # type: ignore[arg-type]
    add("--bad", help="the same for the text that you don't, or for all that you have", **files)  # type: ignore[arg-type]
    add("--text-field", default="text", metavar="FIELD", help="where a record has its text (default: text)")
    add(
        "--most",
        type=int,
        default=20_000,
        metavar="N",
        help="documents to sample, on each side (default: 20000)",
    )
    add("-o", "--output", required=True, metavar="MODEL", help="the file to write")


def run(args: argparse.Namespace) -> None:
    output = _checked_output(args.output)
    try:
        data = _training_data(args)
    except InputError as error:  # the readers name a build's setting
        raise InputError(str(error).replace("extract.text_field", "--text-field")) from None
    trained = data.train()
    storage.write_bytes(output, trained.model.to_bytes())
    print(*map(printable, _describe(data, trained)), sep="\n")
    print(f"\nUse it in a build with --set scores.NAME.model={printable(args.output)}")


def _checked_output(name: str) -> str:
    path = storage.absolute(name)
    if os.path.isdir(path):
        raise UsageError(f"-o {name} is a folder: name the model's file")
    if storage.exists(path) and storage.describe(path).size and not storage.starts_with(path, MAGIC):
        raise UsageError(f"-o {name} exists and is not one of our models: choose another name")
    return path


def _training_data(args: argparse.Namespace) -> training_set.TrainingSet:
    if args.most < training_set.MIN_EXAMPLES:
        raise UsageError(f"--most must be at least {training_set.MIN_EXAMPLES}")
    options = ReadOptions(args.text_field, args.label, args.most, tell)
    if args.files and args.label and not (args.good or args.bad):
        return training_set.from_labels(
            read_examples(args.files, options), args.label, as_classes=args.classes
        )
    if args.good and args.bad and not (args.files or args.label or args.classes):
        return training_set.from_good_and_bad(
            read_examples(args.good, options), read_examples(args.bad, options)
        )
    raise UsageError("give either FILE... with --label FIELD, or both --good FILE... and --bad FILE...")


def _describe(data: training_set.TrainingSet, trained: Trained) -> Iterator[str]:
    texts = pa.array(data.texts, pa.large_string())
    head = data.target.head
    tried, found = data.target.of(trained.held_out), trained.predictions[head.name]
    gives = {"number": "a number", "probability": "a probability", "classes": f"one of {head.width} classes"}
    yield f"Trained on {len(texts):,} documents. The model gives `{head.name}` as {gives[head.form]}."
    yield f"On {len(found):,} that a first model had not seen: {_metrics(tried, found)}"
    yield ""
    yield "Strongest words"
    strongest = strongest_words(trained.model, texts, WORDS_SHOWN)
    names, words = head.classes, [raising for raising, _ in strongest]
    if not head.classes:
        names, words = ("higher", "lower"), list(strongest[0])
    for name, some in zip(names, words, strict=True):
        yield f"  {name:{max(map(len, names))}}  {' '.join(some)}"


def _metrics(tried: Target, found: np.ndarray) -> str:
    form, truth = tried.head.form, tried.values
    if len(set(truth)) < 2:
        return "they all have one label, so there is no score"
    if form == "number":
        correlation = np.corrcoef(truth, found)[0, 1] if np.ptp(found) else 0
        error, guess = np.abs(truth - found).mean(), np.abs(truth - np.median(truth)).mean()
        return f"correlation {correlation:.3f}, mean error {error:.3g} (always the median: {guess:.3g})"
    if form == "classes":
        right, commonest = found.argmax(axis=1) == truth, np.bincount(truth).max() / len(truth)
        return f"accuracy {right.mean():.1%} (always the commonest: {commonest:.1%})"
    is_yes, passes = truth == 1, found > 0.5
    return (
        f"AUC {auc(found, is_yes):.3f}, and a cut at 0.5 keeps {passes[is_yes].mean():.0%} of the wanted"
        f" and {passes[~is_yes].mean():.0%} of the rest"
    )
