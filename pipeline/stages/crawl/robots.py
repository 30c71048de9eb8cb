"""What a site's own files ask of us: robots.txt (RFC 9309, Crawl-delay, opt-outs) and tdmrep.json."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from protego import Protego

from webtext.pipeline.io.readers.faults import Fault
from webtext.pipeline.io.readers.optout import AGENT, forbids_training
from webtext.pipeline.stages.crawl.visits import DISALLOWS_AGENT
from webtext.schemas.reasons.crawl import CrawlReason

_AGENT_LINE = re.compile(r"user[ -]?agent(?:\s*:|\s)\s*(\*|[\w-]*)", re.IGNORECASE)
_USAGE_LINE = re.compile(r"content-(usage|signal)\s*:\s*+(/\S*)?(.*)", re.IGNORECASE)
_SITE_WIDE_LINE = re.compile(r"(?:site-?maps?|host)\s*:", re.IGNORECASE)
_LOCATION = re.compile(r"\s*(?:https?://[^/]*)?/?(\S*)")
_MOST_RESERVATIONS = 1000


class Robots:
    """Protego matches the paths. The groups are chosen here, since it drops the lines it does not know."""

    def __init__(self, text: str, ai_agents: tuple[str, ...]) -> None:
        groups, loose = _groups(text, {AGENT, "*", *map(str.lower, ai_agents)})
        named = [] if AGENT in groups else [name for name in ai_agents if name.lower() in groups]
        # A site's word on training holds for us unless our own group has one.
        others = [line for name in ("*", *named) for line in groups.get(name.lower(), [])]
        usage = _usage_lines(groups.get(AGENT, [])) or _usage_lines([*others, *loose])
        access = _access_lines(groups.get(AGENT, groups.get("*", [])))
        by_rules: dict[tuple[str, ...], str] = {}  # most sites give all these agents the same
        for name in named:
            by_rules.setdefault(_access_lines(groups[name.lower()]), name)
        self._access = _matcher(access)
        self._opt_outs = {DISALLOWS_AGENT + name: _matcher(rules) for rules, name in by_rules.items()}
        if usage:
            self._opt_outs["robots.txt forbids AI training"] = _matcher(_training_rules(usage))
        rate = self._access.request_rate(AGENT)
        self.delay = max(
            self._access.crawl_delay(AGENT) or 0.0, rate.seconds / rate.requests if rate else 0.0
        )
        # All that concerns us. The empty rule keeps a group that has no other apart from the next.
        kept = {"*": (*access, *usage), **{name: rules for rules, name in by_rules.items()}}
        self.text = "\n".join(
            line for name, lines in kept.items() for line in (f"User-agent: {name}", *(lines or ["Allow:"]))
        )

    def allows(self, url: str) -> bool:
        return self._access.can_fetch(url, AGENT)

    def check(self, url: str) -> None:
        if not self.allows(url):
            raise Fault(CrawlReason.ROBOTS, "disallowed")
        for said, rules in self._opt_outs.items():
            if not rules.can_fetch(url, AGENT):
                raise Fault(CrawlReason.OPT_OUT, said)


@lru_cache(64)  # many sites have their software's default
def parse(text: str, ai_agents: tuple[str, ...]) -> Robots:
    return Robots(text, ai_agents)


def check_reservations(tdmrep: str, url: str) -> None:
    """`tdmrep` is the text of a tdmrep.json. Its first rule that matches decides."""
    for location, is_reserved in _reservations(tdmrep):
        if not location.can_fetch(url, AGENT):
            if is_reserved:
                raise Fault(CrawlReason.OPT_OUT, "tdmrep.json reserves it")
            return


@lru_cache(256)
def _reservations(tdmrep: str) -> list[tuple[Protego, bool]]:
    try:
        rules = json.loads(tdmrep)
    except (ValueError, RecursionError):
        return []
    found = []
    for rule in rules[:_MOST_RESERVATIONS] if isinstance(rules, list) else [rules]:
        match rule:
            case {"location": str(location), "tdm-reservation": value}:
                found.append((_matcher(["Disallow: /" + _LOCATION.findall(location)[0]]), value in (1, "1")))
    return found


def _groups(text: str, wanted: set[str]) -> tuple[dict[str, list[str]], list[str]]:
    """The lines for each wanted agent that is named, and the refusals of training that stand in no group.

    Sites add a Content-Signal at the end of the file, and don't mean it for the last agent alone. So a
    refusal is another agent's only if it has no blank line before it, and a Content-Signal no rule either.
    """
    groups: dict[str, list[str]] = {}
    loose: list[str] = []
    agents: set[str] = set()
    in_heading, after_blank, after_rule = False, True, False
    for whole_line in text.splitlines():
        line = whole_line.partition("#")[0].strip()
        after_blank |= not whole_line.strip()
        if heading := _AGENT_LINE.match(line):
            if not in_heading:
                agents, in_heading = set(), True
            if (agent := heading[1].lower()) in wanted:
                agents.add(agent)
                groups.setdefault(agent, [])
            after_blank = after_rule = False
        elif (":" in line or " " in line) and not _SITE_WIDE_LINE.match(line):
            in_heading, usage = False, _USAGE_LINE.match(line)
            for agent in agents:
                groups[agent].append(line)
            if usage and forbids_training(line):
                loose += [line] if after_blank or (after_rule and usage[1].lower() == "signal") else []
            after_rule |= not usage
    return groups, loose


def _access_lines(lines: list[str]) -> tuple[str, ...]:
    return tuple(line for line in lines if not _USAGE_LINE.match(line))


def _usage_lines(lines: list[str]) -> list[str]:
    return [line for line in dict.fromkeys(lines) if _USAGE_LINE.match(line) and "train" in line.lower()]


def _training_rules(usage: list[str]) -> list[str]:
    """A preference may name a path, and then the longest match decides, as for Allow and Disallow."""
    forbidden: dict[str, bool] = defaultdict(bool)
    for match in filter(None, map(_USAGE_LINE.match, usage)):
        forbidden[match[2] or "/"] |= bool(forbids_training(match[3]))
    return [f"{'Disallow' if forbids else 'Allow'}: {path}" for path, forbids in forbidden.items()]


def _matcher(rules: Iterable[str]) -> Protego:
    return Protego.parse("\n".join(["User-agent: *", *rules]))
