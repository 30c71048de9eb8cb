"""Notes the files and environment variables that a user's code reads: it must run again if they change."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import FrameType
from typing import Any

from webtext.pipeline.engine.machine import ONE_THREAD
from webtext.pipeline.engine.records import VARIABLE, stamps
from webtext.pipeline.engine.user_code.modules import is_users

_WRITING = os.O_WRONLY | os.O_RDWR
_CREDENTIAL = re.compile(
    r"(^|_)((API|ACCESS|SECRET|PRIVATE)_?KEY(_ID)?|SECRET|TOKEN|PASSWORD|PASSWD|CREDENTIALS?|AUTH|COOKIE)$",
    re.IGNORECASE,
)
_SPECIAL_TOKEN = re.compile(r"(^|_)(BOS|EOS|EOT|PAD|SEP|CLS|MASK|UNK|STOP|START|END|MAX|MIN)_TOKEN$", re.I)
_SHORTEST_KEY = 16  # characters. OPENAI_KEY is a credential, and SORT_KEY is none

_watchers: list[tuple[dict[str, str | None], str]] = []
written: set[str] = set()


@contextmanager
def watching(opened: dict[str, str | None], package: str) -> Iterator[None]:
    """Adds what the block reads, each with the stamp that it had then. `package` counts as the user's."""
    _add_hooks()
    _watchers.append((opened, package))
    try:
        yield
    finally:
        _watchers.pop()


@cache
def _add_hooks() -> None:
    sys.addaudithook(_on_event)

    class WatchedEnvironment(type(os.environ)):  # type: ignore[misc]
        """Python has no audit event for this. Every way to read a variable comes through here."""

        def __getitem__(self, name: str) -> str:
            if _watchers:
                _on_variable(name, sys._getframe(1))
            return super().__getitem__(name)

    os.environ.__class__ = WatchedEnvironment


def _on_variable(name: str, frame: FrameType | None) -> None:
    """Libraries read variables such as TERM that change no result, so only the user's own code counts."""
    opened, package = _watchers[-1]
    while frame and frame.f_globals.get("__name__") in ("os", "collections.abc", "posixpath"):
        frame = frame.f_back
    if not frame or VARIABLE + name in opened or name in ONE_THREAD:
        return
    is_own = frame.f_globals.get("__name__", "").partition(".")[0] == package
    is_own = is_own or (os.path.isfile(path := frame.f_code.co_filename) and is_users(path))
    if is_own and not _is_credential(name):
        opened |= stamps([VARIABLE + name])


def _is_credential(name: str) -> bool:
    """
    >>> [name for name in ("HF_TOKEN", "EOS_TOKEN", "DB_PASSWORD", "MAX_TOKENS") if _is_credential(name)]
    ['HF_TOKEN', 'DB_PASSWORD']
    """
    is_key = name.upper().endswith("KEY") and len(os.environ.get(name, "")) >= _SHORTEST_KEY
    return is_key or bool(_CREDENTIAL.search(name) and not _SPECIAL_TOKEN.search(name))


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not _watchers or event not in ("open", "sqlite3.connect") or isinstance(arguments[0], int):
        return
    path, opened = os.path.abspath(os.fsdecode(arguments[0])), _watchers[-1][0]
    if event == "open" and arguments[2] & _WRITING:
        written.add(path)
    elif path.endswith(".pyc"):  # a module that no import statement names, read from its cache
        folder, name = os.path.split(path)
        _on_event(event, (f"{os.path.dirname(folder)}/{name.partition('.')[0]}.py", None, 0))
    elif path not in opened and path.isprintable() and is_users(path) and "/private/work/" not in path:
        opened |= stamps([path])
