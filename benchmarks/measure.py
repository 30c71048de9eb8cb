"""What the benchmarks share: their arguments, peers' environments, timing, and the rows they print."""

import argparse
import hashlib
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BUILD = (sys.executable, "-m", "webtext", "build")
ONE_THREAD = dict.fromkeys(("RAYON_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="folder with pages/ and reddit/")
    parser.add_argument("--corpus", type=Path, required=True, help="about 150 MB of text, as JSON Lines")
    return parser


def peer_python(*requirements: str) -> Path:
    """The interpreter of an environment that holds `requirements`. Peers' pins conflict, so each has one."""
    folder = ROOT / ".venv-peers" / hashlib.sha256(" ".join(requirements).encode()).hexdigest()[:12]
    python = folder / "bin" / "python"
    if not (folder / "ready").exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        install = "pip", "install", "--compile-bytecode"  # as pip does; imports take twice as long without
        subprocess.run([*uv, *install, "--python", python, *requirements], check=True)
        (folder / "ready").touch()
    return python


def run_json(*command: object) -> Any:
    """Runs a command on one thread, and parses the last line that it prints."""
    done = subprocess.run(
        list(map(str, command)), env=os.environ | ONE_THREAD, stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])


def cpu_seconds(work: Callable[[], object], *, repeats: int = 3) -> float:
    """The least CPU time that `work` takes in `repeats` runs."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def print_row(work: str, unit: str, ours: float, peer: str, theirs: float) -> None:
    """One row of the table in docs/performance.md. `peer` includes its version."""

    def figure(value: float) -> str:
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    cells = (work, unit, figure(ours), peer, figure(theirs), f"{figure(ours / theirs)}x")
    print("|", " | ".join(cells), "|", flush=True)
