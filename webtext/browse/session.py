"""What the server holds of one version of the builds. A rebuild or a takedown discards all of it."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from webtext.pipeline.corpus.diff import Diff
from webtext.pipeline.corpus.query import listing
from webtext.pipeline.corpus.query.catalog import Catalog
from webtext.pipeline.corpus.query.snapshot import Changed, Snapshot, version_of
from webtext.pipeline.corpus.search import Search
from webtext.pipeline.engine.records import digest
from webtext.pipeline.io import storage
from webtext.schemas.errors import UsageError, WebtextError

ATTEMPTS = 3

Result = TypeVar("Result")


class NotFound(WebtextError):
    pass


class Unavailable(WebtextError):
    """The folder holds no whole build just now."""


class Session:
    def __init__(self, folders: list[str]) -> None:
        self.folders = folders
        self.snapshots = list(map(Snapshot, folders))
        self.snapshot = self.snapshots[0]
        self.version = digest([snapshot.version for snapshot in self.snapshots])
        self.diff = Diff(*self.snapshots) if len(folders) > 1 else None
        self.catalog = Catalog(self.snapshot)
        listing.preload(self.catalog)
        self._latest: dict[str, tuple[Hashable, Any]] = {}
        self._locks: dict[str, threading.Lock] = {}

    def cached(self, name: str, key: Hashable, make: Callable[[], Result]) -> Result:
        """A cache that holds one value for each name."""
        with self._locks.setdefault(name, threading.Lock()):
            if name not in self._latest or self._latest[name][0] != key:
                self.forget(name)
                self._latest[name] = key, make()
            return self._latest[name][1]

    def forget(self, name: str) -> None:
        self._latest.pop(name, None)


class Scan:
    """A search that goes on only while a page keeps asking for it."""

    def __init__(self, search: Search) -> None:
        self._search, self._pieces = search, search.places()
        self._found = [np.empty(0, np.int64)]
        self._lock = threading.Lock()
        self.is_done = False

    @property
    def places(self) -> np.ndarray:
        return np.concatenate(self._found)

    @property
    def progress(self) -> float:
        return self._search.progress

    def advance(self, seconds: float) -> None:
        with self._lock:
            end = time.monotonic() + seconds
            try:
                for places in self._pieces:
                    self._found.append(places)
                    if time.monotonic() > end:
                        return
            except Exception:  # a generator can't go on after a fault, and must not seem to have finished
                self._pieces, self._found = self._search.places(), self._found[:1]
                raise
            self.is_done = True


class Builds:
    """The one or two folders that are being browsed."""

    def __init__(self, folders: list[str]) -> None:
        self._folders = folders
        self._session: Session | None = Session(folders)
        self._opening = threading.Lock()

    def version(self) -> str:
        return digest([version_of(storage.absolute(folder)) for folder in self._folders])

    def consistently(self, work: Callable[[Session], Result]) -> Result:
        """Repeats the work if the build changed meanwhile, so that no result mixes two versions."""
        for _ in range(ATTEMPTS):
            session = self._current()
            try:
                result = work(session)
            except (Changed, FileNotFoundError):  # the work folder may have been deleted
                self._session = None
            except Exception:
                if session.version == self.version():
                    raise
            else:
                if session.version == self.version():
                    return result
        raise Unavailable("its files keep changing, or some are missing: `webtext verify` tells which")

    def _current(self) -> Session:
        with self._opening:
            if not (session := self._session) or session.version != self.version():
                session = self._session = None  # frees its memory first
                try:
                    session = self._session = Session(self._folders)
                except (UsageError, FileNotFoundError) as error:
                    raise Unavailable(str(error)) from None
            return session
