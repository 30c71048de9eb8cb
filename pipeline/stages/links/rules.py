"""The rules that judge a URL by itself. The crawler asks them again at every redirect."""

from collections.abc import Iterable, Iterator

from webtext.pipeline.common import urls
from webtext.pipeline.common.domains import DomainRules, files_in
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import lines
from webtext.pipeline.stages.links.blocklists import BLOCKED_DOMAINS, BLOCKED_EXTENSIONS
from webtext.schemas.reasons.links import LinkReason
from webtext.schemas.settings.links import LinksSettings


class LinkRules:
    """The user's lists of domains, and the built-in lists of sites and file types."""

    def __init__(self, settings: LinksSettings, *, pdf: bool = False) -> None:
        self._extensions = BLOCKED_EXTENSIONS - {"pdf"} if pdf else BLOCKED_EXTENSIONS
        self._judge_host = DomainRules(settings, BLOCKED_DOMAINS).judge_host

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
        return LinkReason.FILE_TYPE if path.rpartition(".")[2].lower() in self._extensions else None


def list_files(settings: LinksSettings) -> list[storage.File]:
    """The files that the settings name, for a recipe."""
    lists = (settings.block_subreddits, settings.only_subreddits)
    domain_lists = (settings.block_domains, settings.allow_domains, settings.only_domains)
    return [file for entries in (*lists, *domain_lists) for file in files_in(entries)]


def names(entries: Iterable[str]) -> Iterator[str]:
    """The entries of a list in the settings, with the lines of the file in place of each "@PATH"."""
    for entry in entries:
        if entry.startswith("@"):
            listed = lines.read_text(*files_in([entry])).splitlines()
            yield from filter(None, (line.partition("#")[0].strip() for line in listed))
        else:
            yield entry.strip()
