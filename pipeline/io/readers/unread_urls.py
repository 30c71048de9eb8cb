"""URLs in a field that is not read as the URL, past which the lists of domains would let every document."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from webtext.pipeline.io.readers.fields import Batch, Fields
from webtext.pipeline.io.readers.records import Record, leaves
from webtext.schemas.errors import UsageError
from webtext.schemas.mixed_values import values_of

WITH_URL, UNREAD = "texts_with_url", "unread_urls_in:"  # counters. The second ends with a field's path

_URL = re.compile(r"\s*(?:https?://|www\.)\S+\s*", re.I)
_BARE_URL = re.compile(r"\s*[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}(?:/\S*)?\s*", re.I)
_URL_NAME = re.compile(
    r"(?:.*\.)?(?:(?:source|page|target|original|canonical|warc.target)[-_ ]?)?(?:ur[il]|link|href)s?", re.I
)
_LICENSE_NAME = re.compile(r"licen[cs]e|^[$@]", re.I)  # and JSON's own keys, such as $schema


def paths_in_records(records: Iterable[Record], fields: Fields) -> set[str]:
    """The fields that hold URLs."""
    found = (path for record in records for path, value in leaves(record) if _holds_url(path, value))
    return {path for path in found if path != fields.text and not _LICENSE_NAME.search(path)}


def paths_in_batch(batch: Batch, fields: Fields) -> set[str]:
    def records() -> Iterator[Record]:
        yield from ({fields.id: value} for value in batch.ids)
        for field, array in batch.carried:
            if "string" in str(field.type):
                yield from ({field.name.removeprefix("input_"): value} for value in values_of(field, array))

    return paths_in_records(records(), fields)


def count_urls(values: Iterable[Any]) -> int:
    return sum(isinstance(value, str) and value != "" for value in values)


def check_file(paths: set[str], name: str, fields: Fields) -> None:
    """For a file with no URLs. A field that is named as one can't be harmless, whatever other files hold."""
    if fields.url in paths:
        raise UsageError(
            f"the lists of domains can't apply to {name}, whose field `{fields.url}` holds lists of URLs: "
            'give each record one URL, or set extract.url_field = "" to keep them all'
        )
    if named := sorted(filter(_URL_NAME.fullmatch, paths)):
        raise _refusal(name, named[0])


def check_source(counts: Mapping[str, int]) -> str | None:
    """For a source with `--text` and lists of domains, once it is read. Returns a note if it has no URLs."""
    if counts.get(WITH_URL):
        return None
    if unread := sorted(name.removeprefix(UNREAD) for name in counts if name.startswith(UNREAD)):
        raise _refusal("--text", unread[0])
    return "the documents of --text have no URLs, so links.block_domains and only_domains keep them all"


def _holds_url(path: str, value: Any) -> bool:
    value = value[0] if isinstance(value, list) and value else value
    if not isinstance(value, str):
        return False
    return bool(_URL.fullmatch(value) or (_URL_NAME.fullmatch(path) and _BARE_URL.fullmatch(value)))


def _refusal(where: str, path: str) -> UsageError:
    return UsageError(
        f"the lists of domains can't apply to {where}, whose URLs are in the unread field `{path}`: "
        f'set extract.url_field = "{path}", or "" if these are not the documents\' own'
    )
