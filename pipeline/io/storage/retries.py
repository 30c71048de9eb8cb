"""Rides out a store's bad spells: overload, server faults, and connections that break or stall."""

import functools
import random
import sys
import threading
import time
from collections.abc import Callable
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
    """No answer came at all."""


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


def patient(method: Method) -> Method:
    """Repeats a store's method, whose first argument is a path, while it raises `Unavailable`."""

    @functools.wraps(method)
    def repeat(store: object, path: str, *arguments: Any) -> Any:
        place, pause, since = "/".join(path.split("/")[:3]), FIRST_PAUSE, time.monotonic()
        while True:
            try:
                result = method(store, path, *arguments)
            except Unavailable as fault:
                if not isinstance(fault, Unreachable):
                    _answered.add(place)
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
    global _noted_at
    # On the driver, a place that has never answered is likely misspelt. Workers get only those that have.
    if _note is None and place not in _answered:
        raise fault
    minutes = f"{PATIENCE_SECONDS / 60:.0f} minutes"
    if seconds > PATIENCE_SECONDS:
        give_up()
        raise Unavailable(fault.errno, f"still failing after {minutes}: {fault.strerror}", fault.filename)
    if seconds >= QUIET_SECONDS and time.monotonic() - _noted_at > SECONDS_BETWEEN_NOTES:
        _noted_at = time.monotonic()
        text = f"{place} is failing, and will be tried again for up to {minutes}: {fault.strerror}"
        _note(text) if _note else print(text, file=sys.stderr, flush=True)
    if _given_up.wait(pause * random.uniform(0.5, 1)):
        raise fault
