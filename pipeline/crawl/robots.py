"""What a robots.txt asks of us: RFC 9309, Crawl-delay, and the opt-outs from AI training."""

import re
from functools import lru_cache

from protego import Protego

from webtext.pipeline.crawl.optout import AGENT, forbids_training
from webtext.pipeline.crawl.visits import Fault
from webtext.schemas.reasons.crawl import CrawlReason

_AGENT_LINE = re.compile(r"user[ -]?agent(?:\s*:|\s)\s*(\*|[\w-]*)", re.IGNORECASE)
_USAGE_LINE = re.compile(r"content-(?:usage|signal)\s*:\s*+(/\S*)?(.*)", re.IGNORECASE)
_SITE_WIDE_LINE = re.compile(r"(?:site-?maps?|host)\s*:", re.IGNORECASE)


class Robots:
    """Protego matches the paths. The groups are chosen here, since it drops the lines it does not know."""

    def __init__(self, text: str) -> None:
        groups = _groups(text)
        ours = groups.get(AGENT, groups.get("*", []))
        # A site's word on training holds for us unless our own group has one.
        usage = _usage_lines(ours) or _usage_lines(groups.get("*", []))
        usage += _usage_lines(groups[None])
        access = [line for line in ours if not _USAGE_LINE.match(line)]
        self.text = "\n".join(["User-agent: *", *access, *usage])  # all that concerns us
        self._access = Protego.parse(self.text)
        self._training = _training_rules(usage)
        rate = self._access.request_rate(AGENT)
        self.delay = max(
            self._access.crawl_delay(AGENT) or 0.0, rate.seconds / rate.requests if rate else 0.0
        )

    def check(self, url: str) -> None:
        if not self._access.can_fetch(url, AGENT):
            raise Fault(CrawlReason.ROBOTS, "disallowed")
        if self._training and not self._training.can_fetch(url, AGENT):
            raise Fault(CrawlReason.OPT_OUT, "robots.txt forbids AI training")


@lru_cache(64)  # many sites have their software's default
def parse(text: str) -> Robots:
    return Robots(text)


def _groups(text: str) -> dict[str | None, list[str]]:
    """The lines for us, for `*`, and (under None) those before any group."""
    groups: dict[str | None, list[str]] = {None: []}
    agents: set[str | None] = {None}
    in_heading = False
    for line in text.splitlines():
        line = line.partition("#")[0].strip()
        if heading := _AGENT_LINE.match(line):
            if not in_heading:
                agents, in_heading = set(), True
            if (agent := heading[1].lower()) in (AGENT, "*"):
                agents.add(agent)
                groups.setdefault(agent, [])
        elif (":" in line or " " in line) and not _SITE_WIDE_LINE.match(line):
            in_heading = False
            for agent in agents:
                groups[agent].append(line)
    return groups


def _usage_lines(lines: list[str]) -> list[str]:
    return [line for line in lines if _USAGE_LINE.match(line) and "train" in line.lower()]


def _training_rules(usage: list[str]) -> Protego | None:
    """A preference may name a path, and then the longest match decides, as for Allow and Disallow."""
    forbidden: dict[str, bool] = {}
    for match in filter(None, map(_USAGE_LINE.match, usage)):
        path = match[1] or "/"
        forbidden[path] = forbidden.get(path) or bool(forbids_training(match[2]))
    rules = [f"{'Disallow' if forbids else 'Allow'}: {path}" for path, forbids in forbidden.items()]
    return Protego.parse("\n".join(["User-agent: *", *rules])) if rules else None
