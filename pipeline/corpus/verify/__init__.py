"""Checks a finished build against its manifest, and against itself. It holds one row group at a time."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pyarrow as pa

from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.verify import files, ledger, tokens


def problems(dataset: Dataset) -> list[str]:
    """Each names a file and its fault. Contents are read only once all files are there and whole."""
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        found = [
            *threads.map(partial(files.damage, dataset), dataset.manifest.files),
            *files.strays(dataset),
            *files.gaps(dataset.manifest),
        ]
        if not any(found):
            found = [*ledger.problems(dataset), *tokens.tokenizer_problems(dataset)]
        if not any(found):
            found = [*threads.map(partial(tokens.mismatch, dataset), dataset.manifest.files_in("tokens"))]
    return [problem for problem in found if problem]
