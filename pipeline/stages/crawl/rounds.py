"""The rounds of fetching. A redirect to another task's domain is followed in the next one."""

import math
from typing import NamedTuple

from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.stage import State
from webtext.pipeline.stages.crawl import estimate
from webtext.pipeline.stages.crawl.routing import MAX_DOMAIN_CHANGES

ROUNDS = 1 + MAX_DOMAIN_CHANGES + 2  # the two are for a robots.txt that is handed over: see permission.py
HOSTS = "hosts"  # the output in which a task leaves robots.txt and pauses for its next round

# Under crawl.max_hours the first rounds end early. Otherwise good links that redirect would get no time.
_SHARES_OF_TIME = (0.85, 0.9, 0.95)


class CrawlSize(NamedTuple):
    """What this run has to fetch."""

    links: int
    hosts: int  # or more: one whose links lie in several partitions counts in each
    tasks: int


class Round(NamedTuple):
    number: int
    deadline: float  # in seconds since 1970
    passes_leftovers: bool  # whether what the deadline or a host's rest leaves goes on to the next round
    may_defer: bool  # whether a task that gets no answer at all may wait to see if the others did
    has_work: bool
    size: CrawlSize
    hosts: list[Part]
    forecast: list[Part]

    @property
    def hands_robots_over(self) -> bool:
        """Only early rounds do, so that enough rounds are left for the redirects that follow."""
        return self.number <= 2

    @property
    def is_last(self) -> bool:
        return self.number >= ROUNDS - 1


def plan(number: int, state: State) -> list[Round]:
    """A task for each worker, if the phase before sent anything."""
    receivers = state.receivers
    workers, hours = state.build.workers, state.build.settings.crawl.max_hours
    is_early = workers > 1 and number < len(_SHARES_OF_TIME)
    seconds = math.inf if hours is None else hours * 3600 * (_SHARES_OF_TIME[number] if is_early else 1)
    counts = state.current.counts
    size = CrawlSize(counts.get("links_due", 0), counts.get("hosts_due", 0), workers)
    return [
        Round(
            number,
            deadline=state.current.started + seconds,
            passes_leftovers=is_early,
            may_defer=number == 0 and workers > 1,
            size=size,
            has_work=index in receivers,
            hosts=[part for part in state.current.of(HOSTS) if part.task == index][-1:],
            forecast=state.current.of(estimate.FORECAST) if number == index == 0 else [],
        )
        for index in range(workers if receivers else 0)
    ]
