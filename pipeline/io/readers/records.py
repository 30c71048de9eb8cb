"""Values inside records. A dotted path reaches into nested fields, and into strings of JSON text.

>>> value_at({"meta": '{"site": {"name": "a.com"}}'}, "meta.site.name")
'a.com'
>>> joined_text([{"role": "user", "content": "Hello?"}, {"role": "assistant", "content": "Hello."}])
'Hello?\\n\\nHello.'
"""

from collections.abc import Iterator
from typing import Any

import msgspec

from webtext.schemas.mixed_values import parsed

Record = dict[str, Any]

MESSAGES = "messages"
_CONTENT_KEYS = ("content", "text", "value", "parts", "message")
_SPEAKER_KEYS = {"role", "from", "speaker", "author"}


def as_record(value: Any) -> Record:
    """Empty unless the value is a record, or the JSON text of one."""
    value = parsed(value.lstrip()) if isinstance(value, str) else value
    return value if isinstance(value, dict) else {}


def value_at(value: Any, path: str) -> Any:
    record = as_record(value)
    outer, dot, inner = path.partition(".")
    return value_at(record.get(outer), inner) if dot and path not in record else record.get(path)


def remove(record: Record, path: str) -> None:
    """Also removes a field that is left empty. JSON text stays JSON text."""
    outer, _, inner = (path, "", "") if path in record else path.partition(".")
    if inner and (rest := as_record(record.get(outer))):
        remove(rest, inner)
        if rest:
            record[outer] = msgspec.json.encode(rest).decode() if isinstance(record[outer], str) else rest
            return
    record.pop(outer, None)


def paths_in(record: Record) -> Iterator[str]:
    return (path for path, _ in leaves(record))


def leaves(record: Record, depth: int = 3) -> Iterator[tuple[str, Any]]:
    """The values that are no records, each with its path."""
    for name, value in record.items():
        if depth and (inner := as_record(value)):
            yield from ((f"{name}.{path}", leaf) for path, leaf in leaves(inner, depth - 1))
        else:
            yield name, value


def record_lists(record: Record) -> Iterator[list[Record]]:
    for _, value in leaves(record):
        if isinstance(value, list) and all(isinstance(item, dict) for item in value):
            yield value


def are_messages(value: Any) -> bool:
    return isinstance(value, list) and any(
        isinstance(item, dict) and _SPEAKER_KEYS & item.keys() for item in value
    )


def joined_if_chat(text: str) -> str:
    """The JSON text of a list of messages is joined. Any other text stays as it is."""
    value = parsed(text.lstrip())
    return (joined_text(value) or text) if are_messages(value) else text


def joined_text(value: Any) -> str | None:
    """A string, or a list of paragraphs or chat messages with blank lines between. None for anything else."""
    if not isinstance(value, list):
        return value if isinstance(value, str) else None
    pieces = list(_pieces(value))
    if (value and not pieces) or not all(isinstance(piece, str) for piece in pieces):
        return None
    return "\n\n".join(piece.strip("\r\n") for piece in pieces if piece.strip())


def _pieces(value: Any, depth: int = 6) -> Iterator[Any]:
    """A message that is only a picture or a tool's call has none."""
    if depth and isinstance(value, dict):
        content = next((value[key] for key in _CONTENT_KEYS if value.get(key) is not None), None)
        yield from _pieces(content, depth - 1)
    elif depth and isinstance(value, list):
        for item in value:
            yield from _pieces(item, depth - 1)
    elif value is not None:
        yield value
