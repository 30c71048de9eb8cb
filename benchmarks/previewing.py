"""`webtext preview` on a build of a million short documents, start-up included.

The build is made once in --folder, and later runs reuse it. A preview reads no text, so the documents'
length does not matter.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from measure import children_cpu_seconds

import webtext

CHOICES = {
    "The best 30%": ["select.by=merit", "select.top=0.3"],
    "A condition": ["select.where=words > 8 and genre != 'g3'"],
    "A cap on sites": ["select.by=merit", "select.per_site=5"],
    "Copies by rank in each group": ["select.by=merit", "select.group=genre", "select.copies=3 * rank"],
    "A budget with smoothing": [
        "select.by=merit",
        "select.group=genre",
        "select.smoothing=0.3",
        "select.tokens=5M",
    ],
}


def write_input(path: Path, count: int) -> None:
    rng = np.random.default_rng(0)

    def numbered(prefix: str, numbers: np.ndarray) -> pa.Array:
        return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")

    offsets = np.concatenate([[0], rng.integers(4, 16, count).cumsum()])
    texts = pc.binary_join(
        pa.ListArray.from_arrays(offsets, numbered("w", rng.integers(0, 999, offsets[-1]))), " "
    )
    hosts = numbered("https://www.site", rng.integers(0, count // 10, count))
    urls = pc.binary_join_element_wise(hosts, numbered(".com/", np.arange(count)), "")
    columns = {"text": texts, "url": urls, "merit": rng.random(count)}
    pq.write_table(pa.table(columns | {"genre": numbered("g", rng.zipf(2, count) % 24)}), path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True, help="for the input and the build")
    parser.add_argument("--documents", type=int, default=1_000_000)
    args = parser.parse_args()
    source, build = args.folder / f"{args.documents}.parquet", args.folder / f"build-{args.documents}"
    if not source.exists():
        args.folder.mkdir(parents=True, exist_ok=True)
        write_input(source, args.documents)
    webtext.build(build, text=source, preset="as-is", settings={"vocab.size": 1000}, progress=False)
    for name, settings in CHOICES.items():
        command = [sys.executable, "-m", "webtext", "preview", str(build), "--json"]
        start, cpu_start = time.perf_counter(), children_cpu_seconds()
        subprocess.run([*command, *(f"--set={each}" for each in settings)], check=True, capture_output=True)
        seconds, cpu_seconds = time.perf_counter() - start, children_cpu_seconds() - cpu_start
        print(f"| {name} | {seconds:.1f} s | {cpu_seconds:.1f} CPU s |", flush=True)


if __name__ == "__main__":
    main()
