"""Checks that a build fits a format, writes it, and accounts for every token."""

import os
from collections.abc import Iterator

from webtext.export.advice import Export
from webtext.export.base import UINT16_IDS, Format, Split
from webtext.export.folder import ResultFolder
from webtext.export.formats import FORMATS
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.remove.elsewhere import require_up_to_date
from webtext.schemas.errors import UsageError
from webtext.schemas.wording import first_few


def export(
    folder: str | os.PathLike[str],
    output: str | os.PathLike[str],
    format: str,
    *,
    split: str | None = None,
    context: int = 1024,
    workers: int = 1,
) -> list[str]:
    """Replaces any earlier export in `output`. Returns lines on what it wrote, and how to train on it.

    `split` is exported in place of train.
    """
    dataset, chosen = Dataset.open(folder), FORMATS[format]
    _check(dataset, format, split)
    require_up_to_date(dataset)
    present = dataset.manifest.splits
    wanted = present if chosen.takes_all_splits else [split or "train", "validation"]
    outputs, account = [], []
    for name in dict.fromkeys([*wanted, *present]):
        if name not in present:
            account.append(f"{name}: the build has no such split")
        elif name not in wanted:
            account.append(f"{name}: not exported. Add --split {name} for it")
        else:
            each = Split(dataset, name, context, workers)
            outputs += chosen.outputs(each)
            account.append(f"{name}: {chosen.contents(each)}")
    if not outputs:
        raise UsageError(f"no split has the {context:,} tokens that fill one row: lower --context")
    destination = ResultFolder(output, dataset)
    if removed := destination.replace([*outputs, *chosen.shared_outputs(dataset)], workers):
        account.append(f"removed from an earlier export: {first_few(removed, 8)}")
    if split != "validation":
        account += _advice(chosen, Export(dataset, destination.path, split or "train"))
    return account


def _check(dataset: Dataset, format: str, split: str | None) -> None:
    chosen, vocab_size = FORMATS[format], dataset.manifest.vocab_size or 0
    if split and chosen.takes_all_splits:
        raise UsageError(f"--format {format} writes every split: leave out --split")
    dataset.require(chosen.reads, split or "")
    if chosen.has_16_bit_ids and vocab_size > UINT16_IDS:
        raise UsageError(
            f"{format} stores 16-bit ids, and this vocabulary has {vocab_size:,} tokens:"
            f" export megatron or packed, or build with vocab.size of at most {UINT16_IDS}"
        )


def _advice(chosen: Format, export: Export) -> Iterator[str]:
    for name, lines in chosen.trainers.items():
        yield f"For {name}:"
        yield f"  The vocabulary has {export.vocab_size} tokens, and end-of-text is {export.end_of_text}."
        yield from (f"  {line}" for line in lines(export))
