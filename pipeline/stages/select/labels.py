"""Publishes groups' labels in the manifest, and hides them again after a takedown.

A label can be any value of a document, such as its site or author, so it must not outlast that document.
"""

import re
from collections.abc import Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from webtext.pipeline.common.url_secrets import mask_url
from webtext.pipeline.engine.records import Record
from webtext.pipeline.stages.select import sql
from webtext.pipeline.stages.select.rules import Rule, Split
from webtext.schemas import tables
from webtext.schemas.manifest import StageEntry
from webtext.schemas.settings.select import OTHERS

LONGEST = 50
_ANONYMOUS_COLUMNS = {"source", "language", "words", "duplicates", *tables.SCORES.names}
_FROM_DOCUMENTS = "is_from_documents"
_NAMED_IN_NOTE = re.compile(r"^the group (.*) of (?=the source \S+ is )", re.DOTALL)  # see budget/shares.py

Stage = TypeVar("Stage", StageEntry, Record)


def shown(label: str) -> str:
    return mask_url(label)[:LONGEST]


def published(rows: Sequence[dict[str, Any]], splits: Sequence[Split]) -> list[dict[str, Any]]:
    """Cuts or shares with their labels masked and shortened, and marked if a takedown must hide them."""
    rules = {(split.name, rule.source): rule for split in splits for rule in split.rules}
    return [
        row
        | {"group": row["group"] and shown(row["group"])}
        | ({_FROM_DOCUMENTS: True} if _may_identify(row["group"], rules[row["split"], row["source"]]) else {})
        for row in rows
    ]


def _may_identify(label: str | None, rule: Rule) -> bool:
    """A label that `weights` names is published with the settings anyway."""
    if not rule.group or label in (OTHERS, *(rule.weights or ())):
        return False
    try:
        names = sql.references(sql.parse(rule.group.text))
    except ValueError:  # a column's bare name, such as one with a space
        return True
    return not _ANONYMOUS_COLUMNS.issuperset(map(str.lower, names))


def hidden(stage: Stage) -> Stage:
    """The stage's facts and notes, with a number in place of each label that came from documents."""
    facts, safe = dict(stage.facts), set[str]()
    for name in facts.keys() & {"cuts", "shares"} if _name_of(stage) in ("select", "budget") else ():
        safe |= {repr(row["group"]) for row in facts[name] if _FROM_DOCUMENTS not in row}
        facts[name] = [
            row | {"group": f"group {number}"} if _FROM_DOCUMENTS in row else row
            for number, row in enumerate(facts[name], 1)
        ]
    notes = [
        _NAMED_IN_NOTE.sub(lambda found: found[0] if found[1] in safe else "a group of ", note)
        for note in stage.notes
    ]
    return replace(stage, facts=facts, notes=notes)


def _name_of(stage: StageEntry | Record) -> str:
    return stage.stage if isinstance(stage, Record) else stage.name
