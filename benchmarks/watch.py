"""Runs a command, and watches its time, its processes' memory and a folder's size. Linux only."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from measure import children_cpu_seconds

WEBTEXT = (sys.executable, "-P", "-m", "webtext")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: int  # the peak resident size of the largest process
    peak_bytes: int  # of the folder


def folder_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += os.stat(f"{parent}/{name}").st_size
    return total


def peak_megabytes(pid: int) -> dict[int, int]:
    """Of a process and its children, by id."""
    peaks = {}
    with contextlib.suppress(OSError, TypeError):  # it has just ended
        peaks[pid] = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) >> 10
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in listing.read_text().split():
                peaks |= peak_megabytes(int(child))
    return peaks


def watch(
    *command: object, folder: Path, environment: Mapping[str, str] = {}, kill_when: Callable[[], bool] = bool
) -> Cost:
    start, cpu_before, peaks, peak_bytes, next_look = time.monotonic(), children_cpu_seconds(), {}, 0, 0.0
    words, is_killed = list(map(str, command)), False
    with subprocess.Popen(words, env={**os.environ, **environment}, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peaks |= peak_megabytes(process.pid)
            if (now := time.monotonic()) > next_look:
                peak_bytes = max(peak_bytes, folder_bytes(folder))
                next_look = now + 50 * (time.monotonic() - now)  # so that looking costs 2% of a core
                if is_killed := kill_when():
                    process.send_signal(signal.SIGKILL)
                    process.wait()
            time.sleep(0.05)
    if process.returncode and not is_killed:
        raise SystemExit(f"{' '.join(words)} failed")
    cpu_seconds = children_cpu_seconds() - cpu_before
    return Cost(time.monotonic() - start, cpu_seconds, max(peaks.values(), default=0), peak_bytes)
