"""Checks that a build fits a format, writes it, and accounts for every token."""

import os

from webtext.export.advice import advice
from webtext.export.folder import ResultFolder, copy_of
from webtext.export.formats import FORMATS, UINT16_IDS, Split
from webtext.pipeline.corpus.dataset import Dataset
from webtext.schemas.errors import UsageError
from webtext.schemas.manifest import SPLITS
from webtext.schemas.wording import counted, first_few


def export(
    folder: str | os.PathLike[str],
    output: str | os.PathLike[str],
    format: str,
    *,
    context: int = 1024,
    workers: int = 1,
) -> list[str]:
    """Replaces any earlier export in `output`. Returns lines on what it wrote, and how to train on it."""
    dataset = Dataset.open(folder)
    kind = "text" if format == "jsonl" else "tokens"
    dataset.require(kind)
    vocab_size = dataset.manifest.vocab_size or 0
    if format in ("nanogpt", "llmc") and vocab_size > UINT16_IDS:
        raise UsageError(
            f"{format} stores 16-bit ids, and this vocabulary has {vocab_size:,} tokens:"
            f" export megatron or packed, or build with vocab.size of at most {UINT16_IDS}"
        )
    outputs, account = [], []
    for name in SPLITS:
        if not dataset.manifest.files_in(kind, name):
            account.append(f"{name}: the build has no such split")
            continue
        split = Split(dataset, name, context, workers)
        outputs += FORMATS[format](split)
        account.append(f"{name}: {_contents(split, format, dataset.manifest.rows(kind, name))}")
    if not outputs:
        raise UsageError(f"no split has the {context:,} tokens that fill one row: lower --context")
    if kind == "tokens":
        outputs += [copy_of(dataset.path(file), file.path) for file in dataset.manifest.files_in("tokenizer")]
    destination = ResultFolder(output, dataset)
    if removed := destination.replace(outputs, workers):
        account.append(f"removed from an earlier export: {first_few(removed, 8)}")
    return [*account, *advice(dataset, destination.path, format)]


def _contents(split: Split, format: str, documents: int) -> str:
    if format == "jsonl":
        return counted(documents, "documents")
    if format == "packed":
        rows, rest = divmod(split.tokens, split.context)
        left_out = f"; left out the last {rest:,}, too few for a row" if rest else ""
        return f"{counted(rows, 'rows')} of {counted(split.context, 'tokens')}{left_out}"
    return f"{counted(split.tokens, 'tokens')} in {counted(documents, 'documents')}"
