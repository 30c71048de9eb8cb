"""URLs in a field that is not read as the URL, which would get a document past domain lists and takedowns."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from webtext.pipeline.io.readers.records import Record, leaves
from webtext.schemas.errors import UsageError
from webtext.schemas.wording import counted

WITH_URL, WITHOUT_URL = "texts_with_url", "texts_without_url"  # counters
UNREAD = "unread_urls_in:"  # starts a counter's name, which ends with a field's path

_URL = re.compile(r"\s*(?:https?://|www\.)\S+\s*", re.I)
_BARE_URL = re.compile(r"\s*[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}(?:/\S*)?\s*", re.I)
_URL_NAME = re.compile(
    r"(?:.*\.|input_)?(?:(?:source|page|target|original|canonical|warc.target)[-_ ]?)?(?:ur[il]|link|href)s?",
    re.I,
)
_LICENSE_NAME = re.compile(r"licen[cs]e|^[$@]", re.I)  # and JSON's own keys, such as $schema


def is_missing(url: Any) -> bool:
    return not isinstance(url, str) or not url.strip()


def urls_in(record: Record) -> Iterator[tuple[str, str]]:
    """Each with its field's path."""
    for path, value in leaves(record):
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, str) and _is_url(path, each) and not _LICENSE_NAME.search(path):
                yield path, each.strip()


def own_urls(record: Record) -> Iterator[str]:
    """Those whose field is named as a document's own URL is.

    >>> list(own_urls({"meta": {"url": "a.com/b"}, "homepage": "http://c.com/"}))
    ['a.com/b']
    """
    return (url for path, url in urls_in(record) if _URL_NAME.fullmatch(path))


def check_paths(paths: set[str], file_path: str, url_field: str) -> None:
    """For the fields with URLs in records that have none in `url_field`. Refuses one named as a URL."""
    if url_field in paths:
        raise UsageError(
            f"the lists of domains can't apply to {file_path}, whose field `{url_field}` holds lists of "
            'URLs: give each record one URL, or set extract.url_field = "" to keep them all'
        )
    if named := sorted(filter(_URL_NAME.fullmatch, paths)):
        raise _refusal(file_path, named[0])


def check_source(counts: Mapping[str, int]) -> str | None:
    """For a source with `--text` and lists of domains, once it is read. A note if documents have no URL."""
    unread = sorted(name.removeprefix(UNREAD) for name in counts if name.startswith(UNREAD))
    keep = "so links.block_domains and only_domains keep them all"
    if not counts.get(WITH_URL):
        if unread:
            raise _refusal("--text", unread[0])
        return f"the documents of --text have no URLs, {keep}"
    if not (without := counts.get(WITHOUT_URL)):
        return None
    hint = f". Some have one in the unread field `{unread[0]}`" if unread else ""
    return f"--text has {counted(without, 'records')} with no URL, {keep}{hint}"


def _is_url(path: str, value: str) -> bool:
    return bool(_URL.fullmatch(value) or (_URL_NAME.fullmatch(path) and _BARE_URL.fullmatch(value)))


def _refusal(where: str, path: str) -> UsageError:
    return UsageError(
        f"the lists of domains can't apply to {where}, whose URLs are in the unread field `{path}`: "
        f'set extract.url_field = "{path}", or "" if these are not the documents\' own. '
        "If records differ in where their URL is, move all URLs to one field"
    )
