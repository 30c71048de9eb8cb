"""Tells whoever is waiting that a kernel is being compiled."""

from collections.abc import Callable

# Each is called with 1 when a compilation starts, and with -1 when it ends. Compilations may nest.
watchers: list[Callable[[int], None]] = []


def tell(change: int) -> None:
    for watcher in watchers:
        watcher(change)
