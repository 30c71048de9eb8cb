"""The user's lists of domains, which may hold millions. They apply to every input that has URLs."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache, partial
from ipaddress import ip_address
from itertools import chain

import numpy as np
from xxhash import xxh3_64_intdigest

from webtext.pipeline.common import urls
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import lines
from webtext.pipeline.io.readers.streams import Span
from webtext.pipeline.io.storage import File
from webtext.schemas.errors import UsageError
from webtext.schemas.reasons.links import LinkReason
from webtext.schemas.settings.links import LinksSettings

# Nearly every line of a long list, plain or a hosts file. Only the others are read one at a time.
_USUAL_LINE = re.compile(
    rb"^(?:(?:0\.0\.0\.0|127\.0\.0\.1)[ \t]++)?"
    rb"((?:[a-z0-9_-]++\.)++[a-z][a-z0-9-]*+)[ \t]*+(?:#[^\r\n]*+)?\r?\n",
    re.MULTILINE,
)
_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".list", ".lst", ".hosts", ".gz")  # none is a top-level domain


class DomainRules:
    """Of the listed domains that a host lies in, the narrowest decides."""

    def __init__(self, settings: LinksSettings, built_in: Mapping[str, LinkReason] = {}) -> None:
        verdicts = {"block_domains": LinkReason.BLOCKED_DOMAIN, "allow_domains": None, "only_domains": None}
        lists = [
            (_hashes(setting, entries, tuple(files_in(entries))), verdict)
            for setting, verdict in verdicts.items()
            if (entries := getattr(settings, setting))
        ]
        otherwise = LinkReason.BLOCKED_DOMAIN if settings.only_domains else None
        # Not a method: in a reference cycle, each task's cache would outlive it.
        self.judge_host = lru_cache(1 << 16)(partial(_look_up, lists, built_in, otherwise))

    def blocks(self, url: str | None) -> bool:
        """A document with no URL is never blocked."""
        return bool(url and self.judge_host(urls.host_of(url)))


def domain_files(settings: LinksSettings) -> list[list[File]]:
    """The files that the lists name. A faulty list is refused."""
    lists = settings.block_domains, settings.allow_domains, settings.only_domains
    for entry in filter(_is_meant_as_file, chain(*lists)):
        raise UsageError(f"the links settings take {entry} for a domain: to read that file, write @{entry}")
    DomainRules(settings)
    return [files_in(entries) for entries in lists]


def _is_meant_as_file(entry: str) -> bool:
    """A name like blocked.txt has the form of a domain, and so would silently block nothing."""
    return not entry.startswith("@") and (entry.lower().endswith(_LIST_SUFFIXES) or os.path.isfile(entry))


def files_in(entries: Iterable[str]) -> list[File]:
    """The files that a list in the settings names as "@PATH"."""
    return [_file(entry[1:]) for entry in entries if entry.startswith("@")]


def _file(path: str) -> File:
    try:
        return storage.describe(storage.absolute(path))
    except FileNotFoundError:
        raise UsageError(f"the links settings name {path}, which does not exist") from None


def _look_up(
    lists: list[tuple[memoryview, LinkReason | None]],
    built_in: Mapping[str, LinkReason],
    otherwise: LinkReason | None,
    host: str,
) -> LinkReason | None:
    while host:
        for hashes, verdict in lists:
            key = xxh3_64_intdigest(host.encode())
            if (place := bisect_left(hashes, key)) < len(hashes) and hashes[place] == key:
                return verdict
        if host in built_in:
            return built_in[host]
        host = host.partition(".")[2]
    return otherwise


@lru_cache(12)
def _hashes(setting: str, entries: tuple[str, ...], files: tuple[File, ...]) -> memoryview:
    """A list as sorted hashes: 8 bytes a domain, read once in each process however many tasks it runs.

    Among five million, a name matches by accident with odds of 1 in 4 trillion.
    """
    batches = [[_domain(setting, entry.strip()) for entry in entries if not entry.startswith("@")]]
    listed = (batch for file in files for batch in _read(setting, file))
    arrays = [np.fromiter(map(xxh3_64_intdigest, batch), np.uint64) for batch in chain(batches, listed)]
    hashes = np.concatenate(arrays)
    hashes.sort()
    return hashes.data


def _read(setting: str, file: File) -> Iterator[list[bytes]]:
    for block, _ in lines.blocks(Span.whole(file)):
        pieces = _USUAL_LINE.split(block)
        yield pieces[1::2]
        others = b"".join(pieces[::2]).decode(errors="replace").splitlines()
        yield [_domain(setting, name, file) for line in others for name in _names_on(line)]


def _names_on(line: str) -> list[str]:
    """In a hosts file, names follow an address. Those with no dot are the machine's own, like `localhost`."""
    line = line.partition("#")[0].replace("\ufeff", "").strip()
    first, *rest = line.split() or [""]
    if rest and _is_address(first):
        return [name for name in rest if "." in name and not _is_address(name)]
    return [line] if line else []


def _is_address(word: str) -> bool:
    try:
        ip_address(word)
    except ValueError:
        return word == "0"
    return True


def _domain(setting: str, name: str, file: File | None = None) -> bytes:
    if not (domain := urls.listed_domain(name)):
        place = f" in {file.path}" if file else ""
        raise UsageError(f"links.{setting}: {urls.without_credentials(name)[:200]!r}{place} is not a domain")
    return domain.encode()
