"""The rules that judge a URL by itself. The crawler asks them again at every redirect."""

from collections.abc import Iterable, Iterator
from functools import lru_cache, partial

from webtext.pipeline import storage
from webtext.pipeline.links import urls
from webtext.pipeline.links.blocklists import BLOCKED_DOMAINS, BLOCKED_EXTENSIONS
from webtext.pipeline.readers import lines
from webtext.schemas.errors import UsageError
from webtext.schemas.reasons.links import LinkReason
from webtext.schemas.settings.links import LinksSettings


class LinkRules:
    """Of the listed domains that a host lies in, the narrowest decides."""

    def __init__(self, settings: LinksSettings) -> None:
        only = dict.fromkeys(_domains("only_domains", settings.only_domains))
        otherwise = LinkReason.BLOCKED_DOMAIN if settings.only_domains else None
        domains: dict[str, LinkReason | None] = {
            **BLOCKED_DOMAINS,
            **only,
            **dict.fromkeys(_domains("allow_domains", settings.allow_domains)),
            **dict.fromkeys(_domains("block_domains", settings.block_domains), LinkReason.BLOCKED_DOMAIN),
        }
        # Not a method: in a reference cycle, each task's cache would outlive it.
        self._judge_host = lru_cache(1 << 16)(partial(_look_up, domains, otherwise))

    def verdict(self, spelling: str) -> LinkReason | None:
        """Why not to fetch this URL, if there is a reason."""
        url = urls.canonical(spelling)
        return self.verdict_on_canonical(url) if url else LinkReason.INVALID_URL

    def verdict_on_canonical(self, url: str) -> LinkReason | None:
        host, path = urls.host_and_path(url)
        if reason := self._judge_host(host):
            return reason
        if "#" in url and url.split("/", 3)[3].startswith("#"):
            return LinkReason.SCRIPT_ROUTE
        return LinkReason.FILE_TYPE if path.rpartition(".")[2].lower() in BLOCKED_EXTENSIONS else None


def _look_up(
    domains: dict[str, LinkReason | None], otherwise: LinkReason | None, host: str
) -> LinkReason | None:
    while host:
        if host in domains:
            return domains[host]
        host = host.partition(".")[2]
    return otherwise


def list_files(settings: LinksSettings) -> list[storage.File]:
    """The files that the settings name, for a recipe."""
    lists = (settings.block_subreddits, settings.only_subreddits)
    domain_lists = (settings.block_domains, settings.allow_domains, settings.only_domains)
    return [_file(entry) for entries in (*lists, *domain_lists) for entry in entries if entry.startswith("@")]


def names(entries: Iterable[str]) -> Iterator[str]:
    """The entries of a list in the settings, with the lines of the file in place of each "@PATH"."""
    for entry in entries:
        if entry.startswith("@"):
            listed = lines.read_text(_file(entry)).splitlines()
            yield from filter(None, (line.partition("#")[0].strip() for line in listed))
        else:
            yield entry.strip()


def _file(entry: str) -> storage.File:
    try:
        return storage.describe(storage.absolute(entry[1:]))
    except FileNotFoundError:
        raise UsageError(f"the links settings name {entry[1:]}, which does not exist") from None


def _domains(setting: str, entries: Iterable[str]) -> Iterator[str]:
    for name in names(entries):
        bare = name.rpartition("://")[2].removesuffix("/").lstrip("*.")
        if not (domain := urls.canonical_host(bare)):
            raise UsageError(f"links.{setting}: {urls.without_credentials(name)!r} is not a domain")
        yield domain
