"""Cuts a page's text into blocks, the units that are kept or dropped: paragraphs, headings, items, cells."""

from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.pipeline.stages.extract.html.lexicon import first_equals
from webtext.pipeline.stages.extract.html.spacing import NEWLINE, trim, write_gap, write_run
from webtext.pipeline.stages.extract.html.traits import BOLD, CODE, ITALIC, LINK, PRE
from webtext.pipeline.stages.extract.html.tree import BLOCK_GAP, Tree

RECORD = np.dtype(
    [
        ("element", np.int64),  # the innermost one that holds the whole block
        ("junction", np.int64),  # the innermost one that holds its start and the end of the previous block
        ("traits", np.int64),  # all that `element` has or inherits
        ("path_group", np.int64),  # the first block with the same path of tags and roles
        ("row", np.int64),  # the table row that it lies in, or 0. Tables that lay out the page do not count
        ("linked", np.int32),  # bytes of text in links, and so on
        ("bold", np.int32),
        ("italic", np.int32),
        ("code", np.int32),
        ("runs", np.int32),
        ("images", np.int32),  # in it, or since the previous block
        ("tags", np.int32),
        ("breaks", np.int32),
    ]
)
_MAX_ROW_BYTES = 2000  # a longer row lays out the page


class Blocks(NamedTuple):
    """Block `index` is `text[offsets[index]:offsets[index + 1]]`, in UTF-8. None is empty."""

    text: np.ndarray
    offsets: np.ndarray
    records: np.ndarray

    def text_of(self, index: int) -> str:
        return self.text[self.offsets[index] : self.offsets[index + 1]].tobytes().decode()


def cut_blocks(tree: Tree) -> Blocks:
    """Also gives each element its range of blocks, which is empty for one that lies within a block."""
    most = len(tree.runs) + 1
    text, offsets, records = blocks = Blocks(
        np.empty(len(tree.html), np.uint8), np.zeros(most, np.int64), np.zeros(most, RECORD)
    )
    count = _cut(tree, blocks)
    records = records[:count]
    records["path_group"] = first_equals(tree.elements["path"][records["element"]])
    return Blocks(text[: offsets[count]], offsets[: count + 1], records)


@lean_kernel
def _cut(tree: Tree, blocks: Blocks) -> int:
    """Block `count` is open, and written up to `end`. `last` is its last visible character, or 0."""
    text, offsets, records = blocks
    count = end = last = shared = junction = 0
    for index in range(len(tree.runs)):
        run, start, run_start = tree.runs[index], offsets[count], end
        if last:
            shared = min(shared, run["shared"])
            end = write_gap(tree, index, last, text, start, end)
        else:
            shared, junction = run["element"], min(junction, run["shared"])
        end, last = write_run(tree, index, last, text, start, end)
        if end > run_start:
            records[count]["element"] = shared
            _tally(records[count], run, tree.elements[run["element"]]["inherited"], end - run_start)
        if index + 1 == len(tree.runs) or _starts_block(tree.runs[index + 1], tree.elements):
            end = trim(text, start, end, NEWLINE)
            if end > start:
                records[count]["junction"], junction = junction, run["element"]
                count += 1
                offsets[count] = end
            last = 0
    _assign_ranges(tree.elements, records, count)
    for index in range(count):
        owner = tree.elements[records[index]["element"]]
        records[index]["traits"] = owner["inherited"]
        records[index]["row"] = _row(tree.elements, offsets, owner)
    return count


@inlined
def _row(elements: np.ndarray, offsets: np.ndarray, owner: np.void) -> int:
    row = elements[owner["cell"]]["parent"]
    first, end, columns = elements[row]["first_block"], elements[row]["end_block"], elements[row]["items"]
    is_data = columns > 1 and end - first <= 3 * columns and offsets[end] - offsets[first] <= _MAX_ROW_BYTES
    return row if is_data and not owner["inherited"] & PRE else 0


@inlined
def _starts_block(run: np.void, elements: np.ndarray) -> bool:
    return run["gap"] == BLOCK_GAP or (run["breaks"] > 1 and not elements[run["shared"]]["inherited"] & PRE)


@inlined
def _tally(record: np.void, run: np.void, traits: int, length: int) -> None:
    record["linked"] += length if traits & LINK else 0
    record["bold"] += length if traits & BOLD else 0
    record["italic"] += length if traits & ITALIC else 0
    record["code"] += length if traits & CODE else 0
    record["runs"] += 1
    record["images"] += run["images"]
    record["tags"] += run["tags"]
    record["breaks"] += run["breaks"]


@inlined
def _assign_ranges(elements: np.ndarray, records: np.ndarray, count: int) -> None:
    for index in range(count):
        _cover(elements[records[index]["element"]], index, index + 1)
    for index in range(len(elements) - 1, 0, -1):  # children before their parents
        element = elements[index]
        if element["end_block"]:
            _cover(elements[element["parent"]], element["first_block"] + 0, element["end_block"] + 0)


@inlined
def _cover(element: np.void, first: int, end: int) -> None:
    element["first_block"] = min(element["first_block"], first) if element["end_block"] else first
    element["end_block"] = max(element["end_block"], end)
