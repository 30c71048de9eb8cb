"""Keeps the merge within `vocab.memory_gb`. Too little real memory is an error, never a smaller sample.

A cell is the trainer's unit of memory: about one for each byte of the distinct pre-tokens.
"""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import ROUND_DOWN, Context

import numpy as np

from webtext.pipeline.engine import machine, parts
from webtext.pipeline.engine.parts import Part
from webtext.schemas.errors import WebtextError
from webtext.schemas.settings.vocab import VocabSettings
from webtext.tokenizer.training import BYTES_PER_CELL, cells_that_fit


def most_cells(settings: VocabSettings) -> int:
    return int(settings.memory_gb * 1e9 / BYTES_PER_CELL)


def largest_sample(sizes: list[Part], settings: VocabSettings) -> tuple[int, int]:
    """The lowest level (see stage.py) whose sample fits in `memory_gb`, and its cells."""
    if not sizes:
        return 0, 0
    table = parts.read(sizes)
    cells = np.bincount(table["level"].to_numpy(), table["cells"].to_numpy())
    if cells[-1] > most_cells(settings):
        raise WebtextError(
            f"vocab.memory_gb is {settings.memory_gb:g}: too little for even the smallest sample"
        )
    level = int(np.argmax(cells <= most_cells(settings)))
    return level, int(cells[level])


@contextmanager
def checked_against_machine(cells: int, settings: VocabSettings) -> Iterator[None]:
    """Wraps a merge. If the machine's memory is too small, the error names a `memory_gb` that would fit."""
    limit = machine.memory_bytes()
    if cells * BYTES_PER_CELL > limit:
        raise _refusal(cells, settings, limit)
    try:
        yield
    except MemoryError as error:
        traceback.clear_frames(error.__traceback__)  # they hold the merge's arrays
        raise _refusal(cells, settings, limit) from None


def _refusal(cells: int, settings: VocabSettings, limit: int) -> WebtextError:
    fitting = min(cells_that_fit(_largest_allocation(limit) // 2, settings.size), cells // 2)
    budget = Context(prec=2, rounding=ROUND_DOWN).create_decimal(fitting * BYTES_PER_CELL / 1e9)
    return WebtextError(
        f"training the tokenizer does not fit in the {limit / 1e9:.1f} GB of memory allowed here:"
        f" use a larger machine, or train on a sample with --set vocab.memory_gb={budget:f}"
    )


def _largest_allocation(size: int) -> int:
    """The bytes, up to `size`, that can be allocated now. Under `ulimit -v`, libraries have used some."""
    try:
        return len(np.empty(size, np.uint8))
    except MemoryError:
        return _largest_allocation(size * 3 // 4)
