"""The list of documents, with its counts and charts."""

import math
from collections.abc import Mapping
from typing import Any

from webtext.browse import marks
from webtext.browse.session import Scan, Session
from webtext.pipeline.corpus.query import listing
from webtext.pipeline.corpus.query.listing import FACETS, Filters, Listing
from webtext.pipeline.corpus.search import Search
from webtext.schemas.errors import UsageError

PAGE_ROWS = 25
RANGE = "range."  # starts the name of a parameter such as range.quality=0.5..0.6
FIRST_SCAN_SECONDS, SCAN_SECONDS = 0.3, 1.5  # before a page of a search is sent

Query = Mapping[str, str]


def view(session: Session, query: Query) -> dict[str, Any]:
    catalog, sort = session.catalog, query.get("sort", "")
    values: dict[str, Any] = {"columns": [name for name in catalog.schema.names if name != "text"]}
    values |= {"filters": filters_in(query), "seed": number(query, "seed", 0)}
    try:
        found, scan = narrowed(session, query)
        page = number(query, "page", 1, least=1)
        seed = None if scan and "seed" not in query else values["seed"]  # hits stay in place as more come
        rows = found.page(sort, query.get("order") != "asc", seed, (page - 1) * PAGE_ROWS, PAGE_ROWS)
        ranged = [name.removeprefix(RANGE) for name in query if name.startswith(RANGE)]
        charted = [
            *{sort}.intersection(listing.numeric_columns(catalog)),
            *ranged,
            *listing.scores_of(catalog),
        ]
        counts = found.counts(list(dict.fromkeys(charted)))
    except UsageError as error:
        return values | {"problem": str(error)}
    values |= {"rows": rows, "scan": scan, "counts": counts}
    values |= {"page": page, "pages": math.ceil(counts.documents / PAGE_ROWS)}
    return values | {"marks": marks.load(session.snapshot), "most_values": listing.MOST_VALUES}


def filters_in(query: Query) -> dict[str, str]:
    """The parameters that narrow the list."""
    return {
        name: value
        for name, value in query.items()
        if name in FACETS or name.startswith(RANGE) or (name in ("q", "where") and value.strip())
    }


def narrowed(session: Session, query: Query) -> tuple[Listing, Scan | None]:
    """A phrase, or a condition on the text, takes a scan. The listing has its hits so far."""
    phrase, where, scan = query.get("q", ""), query.get("where", "").strip(), None
    on_text = where if where and "text" in session.catalog.condition(where)[1] else ""
    if phrase.strip() or on_text:
        search = Search(session.snapshot, phrase, on_text, session.catalog)
        scan = session.cached("scan", (phrase, on_text), lambda: Scan(search))
        if "stopped" not in query or not scan.progress:
            scan.advance(SCAN_SECONDS if scan.progress else FIRST_SCAN_SECONDS)
    ranges = {name.removeprefix(RANGE): _range(query[name]) for name in query if name.startswith(RANGE)}
    values = {name: query[name] for name in FACETS if name in query}
    filters = Filters(values, ranges, "" if on_text else where, scan.places if scan else None)
    return Listing(session.catalog, filters), scan


def _range(text: str) -> tuple[float, float]:
    try:
        low, high = text.split("..")
        return float(low or "-inf"), float(high or "inf")
    except ValueError:
        raise UsageError(f"a range is written as 0.5..0.8, and not as {text}") from None


def number(query: Query, name: str, default: int, least: int = 0) -> int:
    """A parameter that only our own links set, so a faulty one is ignored."""
    text = query.get(name, "")
    return max(int(text), least) if text.isdecimal() and len(text) < 12 else default
