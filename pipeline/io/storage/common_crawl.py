"""Keeps a whole build to the 10 requests at once that Common Crawl advises. It answers 403 to more."""

import fcntl
import functools
import math
import os
import random
import re
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import IO

from webtext.pipeline.io.storage import retries

REQUESTS_AT_ONCE = 10
REST_SECONDS = 15.0  # after each 403
EXPLANATION = (
    "HTTP 403, which Common Crawl answers for a while to an address that has asked too fast."
    " Stop other downloads from it, or on AWS read s3://commoncrawl"
)

_PATH = re.compile(r"https?://[^?#]+/(crawl-data|cc-index)/")

_processes = 1


def holds(path: str) -> bool:
    """Whether a web address has Common Crawl's layout. Its host is a setting, and so tells nothing."""
    return bool(_PATH.match(path))


def share_among(processes: int) -> None:
    """Tells a cluster's process how many others work on its build."""
    global _processes
    _processes = processes


@contextmanager
def request_slot(path: str) -> Iterator[None]:
    """Surrounds a request, and waits until there is room for it. Other paths need no wait."""
    if not holds(path):
        yield
        return
    with _cluster_share() if _processes > 1 else nullcontext(), _machine_slot(path.split("/")[2]):
        yield


@contextmanager
def _machine_slot(host: str) -> Iterator[None]:
    """A slot is a locked file, so all threads and processes share them, and a killed one holds none."""
    prefix = f"{tempfile.gettempdir()}/webtext-{os.getuid()}-{host.partition(':')[0]}"
    slots = random.sample(range(REQUESTS_AT_ONCE), REQUESTS_AT_ONCE)
    for slot in slots:
        with open(f"{prefix}-{slot}.lock", "a") as file:
            if _lock(file, waits=slot == slots[-1]):
                yield
                return


def _lock(file: IO[str], *, waits: bool) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX if waits else fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


@contextmanager
def _cluster_share() -> Iterator[None]:
    """Machines share no lock. With 40 processes, each has one request open for a quarter of the time."""
    share = REQUESTS_AT_ONCE / _processes
    with _semaphore(max(1, math.floor(share))):
        start = time.monotonic()
        yield
        if share < 1:
            # A request that was slow because it was tried again has not been open all the time.
            retries.sleep(min(time.monotonic() - start, REST_SECONDS) * (1 / share - 1))


@functools.cache
def _semaphore(size: int) -> threading.Semaphore:
    return threading.Semaphore(size)
