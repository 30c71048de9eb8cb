"""Time, memory and disk of large builds, each from a single file.

Text: whole builds at two sizes, on one worker and two. Each document is six paragraphs of the corpus, drawn
at random, so that no two are alike. All languages are kept.
Posts: `--until links` on a made-up .zst dump, where every post has 450 bytes and a link of its own.
Memory is each process's peak resident size, and disk is the output folder's peak. Linux only.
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

from webtext.pipeline.io.readers.streams import zstd


def write_corpus(source: Path, target: Path, size: float) -> None:
    with source.open() as lines:
        texts = (json.loads(line)["text"] for line in lines)
        pieces = [piece for text in texts for piece in text.split("\n\n") if 200 < len(piece) < 3000]
    paragraphs = [json.dumps(piece, ensure_ascii=False)[1:-1].encode() for piece in pieces]
    draw = random.Random(0)
    with target.open("wb") as file:
        while file.tell() < size:
            file.write(b'{"text": "%b"}\n' % b"\\n\\n".join(draw.choices(paragraphs, k=6)))


def write_dump(target: Path, posts: int) -> None:
    line = (
        b'{"id":"%x","url":"https://www.site%d.example/news/2016/the-long-title-of-article-%d","score":%d,'
        b'"subreddit":"s%d","created_utc":%d,"selftext":"' + b"x" * 280 + b'"}\n'
    )
    with zstd.open(target, "wb", level=1) as dump:
        for start in range(0, posts, 10_000):
            numbers = range(start, min(start + 10_000, posts))
            fields = (
                (n, n * 7919 % 1_000_003 // (1 + n % 50), n, n % 23, n % 5000, 1.2e9 + 7 * n) for n in numbers
            )
            dump.write(b"".join(line % values for values in fields))


def peak_megabytes(pid: int) -> dict[int, int]:
    """Of a process and its children, by id."""
    peaks = {}
    with contextlib.suppress(OSError, TypeError):  # it has just ended
        peaks[pid] = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) >> 10
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in listing.read_text().split():
                peaks |= peak_megabytes(int(child))
    return peaks


def build(label: str, source: Path, options: list[object], workers: int) -> list[dict]:
    """Prints one row, and returns the manifest's stages."""
    shutil.rmtree(output := source.with_name("output"), ignore_errors=True)
    command = [
        sys.executable,
        "-m",
        "webtext",
        "build",
        *options,
        source,
        "-o",
        output,
        f"--workers={workers}",
    ]
    used_before, disk, peaks = shutil.disk_usage(source).used, 0, {}
    start = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as driver:
        while driver.poll() is None:
            peaks |= peak_megabytes(driver.pid)
            disk = max(disk, shutil.disk_usage(source).used - used_before)
            time.sleep(0.2)
    seconds, driver_peak = time.monotonic() - start, peaks.pop(driver.pid)
    memory = f"{max(peaks.values()):,} | {driver_peak:,}"
    print(f"| {label} | {workers} | {seconds:.1f} | {memory} | {disk / 1e9:.1f} |", flush=True)
    return json.loads((output / "manifest.json").read_text())["stages"]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--posts", type=int, nargs="*", default=[100_000, 4_500_000, 45_000_000])
    parser.add_argument("--gigabytes", type=float, nargs="*", default=[0.5, 5])
    args = parser.parse_args()
    print("| Input | Workers | Seconds | Worker, MB | Driver, MB | Disk, GB |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        dump, corpus, stages = Path(folder, "RS.zst"), Path(folder, "corpus.jsonl"), []
        for posts in args.posts:
            write_dump(dump, posts)
            stages = build(f"{posts:,} posts", dump, ["--until=links", "--reddit"], 2)
        for size in args.gigabytes:
            write_corpus(args.corpus, corpus, size * 1e9)
            for workers in (1, 2):
                stages = build(
                    f"{size:g} GB of text", corpus, ["--set=filter.languages=[]", "--text"], workers
                )
    print("\n| Stage | CPU seconds | Longest task, s | Exchanged, GB |\n|---|---|---|---|")
    for stage in stages:
        figures = stage["cpu_seconds"], stage["longest_task_seconds"], stage["exchanged_bytes"] / 1e9
        print("| {} | {:.1f} | {:.1f} | {:.2f} |".format(stage["name"], *figures))


if __name__ == "__main__":
    main()
