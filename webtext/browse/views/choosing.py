"""Tries other settings of select, through `preview`. Each parameter is named after its setting."""

import json
import math
import re
import shlex
from typing import TYPE_CHECKING, Any

import numpy as np

from webtext.browse.session import Session
from webtext.browse.views.documents import Query
from webtext.pipeline.corpus.query import listing
from webtext.pipeline.corpus.query.listing import Filters, Listing
from webtext.pipeline.corpus.query.snapshot import Row
from webtext.schemas.configuration import parse_assignment, stated
from webtext.schemas.errors import UsageError
from webtext.schemas.settings import TRAIN, VALIDATION
from webtext.schemas.settings.select import OTHERS

if TYPE_CHECKING:
    from webtext.pipeline.corpus.preview import Summary

SAMPLES, MOST_GROUPS = 5, 30
WARM_ROWS = 2_000_000
WEIGHTS = "select.weights"
WEIGHT = "weight."  # starts the parameter for one group's weight
NEAR, LIMITED = "near", ("spam", "adult")  # the parameter that says at which limit to take samples
WEIGHED = "weighed"  # the parameter that says which `select.group` those weights are for


def view(session: Session, query: Query) -> dict[str, Any]:
    from webtext.pipeline.corpus.pool import Pool  # these load numba
    from webtext.pipeline.corpus.preview import preview

    try:
        pool = session.cached("pool", None, lambda: Pool(session.snapshot.dataset))
    except UsageError as error:
        return {"unavailable": str(error)}
    built = stated(pool.settings({}))
    typed = {key: query.get(key, "" if value is None else str(value)).strip() for key, value in built.items()}
    sources = [key for key in built if key.startswith("sources.") and key.split(".")[2:] == ["weight"]]
    values: dict[str, Any] = {"typed": typed, "sources": sources, "columns": session.catalog.schema.names}
    try:
        weights = values["weights"] = _weights(query, typed["select.group"], built)
        assignments = _assignments(query, built, weights)
        changes = dict(map(parse_assignment, assignments))

        def tried() -> tuple["Summary", Any]:
            selection = preview(pool, changes)
            return selection.summary(), selection.around_cut(SAMPLES)

        summary, sides = session.cached("preview", tuple(assignments), tried)
    except UsageError as error:
        return values | {"problem": str(error)}
    if weights is None and query.get("by_weight") and typed["select.group"]:
        values["weights"] = _shares(summary)
    if (near := query.get(NEAR)) in LIMITED:
        limit = getattr(pool.settings(changes).select, f"max_{near}")
        values |= {"near": near, "sides": _around_limit(session, near, limit)}
    else:
        rows = {row["id"]: row for row in listing.by_ids(session.catalog, sides.kept + sides.dropped)}
        values["sides"] = [[rows[each] for each in side if each in rows] for side in sides]
    arguments = [word for assignment in assignments for word in ("--set", assignment)]
    return values | {
        "summary": summary,
        "groups": [count for count in summary.groups if count.split != VALIDATION][:MOST_GROUPS],
        "command": arguments and shlex.join(["webtext", "build", "-o", session.folders[0], *arguments]),
    }


def warm_up(session: Session) -> None:
    """Reads the columns that the first preview will need, unless that would take much memory."""
    if session.snapshot.manifest.rows("ledger") <= WARM_ROWS:
        view(session, {})


def _around_limit(session: Session, score: str, limit: float) -> list[list[Row]]:
    """The documents that are just within a score's limit, and those just past it."""
    edge = math.nextafter(float(np.float32(limit)), math.inf)  # scores have 32 bits
    within, past = (Listing(session.catalog, Filters(ranges={score: it})) for it in [(-1, edge), (edge, 2)])
    return [side.page(score, side is within, None, 0, SAMPLES) for side in (within, past)]


def _assignments(query: Query, built: dict[str, Any], weights: dict[str, float] | None) -> list[str]:
    """As `--set` takes them, for the settings that differ from the build's. An empty field clears one."""
    found = []
    for key, text in query.items():
        if key in built and key != WEIGHTS:
            value = re.sub(r"^\.(?=\d+$)", "0.", text.strip())  # a number field takes .5, and TOML does not
            assignment = f"{key}={value or 'none'}"
            if (value or built[key] is not None) and parse_assignment(assignment)[1] != built[key]:
                found.append(assignment)
    if weights != built[WEIGHTS]:
        pairs = (
            f"{json.dumps(name, ensure_ascii=False)} = {value:g}" for name, value in (weights or {}).items()
        )
        found.append(f"{WEIGHTS}={{ {', '.join(pairs)} }}" if weights else f"{WEIGHTS}=none")
    return found


def _weights(query: Query, group: str, built: dict[str, Any]) -> dict[str, float] | None:
    if WEIGHED not in query:
        return built[WEIGHTS]
    given = {name.removeprefix(WEIGHT): text for name, text in query.items() if name.startswith(WEIGHT)}
    if not (given and query.get("by_weight") and query[WEIGHED].strip() == group):
        return None
    try:
        return {name: float(text or 0) for name, text in given.items()}
    except ValueError:
        raise UsageError(f"{WEIGHTS}: each weight must be a number") from None


def _shares(summary: "Summary") -> dict[str, float]:
    """Weights to start from: each group's share of the tokens, in percent."""
    tokens: dict[str, int] = {}
    for count in sorted(summary.groups, key=lambda count: -count.tokens):
        if count.split == TRAIN:
            name = count.group if count.group in tokens or len(tokens) < MOST_GROUPS else None
            tokens[name or OTHERS] = tokens.get(name or OTHERS, 0) + count.tokens
    tokens[OTHERS] = tokens.pop(OTHERS, 0)
    return {name: round(100 * count / max(sum(tokens.values()), 1), 1) for name, count in tokens.items()}
