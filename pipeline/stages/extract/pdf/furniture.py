"""Removes page furniture: running heads and feet, page and line numbers, rules, and dotted contents."""

import re
from collections import Counter, defaultdict
from itertools import pairwise
from operator import attrgetter

from msgspec import Struct

from webtext.pipeline.stages.extract.pdf.lines import RAISED, Line, Page

_MOST_ROWS = 3  # of a head or a foot
_REACH = 0.25  # of the page's height: how far from an edge repeated furniture is looked for
_NARROW_MARGIN, _MARGIN, _WIDE_MARGIN = 0.08, 0.11, 0.16  # where a row may be furniture without repeating
_FEW_PAGES = 4  # too few to show what repeats

_RULE_GLYPHS = ".·_-–—=*•… "
_ROMAN = r"(?=[ivxl])(?:xl|l?x{0,3})(?:ix|iv|v?i{0,3})"
_NUMBER = re.compile(rf"\d+|^{_ROMAN}\b|\b{_ROMAN}$")
_OUTER_NUMBER = re.compile(r"^\W{0,3}(\d{1,5})\b|\b(\d{1,5})\W{0,3}$")
_PAGE_NUMBER = re.compile(rf"[\W_]*(?:(?:page|p\.) ?)?(?:\d{{1,4}}|{_ROMAN})(?: ?(?:/|of) ?\d+)?[\W_]*", re.I)
_IMPRINT = re.compile(
    r"©|\bcopyright\b|rights reserved|\bdoi\b|\bis[sb]n\b|downloaded (?:from|by|on)|https?://|\bwww\.|\bvol(?:ume|\.)",
    re.I,
)
_LEADER = re.compile(r"[.·…] ?[.·…] ?[.·…] ?[.·…]")
_ENTRY_END = re.compile(rf"[.·…] ?[.·…] ?(?:(?:[A-Z]-)?\d{{1,4}}|{_ROMAN})(?:(?:, |[-–])\d{{1,4}})*,?$")
_BARE_ENTRY_END = re.compile(rf" (?:\d{{1,4}}|{_ROMAN})$")


class _Row(Struct, gc=False):
    """The spans at one height, near the top or the bottom of a page."""

    spans: list[Line]
    text: str
    depth: float  # from the page's edge, as a share of its height
    gap: float  # to the next row inward, in ems
    is_foot: bool
    is_furniture: bool = False

    @property
    def place(self) -> tuple[bool, int]:
        """Its edge, and its depth to half a percent of the page."""
        return self.is_foot, round(self.depth * 200)


def remove_furniture(pages: list[Page], body_size: float) -> None:
    edges = [(_outer_rows(page, is_foot=False), _outer_rows(page, is_foot=True)) for page in pages]
    _mark_repeated([head + foot for head, foot in edges], body_size)
    for number, (page, both) in enumerate(zip(pages, edges, strict=True)):
        gone: set[int] = set()
        for rows in both:
            count = next((count for count, row in enumerate(rows) if not row.is_furniture), len(rows))
            if rows and _PAGE_NUMBER.fullmatch(rows[0].text) and rows[0].gap > 1.5:
                count = max(count, 1)
            if number == 0 or len(pages) < _FEW_PAGES:
                count = max(count, _count_in_margin(rows, body_size))
            gone.update(id(span) for row in rows[:count] for span in row.spans)
        spans = _without_contents(
            _without_line_numbers([span for span in page.spans if id(span) not in gone])
        )
        page.spans = [span for span in spans if span.text[0] not in _RULE_GLYPHS or not _is_rule(span)]


def _outer_rows(page: Page, *, is_foot: bool) -> list[_Row]:
    """From the edge inward."""
    edge, height = page.bottom if is_foot else page.top, page.bottom - page.top
    groups: list[list[Line]] = []
    for span in sorted(page.spans, key=attrgetter("baseline"), reverse=is_foot):
        if groups and abs(span.baseline - groups[-1][0].baseline) < 0.5 * span.size:
            groups[-1].append(span)
        elif len(groups) > _MOST_ROWS:
            break
        else:
            groups.append([span])
    rows = []
    for spans, inner in zip(groups[:_MOST_ROWS], [*groups[1:], None], strict=False):
        first = spans[0]
        if (depth := abs(first.baseline - edge) / height) > _REACH:
            break
        gap = abs(inner[0].baseline - first.baseline) / first.size if inner else height
        spans.sort(key=attrgetter("left"))
        rows.append(_Row(spans, " ".join([span.text for span in spans]), depth, gap, is_foot))
    return rows


def _mark_repeated(pages: list[list[_Row]], body_size: float) -> None:
    """Marks the rows at each height where most rows repeat on a page nearby, or count the pages.

    Judging by height also finds a head that is there only once, as in a chapter of two pages.
    """
    seen: dict[object, tuple[int, _Row]] = {}
    by_place = defaultdict(list)
    repeated: set[int] = set()
    for number, rows in enumerate(pages):
        for row in rows:
            if max([span.size for span in row.spans]) > 1.3 * body_size:  # a heading, or a slide's title
                continue
            by_place[row.place].append(row)
            # A page number keeps its distance from the page's index, so that distance repeats.
            offsets = [int(first or last) - number for first, last in _OUTER_NUMBER.findall(row.text)]
            # In a head such as "Chapter 3 ... 3.1 Setup", only the start repeats.
            names = [row.text, row.spans[0].text[:20]] if row.gap > 2 else [row.text]
            for key in (*(_NUMBER.sub("0", name) for name in names), *offsets):
                earlier_number, earlier = seen.get((row.is_foot, key), (-9, row))
                if 0 < number - earlier_number <= 4 and abs(earlier.depth - row.depth) < 0.01:
                    repeated.update((id(row), id(earlier)))
                seen[row.is_foot, key] = number, row
    for rows in by_place.values():
        repeats = [row for row in rows if id(row) in repeated]
        if 2 * len(repeats) > len(rows) and len(repeats) >= min(3, len(pages)):
            for row in rows:
                row.is_furniture = id(row) in repeated or row.gap > 1.5
    for rows in pages:  # furniture stands apart from the body. The top rows of a long table don't
        for row, inner in reversed(list(zip(rows, [*rows[1:], None], strict=False))):
            if row.gap < 1.4 and not (inner and inner.is_foot == row.is_foot and inner.is_furniture):
                row.is_furniture = False


def _count_in_margin(rows: list[_Row], body_size: float) -> int:
    """How many of the rows look like a head or a foot, with no other page to compare them with."""
    count = 0
    for number, row in enumerate(rows, 1):
        size = max(span.size for span in row.spans)
        if not _may_be_furniture(row, size / body_size):
            break
        if row.gap * size > 1.9 * body_size:
            count = number
    return count


def _may_be_furniture(row: _Row, relative_size: float) -> bool:
    """The further from the edge a row is, the more it must look like furniture."""
    if row.text[0] in (RAISED, "•") or relative_size > 1.3:  # a footnote, an item or a title
        return False
    is_numbered = len(row.spans) < 4 and any(_PAGE_NUMBER.fullmatch(row.spans[end].text) for end in (0, -1))
    if is_numbered or _IMPRINT.search(row.text):
        return row.depth < (_WIDE_MARGIN if relative_size < 1.15 else _NARROW_MARGIN)
    is_sentence = row.text.endswith((".", ":", "?")) or (len(row.spans) == 1 and len(row.text) > 100)
    if is_sentence or not row.text[0].isalnum() or row.spans[0].code_share > 0.9:
        return False
    if relative_size < 0.95 or len(row.spans) > 1:
        return row.depth < _MARGIN
    return row.depth < _NARROW_MARGIN and not row.text[0].islower()


def _without_line_numbers(spans: list[Line]) -> list[Line]:
    """Drops numbers that count the lines of a manuscript, a bill or a transcript, in its margin."""
    numbers = [span for span in spans if len(span.text) < 5 and span.text.isdecimal()]
    if len(numbers) < 15:
        return spans
    edge = min(span.left for span in spans if not span.text.isdecimal() or span is numbers[-1])
    numbers = [span for span in numbers if span.left <= edge + span.size]
    steps = Counter(int(after.text) - int(before.text) for before, after in pairwise(numbers))
    if steps[1] < 14 or len(spans) > 2.5 * len(numbers):  # a table's numbered rows have more cells
        return spans
    gone = set(map(id, numbers))
    return [span for span in spans if id(span) not in gone]


def _without_contents(spans: list[Line]) -> list[Line]:
    """Drops entries whose dots lead to a page number, and the headings and wrapped entries among them."""
    dotted = [number for number, span in enumerate(spans) if _has_leader(span.text)]
    if len(dotted) < 3:
        return spans
    entries = [number for number in dotted if _ENTRY_END.search(_rest_of_row(spans, number)[-60:])]
    if len(entries) < 3:
        return spans
    gone: set[int] = set()
    for before, after in pairwise([-1, *entries, len(spans)]):
        between = spans[before + 1 : after]
        rows = {round(span.baseline): span for span in between}.values()  # the last span of each
        if sum(not _BARE_ENTRY_END.search(f" {span.text}") for span in rows) <= 3:
            gone.update(map(id, between))
    heights = {round(spans[number].baseline) for number in entries}
    return [span for span in spans if id(span) not in gone and round(span.baseline) not in heights]


def _is_rule(span: Line) -> bool:
    """A line across the page that is made of dots or dashes."""
    return len(span.text) > 9 and not span.text.strip(_RULE_GLYPHS) and span.code_share < 0.9


def _has_leader(text: str) -> bool:
    return (".." in text or ". ." in text or not text.isascii()) and bool(_LEADER.search(text))


def _rest_of_row(spans: list[Line], start: int) -> str:
    """A page number may be a span of its own."""
    span, following = spans[start], spans[start + 1 : start + 2]
    is_apart = following and not span.text[-1].isalnum() and abs(following[0].baseline - span.baseline) < 2
    return f"{span.text} {following[0].text}" if is_apart else span.text
