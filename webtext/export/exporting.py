"""Checks that a build fits a format, writes it, and accounts for every token."""

import os

from webtext.export.folder import ResultFolder, copy_of
from webtext.export.formats import FORMATS, UINT16_IDS, Source
from webtext.pipeline.dataset import Dataset
from webtext.schemas.errors import UsageError
from webtext.schemas.manifest import SPLITS
from webtext.terminal import counted

NANOGPT_VOCAB_SIZE = 50304  # what it assumes for data without a pickled meta.pkl


def export(
    folder: str | os.PathLike[str],
    output: str | os.PathLike[str],
    format: str,
    *,
    context: int = 1024,
    workers: int = 1,
) -> list[str]:
    """Replaces any earlier export in `output`. Returns lines that say what was written and left out."""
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
    for split in SPLITS:
        if not (files := dataset.manifest.files_in(kind, split)):
            account.append(f"{split}: the build has no such split")
            continue
        source = Source(dataset, split, context, workers)
        outputs += FORMATS[format](source)
        account.append(f"{split}: {_contents(source, format, sum(file.rows or 0 for file in files))}")
    if not outputs:
        raise UsageError(f"no split has the {context:,} tokens that fill one row: lower --context")
    if kind == "tokens":
        outputs += [copy_of(dataset.path(file), file.path) for file in dataset.manifest.files_in("tokenizer")]
    if removed := ResultFolder(output, dataset).replace(outputs, workers):
        account.append(
            f"removed from an earlier export: {', '.join(removed[:8])}{', ...' * (len(removed) > 8)}"
        )
    if format == "nanogpt" and vocab_size > NANOGPT_VOCAB_SIZE:
        account.append(f"nanoGPT assumes {NANOGPT_VOCAB_SIZE} tokens: set its vocab_size to {vocab_size}")
    return account


def _contents(source: Source, format: str, documents: int) -> str:
    if format == "jsonl":
        return counted(documents, "documents")
    if format == "packed":
        rows, rest = divmod(source.tokens, source.context)
        left_out = f"; left out the last {rest:,}, too few for a row" if rest else ""
        return f"{counted(rows, 'rows')} of {counted(source.context, 'tokens')}{left_out}"
    return f"{counted(source.tokens, 'tokens')} in {counted(documents, 'documents')}"
