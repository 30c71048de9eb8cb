"""Weeks of work on one large corpus, beside the same at a tenth of its size. Linux only.

The text is generated, in five languages (see generated.py). Each step is one command on all cores.
Memory is the peak resident size of its largest process, and disk is the peak of the output folder.
It needs free disk of about 4 times the text's size.
"""

import argparse
import math
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

from generated import Generator
from measure import ROOT
from watch import WEBTEXT, Cost, watch

FILE_BYTES = 250e6
MIX = ["select.group=language", "select.smoothing=0.5", "select.by=quality", "select.per_site=20000"]


@cache
def generator(data: Path) -> Generator:
    return Generator(data, multilingual=True)


def write(data: Path, path: Path, seed: int) -> int:
    return generator(data).write(path, FILE_BYTES, seed)


def generate(data: Path, folder: Path, count: int) -> int:
    """Returns the bytes of text in the files."""
    files = [folder / f"{number:04d}.parquet" for number in range(count)]
    with ProcessPoolExecutor() as processes:
        return sum(processes.map(write, [data] * count, files, range(count)))


def steps(data: Path, folder: Path, count: int, size: int) -> Iterator[tuple[str, Cost]]:
    output = folder / "corpus"

    def run(*words: object, **options: object) -> Cost:
        return watch(*WEBTEXT, *words, folder=output, **options)

    build = "build", "--text", folder / "*.parquet", "-o", output, "--set=filter.languages=en,de,fr,es,ru"
    killed = run(*build, kill_when=lambda: any(output.glob("private/work/dedup-*/receipt.json.gz")))
    resumed = run(*build)
    seconds, cpu_seconds = killed.seconds + resumed.seconds, killed.cpu_seconds + resumed.cpu_seconds
    yield "Build, killed once", Cost(seconds, cpu_seconds, *map(max, killed[2:], resumed[2:]))
    write(data, folder / "more.parquet", count)
    yield "Add a file", run(*build)
    mix = [f"--set={setting}" for setting in (*MIX, f"select.tokens={size // 20}")]
    yield "Preview another mix", run("preview", output, *mix)
    yield "Remove a site", run("remove", output, "--domain", "site777.org")
    yield "Search", run("search", output, "a phrase that no document has")
    yield "Browse", watch(sys.executable, ROOT / "benchmarks/browsing.py", output, folder=output)
    yield "Verify", run("verify", output)
    yield "Build that mix", run("build", "-o", output, "--replace", *mix)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with documents/")
    parser.add_argument("--gigabytes", type=float, default=40)
    args = parser.parse_args()
    print("| Step | GB of text | Seconds | Memory, MB | Disk, GB |\n|---|---|---|---|---|")
    for gigabytes in (args.gigabytes / 10, args.gigabytes):
        with tempfile.TemporaryDirectory() as folder:
            count = math.ceil(gigabytes * 1e9 / FILE_BYTES)
            size = generate(args.data, Path(folder), count)
            for label, cost in steps(args.data, Path(folder), count, size):
                cells = f"{cost.seconds:.1f} | {cost.megabytes:,} | {cost.peak_bytes / 1e9:.1f}"
                print(f"| {label} | {size / 1e9:.1f} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
