"""Rides out a store's bad spells: overload, server faults, and connections that break or stall."""

import errno
import functools
import random
import re
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar, cast

PATIENCE_SECONDS = 720.0  # so that a spell of ten minutes is outlasted
FIRST_PAUSE, LONGEST_PAUSE = 0.2, 10.0
QUIET_SECONDS = 3.0  # trouble that passes within this is not worth a word
SECONDS_BETWEEN_NOTES = 60.0

Note = Callable[[str], None]
Method = TypeVar("Method", bound=Callable[..., Any])


class Unavailable(OSError):
    """A fault that may pass."""


class Unreachable(Unavailable):
    """Nothing shows that the address is right: no answer came, or only a refusal."""


_note: Note | None = None
_noted_at = -SECONDS_BETWEEN_NOTES
_answered: set[str] = set()  # the buckets and hosts that this process has heard from
_given_up = threading.Event()


def begin(note: Note | None) -> None:
    """`note` is a worker's line to the driver. Without one, trouble is told on standard error."""
    global _note
    _note = note
    _given_up.clear()


def give_up() -> None:
    """Ends all waiting until a request succeeds, so that Ctrl-C, or tidying after a failure, is quick."""
    _given_up.set()


def sleep(seconds: float) -> bool:
    """False if `give_up` cut it short."""
    return not _given_up.wait(seconds)


def asked_pause(headers: Mapping[str, str]) -> float:
    """The seconds for which a server wants no request.

    >>> asked_pause({"Retry-After": "7"}), asked_pause({"RateLimit": '"resolvers";r=0;t=55'})
    (7.0, 55.0)
    >>> asked_pause({"RateLimit": '"resolvers";r=10;t=55'})
    0.0
    """
    quota = headers.get("RateLimit", "").replace(" ", "")
    pauses = [0.0, *map(float, re.findall(r";r=0;t=(\d+)", quota))]
    if re.fullmatch(r"\d+(\.\d+)?", after := headers.get("Retry-After", "")):
        pauses.append(float(after))
    with suppress(ValueError):
        pauses.append(parsedate_to_datetime(after).timestamp() - time.time())
    return max(pauses)


class Rests:
    """The hosts that want a pause. It holds for all threads, and not only for the one that was told."""

    def __init__(self) -> None:
        self._ends: dict[str, tuple[float, str]] = {}

    def begin(self, host: str, seconds: float, why: str) -> None:
        if seconds:
            self._ends[host] = max((time.monotonic() + seconds, why), self._ends.get(host, (0.0, "")))

    def wait(self, host: str, path: str) -> None:
        """Returns when the host may be asked for `path`."""
        while host in self._ends and (seconds := self._ends[host][0] - time.monotonic()) > 0:
            why = self._ends[host][1]
            if seconds > PATIENCE_SECONDS:
                raise OSError(errno.EIO, f"try again in {seconds / 60:,.0f} minutes: {why}", path)
            if seconds >= QUIET_SECONDS:
                _tell(f"resting for {seconds:.0f} s before the next request to {host}: {why}")
            if not sleep(seconds):
                raise OSError(errno.EIO, why, path)


def patient(method: Method) -> Method:
    """Repeats a store's method, whose first argument is a path, while it raises `Unavailable`."""

    @functools.wraps(method)
    def repeat(store: object, path: str, *arguments: Any) -> Any:
        place, pause, since = "/".join(path.split("/")[:3]), FIRST_PAUSE, None
        while True:
            try:
                result = method(store, path, *arguments)
            except Unavailable as fault:
                if not isinstance(fault, Unreachable):
                    _answered.add(place)
                since = since or time.monotonic()  # a long upload may have gone well until now
                _wait(fault, place, time.monotonic() - since, pause)
                pause = min(2 * pause, LONGEST_PAUSE)
            except FileNotFoundError:
                _answered.add(place)
                raise
            else:
                _answered.add(place)
                _given_up.clear()
                return result

    return cast(Method, repeat)


def _wait(fault: Unavailable, place: str, seconds: float, pause: float) -> None:
    """Raises the fault, or returns when it is time for another try."""
    # On the driver, a place that has never answered is likely misspelt. Workers get only those that have.
    if _note is None and place not in _answered:
        raise fault
    minutes = f"{PATIENCE_SECONDS / 60:.0f} minutes"
    if seconds > PATIENCE_SECONDS:
        give_up()
        raise Unavailable(fault.errno, f"still failing after {minutes}: {fault.strerror}", fault.filename)
    if seconds >= QUIET_SECONDS:
        _tell(f"{place} is failing, and will be tried again for up to {minutes}: {fault.strerror}")
    if not sleep(pause * random.uniform(0.5, 1)):
        raise fault


def _tell(text: str) -> None:
    global _noted_at
    if time.monotonic() - _noted_at > SECONDS_BETWEEN_NOTES:
        _noted_at = time.monotonic()
        _note(text) if _note else print(text, file=sys.stderr, flush=True)
