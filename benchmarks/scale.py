"""Time, memory and disk of whole builds from one JSON Lines file, at two sizes and on one worker and two.

Each document is six paragraphs of the corpus, drawn at random, so that no two are alike. All languages are
kept. Memory is each process's peak resident size, and disk is the output folder's peak. Linux only.
"""

import contextlib
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import arguments


def write_corpus(source: Path, target: Path, size: float) -> None:
    with source.open() as lines:
        texts = (json.loads(line)["text"] for line in lines)
        pieces = [piece for text in texts for piece in text.split("\n\n") if 200 < len(piece) < 3000]
    paragraphs = [json.dumps(piece, ensure_ascii=False)[1:-1].encode() for piece in pieces]
    draw = random.Random(0)
    with target.open("wb") as file:
        while file.tell() < size:
            file.write(b'{"text": "%b"}\n' % b"\\n\\n".join(draw.choices(paragraphs, k=6)))


def peak_megabytes(pid: int) -> dict[int, int]:
    """Of a process and its children, by id."""
    peaks = {}
    with contextlib.suppress(OSError, TypeError):  # it has just ended
        peaks[pid] = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) >> 10
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in listing.read_text().split():
                peaks |= peak_megabytes(int(child))
    return peaks


def build(corpus: Path, output: Path, workers: int) -> list[dict]:
    """Prints one row, and returns the manifest's stages."""
    shutil.rmtree(output, ignore_errors=True)
    command = [
        sys.executable,
        "-m",
        "webtext",
        "build",
        "--text",
        corpus,
        "-o",
        output,
        f"--workers={workers}",
    ]
    used_before, disk, peaks = shutil.disk_usage(corpus).used, 0, {}
    start = time.monotonic()
    with subprocess.Popen([*command, "--set=filter.languages=[]"], stdout=subprocess.DEVNULL) as driver:
        while driver.poll() is None:
            peaks |= peak_megabytes(driver.pid)
            disk = max(disk, shutil.disk_usage(corpus).used - used_before)
            time.sleep(0.2)
    seconds, driver_peak = time.monotonic() - start, peaks.pop(driver.pid)
    size = corpus.stat().st_size / 1e9
    memory = f"{max(peaks.values()):,} | {driver_peak:,}"
    print(f"| {size:.1f} | {workers} | {seconds:.1f} | {memory} | {disk / 1e9:.1f} |", flush=True)
    return json.loads((output / "manifest.json").read_text())["stages"]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--gigabytes", type=float, nargs="+", default=[0.5, 5])
    args = parser.parse_args()
    print("| Text, GB | Workers | Seconds | Worker, MB | Driver, MB | Disk, GB |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        corpus, output = Path(folder, "corpus.jsonl"), Path(folder, "output")
        for size in args.gigabytes:
            write_corpus(args.corpus, corpus, size * 1e9)
            stages = [build(corpus, output, workers) for workers in (1, 2)][-1]
    print("\n| Stage | CPU seconds | Longest task, s | Exchanged, GB |\n|---|---|---|---|")
    for stage in stages:
        figures = stage["cpu_seconds"], stage["longest_task_seconds"], stage["exchanged_bytes"] / 1e9
        print("| {} | {:.1f} | {:.1f} | {:.2f} |".format(stage["name"], *figures))


if __name__ == "__main__":
    main()
