import ipaddress
import re
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta

from webtext.schemas.settings.base import Section

# Agents that collect text for training. Those for search or for a user's question are left out.
_AI_AGENTS = """GPTBot CCBot ClaudeBot Google-Extended anthropic-ai Applebot-Extended Meta-ExternalAgent
    Bytespider cohere-training-data-crawler AI2Bot Ai2Bot-Dolma"""

COMMON_CRAWL_URL = "https://data.commoncrawl.org"


class CrawlSettings(Section, frozen=True):
    """How pages are fetched. No change here makes a stored page be fetched again."""

    contact: Annotated[
        str | None,
        Meta(
            description="A URL or e-mail address for site owners, sent in the User-Agent",
            extra={"personal": True},
        ),
    ] = None
    delay: Annotated[float, Meta(ge=0, le=300, description="Least seconds between requests to a host")] = 1.0
    timeout: Annotated[float, Meta(gt=0, description="Seconds for a whole request, body included")] = 30.0
    max_rate: Annotated[float, Meta(gt=0, description="Most requests a second, by all workers")] = 500.0
    connections: Annotated[int, Meta(ge=1, description="Most requests in progress in one worker")] = 500
    max_hours: Annotated[
        Annotated[float, Meta(gt=0)] | None,
        Meta(description="Then go on with what is fetched, best karma first. A rerun fetches more"),
    ] = None
    retry_failed: Annotated[bool, Meta(description="Whether to try links that failed in earlier runs")] = (
        False
    )
    ai_agents: Annotated[
        tuple[str, ...],
        Meta(description="What a robots.txt forbids one of these is an opt-out, unless it names webtext"),
    ] = tuple(_AI_AGENTS.split())
    allow_networks: Annotated[
        tuple[str, ...], Meta(description='Non-public networks that may be reached, such as ["127.0.0.0/8"]')
    ] = ()
    proxy: Annotated[
        str | None,
        Meta(description="An HTTP proxy, as http://USER:PASSWORD@HOST:PORT", extra={"secret": True}),
    ] = None
    check_network: Annotated[
        bool, Meta(description="Whether to stop when no host answers, and not record the links as dead")
    ] = True
    wayback: Annotated[bool, Meta(description="Whether to fetch dead links from the Wayback Machine")] = False
    wayback_url: Annotated[str, Meta(description="Where it is")] = "https://web.archive.org/web"
    common_crawl: Annotated[
        tuple[str, ...],
        Meta(description='Crawls such as "CC-MAIN-2024-22", in which links are looked up first'),
    ] = ()
    common_crawl_url: Annotated[str, Meta(description="Where Common Crawl's files are")] = COMMON_CRAWL_URL
    live: Annotated[
        bool, Meta(description="Whether to contact sites. If not, what the archives lack is not_archived")
    ] = True

    def __post_init__(self) -> None:
        for network in self.allow_networks:
            try:
                ipaddress.ip_network(network, strict=False)
            except ValueError:
                raise ValueError(f"crawl.allow_networks holds {network!r}, which is not a network") from None
        for agent in self.ai_agents:
            if not re.fullmatch(r"[A-Za-z0-9_-]+", agent):
                raise ValueError(f"crawl.ai_agents holds {agent!r}, which is not a name such as GPTBot")
        if self.contact and not (self.contact.isascii() and self.contact.isprintable()):
            raise ValueError("crawl.contact goes in a header, so it must be one line of ASCII")
        if self.proxy and not (_is_server(self.proxy) and self.proxy.lower().startswith("http:")):
            raise ValueError(
                "crawl.proxy must be http://[USER:PASSWORD@]HOST[:PORT], "
                "with any / ? # in the password percent-encoded"
            )
        if "@" in self.wayback_url or not _is_server("/".join(self.wayback_url.split("/")[:3])):
            raise ValueError("crawl.wayback_url must be an http or https address with no password")
        for crawl in self.common_crawl:
            if not re.fullmatch(r"CC-[A-Z]+-[\w-]+", crawl):
                raise ValueError(f"crawl.common_crawl holds {crawl!r}, which is no name like CC-MAIN-2024-22")
        if re.search(r"://.*[@?#]", self.common_crawl_url):
            raise ValueError("crawl.common_crawl_url must have no password or query")


def _is_server(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_bare = not (parts.path.strip("/") or parts.query or parts.fragment)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and is_bare
    except ValueError:
        return False
