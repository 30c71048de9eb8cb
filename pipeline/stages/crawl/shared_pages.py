"""Finds the links that all land on one page of their site, which is then not the page of any of them.

Sites redirect what they have lost to a section's front page, or serve the home page in its place. An
article may have several addresses too, so links count only once for each *name* that they have.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator

import pyarrow as pa
from xxhash import xxh3_128_digest

from webtext.pipeline.engine.build import Build
from webtext.pipeline.io.readers import bodies
from webtext.pipeline.stages.crawl.fetched import read_pages
from webtext.pipeline.stages.crawl.routing import domain_of, host_of
from webtext.pipeline.stages.crawl.visits import PAGE, Visit

MANY_NAMES = 8
MANY_NAMES_FOR_A_FRONT_PAGE = 3

_LEAST_TEXT_BYTES = 200  # less says too little about what page it is
_FRONT_PAGE = re.compile(r"(?:[a-z]{2}(?:[-_][a-z]{2})?(?:/|$))?[a-z]*(?:\.\w+|/)?", re.IGNORECASE)
_SHORT_LINK = re.compile(r"https?://[^/]+/[A-Za-z0-9]{1,12}")
_ENDING = re.compile(r"(?:(?:^|/)(?:index|default))?\.[a-z]{3,5}$|/+$")
_LONG_NUMBER = re.compile(r"\d{5,}")
_NUMBER_FIELD = re.compile(r"(?:^|&)(?:p|\w*id|story|article)=(\d+)(?:&|$)", re.IGNORECASE)
_MARKUP = re.compile(
    rb"<!--.*?(?:-->|\Z)|<(script(?![^>]*ld\+json)|style)\b.*?(?:</\1|\Z)|<[^>]*+>?",
    re.DOTALL | re.IGNORECASE,
)


def group_of(visit: Visit) -> str:
    """Visits must be judged together if this is equal."""
    return f"{visit.host} {visit.title}" if visit.status == PAGE else visit.id


def find(build: Build, visits: Iterable[Visit]) -> dict[str, str]:
    """By id, the links that did not get a page of their own, each with the detail for the ledger."""
    found: dict[str, str] = {}
    for group in _groups((visit for visit in visits if visit.status == PAGE), group_of):
        names = {visit.id: name(_entry(visit)) for visit in group}
        moved = [visit for visit in group if visit.hops and names[visit.id] != name(visit.target)]
        if _are_many(set(names.values())):
            owners = {"", *(name(visit.target) for visit in moved)}
            for same in _with_equal_text(build, group):
                if _are_many(distinct := {names[visit.id] for visit in same}):
                    detail = f"{len(distinct):,} different links got the same text"
                    found |= {visit.id: detail for visit in same if names[visit.id] not in owners}
        for same in _groups(moved, lambda visit: (domain_of(_entry(visit)), visit.target)):
            target, count = same[0].target, len({names[visit.id] for visit in same})
            path, _, query = target.split("/", 3)[3].partition("?")
            is_front = _FRONT_PAGE.fullmatch(path) and not _NUMBER_FIELD.search(query)
            if count >= (MANY_NAMES_FOR_A_FRONT_PAGE if is_front else MANY_NAMES):
                detail = f"{count:,} different links redirect to {target}"
                found |= {visit.id: detail for visit in same if names[visit.id]}
    return found


def name(url: str) -> str:
    """What tells a page from the others of its site, whichever of its addresses this is.

    >>> [name(f"http://a.example/{path}") for path in ("2015/Story/?_r=1", "a/123456/new-title", "?p=7", "")]
    ['story', '123456', '7', '']
    """
    path, _, query = url.split("/", 3)[3].partition("?")
    if numbers := _LONG_NUMBER.findall(path):
        return numbers[-1]
    last = _ENDING.sub("", path.lower()).rpartition("/")[2]
    field = None if "-" in last else _NUMBER_FIELD.search(query)
    return last + field[1] if field else last


def _are_many(names: set[str]) -> bool:
    """The home page's name is empty."""
    return len(names - {""}) >= (MANY_NAMES_FOR_A_FRONT_PAGE if "" in names else MANY_NAMES)


def _entry(visit: Visit) -> str:
    """The address that a link stands for, once shorteners are passed."""
    route = (visit.first_target, *visit.hops)
    return next(url for url in route if host_of(url) == visit.host or not _SHORT_LINK.fullmatch(url))


def _with_equal_text(build: Build, visits: list[Visit]) -> Iterator[list[Visit]]:
    """Scripts and attributes are left out, since they differ from one request to the next."""
    visits = sorted(visits, key=lambda visit: (visit.segment, visit.offset))
    places = {field: [getattr(visit, field) for visit in visits] for field in ("segment", "offset", "size")}
    digests = {}
    for visit, page in zip(visits, read_pages(build, pa.table(places)), strict=True):
        try:
            body = page.body
        except bodies.BodyError:
            continue
        text = body if bodies.is_pdf(body) else b" ".join(_MARKUP.sub(b" ", body).split())
        if len(text) >= _LEAST_TEXT_BYTES:
            digests[visit.id] = xxh3_128_digest(text)
    return _groups((visit for visit in visits if visit.id in digests), lambda visit: digests[visit.id])


def _groups(visits: Iterable[Visit], key: Callable[[Visit], Hashable]) -> Iterator[list[Visit]]:
    """Only those that are large enough to matter."""
    groups = defaultdict(list)
    for visit in visits:
        groups[key(visit)].append(visit)
    return (group for group in groups.values() if len(group) >= MANY_NAMES_FOR_A_FRONT_PAGE)
