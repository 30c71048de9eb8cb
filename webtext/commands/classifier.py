import argparse
import os
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from webtext.pipeline.io import storage
from webtext.pipeline.stages.score.classifier import lessons
from webtext.pipeline.stages.score.classifier.evaluation import auc, strongest_words
from webtext.pipeline.stages.score.classifier.examples import Reading, read_examples
from webtext.pipeline.stages.score.classifier.fitting import Target
from webtext.pipeline.stages.score.classifier.model import MAGIC
from webtext.pipeline.stages.score.classifier.training import Trained, train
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
        lesson = _lesson(args)
    except InputError as error:  # the readers name a build's setting
        raise InputError(str(error).replace("extract.text_field", "--text-field")) from None
    texts = pa.array(lesson.texts, pa.large_string())
    if len(set(lesson.folds == 0)) < 2:
        raise InputError("the documents are all the same, so there is nothing to learn")
    trained = train(texts, [lesson.target], lesson.folds)
    storage.write_bytes(output, trained.model.to_bytes())
    print(*map(printable, _describe(lesson, trained, texts)), sep="\n")
    print(f"\nUse it in a build with --set scores.NAME.model={printable(args.output)}")


def _checked_output(name: str) -> str:
    path = storage.absolute(name)
    if os.path.isdir(path):
        raise UsageError(f"-o {name} is a folder: name the model's file")
    if storage.exists(path) and storage.describe(path).size and not storage.starts_with(path, MAGIC):
        raise UsageError(f"-o {name} exists and is not one of our models: choose another name")
    return path


def _lesson(args: argparse.Namespace) -> lessons.Lesson:
    if args.most < lessons.LEAST_EXAMPLES:
        raise UsageError(f"--most must be at least {lessons.LEAST_EXAMPLES}")
    reading = Reading(args.text_field, args.label, args.most, tell)
    if args.files and args.label and not (args.good or args.bad):
        return lessons.from_labels(read_examples(args.files, reading), args.label, as_classes=args.classes)
    if args.good and args.bad and not (args.files or args.label or args.classes):
        return lessons.from_sides(read_examples(args.good, reading), read_examples(args.bad, reading))
    raise UsageError("give either FILE... with --label FIELD, or both --good FILE... and --bad FILE...")


def _describe(lesson: lessons.Lesson, trained: Trained, texts: pa.Array) -> Iterator[str]:
    head = lesson.target.head
    tried, found = lesson.target.of(trained.held_out), trained.predictions[head.name]
    gives = {"number": "a number", "probability": "a probability", "classes": f"one of {head.width} classes"}
    yield f"Trained on {len(texts):,} documents. The model gives `{head.name}` as {gives[head.form]}."
    yield f"On {len(found):,} that a first model had not seen: {_merit(tried, found)}"
    yield ""
    yield "Strongest words"
    strongest = strongest_words(trained.model, texts, WORDS_SHOWN)
    names, words = head.classes, [raising for raising, _ in strongest]
    if not head.classes:
        names, words = ("higher", "lower"), list(strongest[0])
    for name, some in zip(names, words, strict=True):
        yield f"  {name:{max(map(len, names))}}  {' '.join(some)}"


def _merit(tried: Target, found: np.ndarray) -> str:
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
