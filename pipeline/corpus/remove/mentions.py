"""Takes the names of removed sites and pages out of the stages' notes and their tables of groups."""

import re
from typing import Any, TypeVar

from msgspec.structs import replace

from webtext.pipeline.corpus import takedowns
from webtext.pipeline.engine.records import Record
from webtext.schemas.manifest import StageEntry, Takedowns

Result = TypeVar("Result", StageEntry, Record)

_WORD = re.compile(r"""[^\s'"(),;]+""")


def without_mentions(stage: Result, listed: Takedowns) -> Result:
    """With `select.group = "site"`, a group's label is the name of a site."""
    is_listed = takedowns.url_test(listed)

    def mentions(text: str) -> bool:
        words = (word.rstrip(":.") for word in _WORD.findall(text))
        return any(is_listed(word if "://" in word else f"http://{word}") for word in words if "." in word)

    def cleaned(fact: Any) -> Any:
        if not isinstance(fact, list):
            return fact
        return [row for row in fact if not (isinstance(row, dict) and mentions(str(row.get("group"))))]

    facts = {name: cleaned(fact) for name, fact in stage.facts.items()}
    return replace(stage, facts=facts, notes=[note for note in stage.notes if not mentions(note)])
