"""CPU seconds, over all processes, of a build of 15 pages: the first run, which compiles, and later ones.

Each tree gets empty caches of its own. Python's bytecode is cached before any timing, as an install does.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import ROOT, children_cpu_seconds

REPEATS = 7


def build(tree: Path, pages: Path) -> float:
    environment = os.environ | {"PYTHONPATH": str(tree), "NUMBA_CACHE_DIR": str(tree / "cache")}
    shutil.rmtree(output := tree / "output", ignore_errors=True)
    command = sys.executable, "-P", "-m", "webtext", "build", "--html", pages, "-o", output
    before = children_cpu_seconds()
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return children_cpu_seconds() - before


def with_bytecode(tree: Path, copy: Path) -> Path:
    shutil.copytree(tree / "webtext", copy / "webtext", ignore=shutil.ignore_patterns("__pycache__"))
    subprocess.run([sys.executable, "-m", "compileall", "-q", copy], check=True)
    return copy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--html", type=Path, required=True, help="a folder of 15 pages")
    parser.add_argument(
        "--release", type=Path, required=True, help="a checkout of the release to compare with"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        trees = [
            with_bytecode(ROOT, Path(folder, "ours")),
            with_bytecode(args.release, Path(folder, "release")),
        ]
        first, *rounds = ([build(tree, args.html) for tree in trees] for _ in range(1 + REPEATS))
    later = [statistics.median(times) for times in zip(*rounds, strict=True)]
    compiling = [cold - warm for cold, warm in zip(first, later, strict=True)]
    print("| CPU seconds | This tree | The release | Ratio |\n|---|---|---|---|")
    rows = {f"A build, median of {REPEATS}": later, "What the first run adds": compiling}
    for label, (ours, theirs) in rows.items():
        print(f"| {label} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
