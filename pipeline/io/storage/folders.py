"""Searches local folders. Unlike `os.walk` and `glob`, it skips nothing in silence and ends at a loop."""

import fnmatch
import os
from collections import deque
from collections.abc import Iterator, Sequence

Patterns = frozenset[tuple[str, ...]]  # each is what the rest of a path may look like, name by name


def search(folder: str, pattern: Sequence[str], *, hidden: bool = False) -> Iterator[str]:
    """The paths below `folder` that fit `pattern` and are no folders. `**` is any number of folders.

    Symlinked folders come last, so a folder that two paths lead to is searched once, by its own path.
    """
    pending = deque([(folder, frozenset({tuple(pattern)}))])
    seen = set()
    while pending:
        parent, patterns = pending.popleft()
        try:
            status, entries = os.stat(parent), sorted(os.scandir(parent), key=lambda entry: entry.name)
        except (FileNotFoundError, NotADirectoryError):  # not there, or just removed
            continue
        visit = status.st_dev, status.st_ino or parent, patterns
        if visit in seen:
            continue
        seen.add(visit)
        for entry in entries:
            if not (rest := after(entry.name, patterns, hidden)):
                continue
            if not entry.is_dir():
                yield from [entry.path] if () in rest else []
            elif not (rest := rest - {()}):
                continue
            elif not entry.is_symlink():
                pending.appendleft((entry.path, rest))
            elif not _leads_up(entry.path):
                pending.append((entry.path, rest))


def after(name: str, patterns: Patterns, hidden: bool = False) -> Patterns:
    """What is left of each pattern once it has taken `name`. As in a shell, `*` takes no dot file."""
    left: set[tuple[str, ...]] = set()
    for pattern in filter(None, patterns):
        first, rest = pattern[0], pattern[1:]
        visible = hidden or first.startswith(".") or not name.startswith(".")
        if first == "**":
            left |= after(name, frozenset({rest or ("*",)}), hidden) | ({pattern} if visible else set())
        elif visible and (first == "*" or fnmatch.fnmatchcase(name, first)):
            left.add(rest)
    return frozenset(left)


def _leads_up(link: str) -> bool:
    """Whether a symlink leads to a folder that it lies in."""
    target = os.path.join(os.path.realpath(link), "")
    return f"{os.path.realpath(os.path.dirname(link))}/".startswith(target)
