"""Finds and replaces the strings in JSON text, and leaves every other byte as it is.

It reads tokens and builds no tree, so any depth will do, and so will JSON that is cut short and dictionaries
and tuples as Python prints them.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from webtext.pipeline.stages.filter.private.credentials import NAME_MEMBERS, VALUE_MEMBERS, names_credential

_TOKEN = re.compile(
    r"""(?P<quote>"|(?:(?<!\w)|(?<=\bb))')(?P<body>(?:[^"'\\]++|\\.?|(?!(?P=quote))["'])*+)"""
    r"""(?P=quote)?(?P<colon>\s*+:)?|[\[\]{}(),]""",
    re.DOTALL,
)


class String(NamedTuple):
    start: int  # of what lies between its quotes
    end: int
    value: str
    key_of: int | None  # for a key, where its object starts
    credential: str | None  # for a value, the name of the credential that it lies under


@dataclass
class _Container:
    """An object, a list or a tuple."""

    start: int
    bracket: str
    parent: "_Container | None" = None
    place: str | int = 0  # in its parent: a key, or an index
    current: str | int = 0  # the place of its latest member
    label: str = ""  # a credential's name, if its member "name" or its first item is one
    credential: str | None = None  # which all of it lies under

    def is_at_label(self) -> bool:
        return self.current.lower() in NAME_MEMBERS if isinstance(self.current, str) else self.current == 0

    def credential_at(self, place: str | int) -> str | None:
        """Once it is read to its end, since a value may come before its label."""
        if isinstance(place, str):
            name = self.label if place.lower() in VALUE_MEMBERS else place
        else:
            is_pair = self.current == 1 and self.parent and self.parent.bracket in ("[", "(")
            name = self.label if is_pair and place == 1 else ""
        return name if names_credential(name) else self.credential


def strings_in(text: str, credential: str | None = None) -> Iterator[String]:
    """`credential` is the name that the whole text lies under, if that is a credential's.

    >>> [(each.value, each.credential) for each in strings_in('{"cookie": ["a=1"], "n": "b"}')]
    [('cookie', None), ('a=1', 'cookie'), ('n', None), ('b', None)]
    """
    inner = _Container(-1, "", credential=credential)
    containers, strings = [], []
    for token in _TOKEN.finditer(text):
        if token["quote"]:
            value = _decoded(token["body"])
            if token["colon"]:
                inner.current = value
            elif inner.is_at_label() and names_credential(value):
                inner.label = value
            strings.append((token, value, inner, inner.current))
        elif token[0] in "[{(":
            containers.append(inner := _Container(token.start(), token[0], inner, inner.current))
        elif token[0] != ",":
            inner = inner.parent or inner
        elif isinstance(inner.current, int):
            inner.current += 1
    for each in containers:  # each comes after its parent
        each.credential = each.parent.credential_at(each.place) if each.parent else None
    for token, value, container, place in strings:
        if token["colon"]:
            yield String(*token.span("body"), value, container.start, None)
        else:
            yield String(*token.span("body"), value, None, container.credential_at(place))


def replaced(text: str, changes: Iterable[tuple[String, str]]) -> str:
    """The text with new values for some of its strings, which come in order."""
    pieces: list[str] = []
    copied = 0
    for string, value in changes:
        was_decoded = string.value != text[string.start : string.end]
        body = msgspec.json.encode(value).decode()[1:-1] if was_decoded else value
        pieces += text[copied : string.start], body
        copied = string.end
    return "".join([*pieces, text[copied:]])


def _decoded(body: str) -> str:
    """With an escape that JSON lacks, it stays as written."""
    if "\\" in body:
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(f'"{body}"')
    return body
