"""Reading order. Most programs draw text in the order in which it is read, so that order stands unless
the layout contradicts it."""

from collections import Counter
from itertools import chain, pairwise

import numpy as np

from webtext.pipeline.stages.extract.pdf.lines import Line, is_beside, join_spans

_MOST_BLOCKS = 1000  # ordering is quadratic, and a page with more is a map or a chart
_COLUMN_WIDTH, _COLUMN_LINES = 10, 3  # at least


def in_reading_order(spans: list[Line]) -> list[list[Line]]:
    """The page's blocks. A block is lines of one size, each just below the one before."""
    lines = join_spans(spans)
    if len(spans) - len(lines) >= _COLUMN_LINES:
        lines = list(chain.from_iterable(map(join_spans, _columns_apart(spans))))
    blocks = _blocks(lines)
    if len(blocks) > _MOST_BLOCKS or all(a[-1].baseline < b[0].baseline for a, b in pairwise(blocks)):
        return blocks
    return _blocks(list(chain.from_iterable(_sorted(blocks))))


def _blocks(lines: list[Line]) -> list[list[Line]]:
    blocks = [lines[:1]] if lines else []
    for above, line in pairwise(lines):
        if _is_just_below(above, line):
            blocks[-1].append(line)
        else:
            blocks.append([line])
    return blocks


def _is_just_below(above: Line, line: Line) -> bool:
    return (
        0.5 * line.size < line.baseline - above.baseline < 2.6 * line.size
        and line.left < above.right + 4 * line.size
        and above.left < line.right + 4 * line.size
        and 0.87 < line.size / above.size < 1.15
    )


def _columns_apart(spans: list[Line]) -> list[list[Line]]:
    """Parts columns of prose that were drawn a row at a time, across the gutter."""
    if not (found := _find_gutter(spans)):
        return [spans]
    gutter, top = found
    parts: list[list[Line]] = []
    left_column: list[Line] = []
    right_column: list[Line] = []
    for span in spans:
        if span.baseline < top or span.left < gutter < span.right:
            if right_column:
                parts += left_column, right_column
                left_column, right_column = [], []
            left_column.append(span)
        else:
            (right_column if span.left >= gutter else left_column).append(span)
    parts += left_column, right_column
    return [
        column for part in parts for column in (_columns_apart(part) if len(part) < len(spans) else [part])
    ]


def _find_gutter(spans: list[Line]) -> tuple[float, float] | None:
    """The x of the commonest gap between two lines of prose, and the y at which the right column starts."""
    rows = [b for a, b in pairwise(spans) if is_beside(a, b) and _is_prose(a) and _is_prose(b)]
    if not rows:
        return None
    edge, _ = Counter(round(row.left) for row in rows).most_common(1)[0]
    rows = [row for row in rows if abs(row.left - edge) <= 1]
    # A table's cells start afresh. A column's lines mostly go on with a sentence.
    capitals = sum(row.text[0].isupper() for row in rows)
    if len(rows) < _COLUMN_LINES or 3 * capitals > 2 * len(rows):
        return None
    top, size = min(row.baseline for row in rows), rows[0].size
    for baseline in sorted(
        (span.baseline for span in spans if -1 <= span.left - edge < 4 * size), reverse=True
    ):
        if 0 < top - baseline < 2.6 * size:
            top = baseline
    return edge - 2, top - size


def _is_prose(span: Line) -> bool:
    return span.right - span.left > _COLUMN_WIDTH * span.size and span.code_share < 0.5


def _sorted(blocks: list[list[Line]]) -> list[list[Line]]:
    """A topological sort: a block waits for those above it, and for those to its left at the same height.

    Of the blocks that need not wait, the one that was drawn next is taken, or else the one drawn first.
    """
    boxes = np.array([_box(block) for block in blocks])
    (left, right, top, bottom), (other_left, other_right, other_top, other_bottom) = (
        boxes.T,
        boxes.T[..., None],
    )
    share_x = (other_left < right) & (left < other_right)
    share_y = (other_top < bottom) & (top < other_bottom)
    precedes = (share_x & (other_bottom <= top)) | (share_y & (other_right <= left))
    waits = precedes.sum(axis=0)
    order: list[int] = []
    for _ in blocks:
        chosen = order[-1] + 1 if order else 0
        if chosen == len(blocks) or waits[chosen]:
            chosen = int(waits.argmin())
        order.append(chosen)
        waits -= precedes[chosen]
        waits[chosen] = 2 * _MOST_BLOCKS + 1  # so that it is never the least again
    return [blocks[number] for number in order]


def _box(block: list[Line]) -> tuple[float, float, float, float]:
    left, right = min([line.left for line in block]), max([line.right for line in block])
    return left, right, block[0].baseline - 0.6 * block[0].size, block[-1].baseline
