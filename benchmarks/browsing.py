"""Times `webtext browse` and `webtext search` on a finished build, as the commands that a user runs.

    python benchmarks/browsing.py BUILD [OTHER_BUILD]

Each view is asked for twice, since the first request may read a column or load a kernel. Nothing is marked.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from urllib.parse import quote

import pyarrow.compute as pc
import requests

from webtext.pipeline.corpus.query.snapshot import Snapshot
from webtext.pipeline.corpus.search import Search

WEBTEXT = [sys.executable, "-m", "webtext"]
COMMON, ABSENT = "the", "a phrase that no document holds"


def start(*arguments: str) -> tuple[subprocess.Popen[str], str, float]:
    """The process, its first line, and the seconds until that came."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [*WEBTEXT, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )
    return process, process.stdout.readline().strip(), time.perf_counter() - started


def finish(process: subprocess.Popen[str], *, stop: bool) -> tuple[float, float]:
    """Its CPU seconds, and its peak memory in MB."""
    if stop:
        os.kill(process.pid, signal.SIGTERM)
    usage = os.wait4(process.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def views(url: str, has_other: bool) -> Iterator[tuple[str, str]]:
    yield from {
        "documents": "",
        "dropped": "?fate=dropped",
        "by score": "?range.quality=0.5..0.55&sort=quality",
        "by a new column": "?sort=url",
        "SQL": "?where=" + quote("words > 60 and site like '%.com'"),
        "first hits": f"?q={COMMON}",
    }.items()
    document = re.search(r"documents/[0-9a-f]{24}", requests.get(f"{url}?fate=kept").text)[0]
    yield "one document", document
    yield "its tokens", f"{document}?show=tokens"
    yield "choose", "choose"
    yield "another cut", "choose?select.by=coalesce(quality,0)&select.top=0.5"
    yield "teach", "teach"
    if has_other:
        yield "compare", "compare"


def time_browser(folders: list[str]) -> None:
    process, url, seconds = start("browse", *folders, "--no-open")
    print(f"{'start':18}{seconds:6.2f} s")
    try:
        for name, path in views(url, len(folders) > 1):
            answers = [requests.get(url + path) for _ in range(2)]
            times = "".join(f"{answer.elapsed.total_seconds():6.2f} s" for answer in answers)
            print(
                f"{name:18}{times}", "" if answers[0].ok else f"status {answers[0].status_code}", flush=True
            )
    finally:
        print(f"{'peak memory':18}{finish(process, stop=True)[1]:6.0f} MB")


def time_search(folder: str) -> None:
    for name, more in {"first hit": [], "with --where": ["--where", "language = 'en'"]}.items():
        process, _, seconds = start("search", folder, COMMON, *more)
        finish(process, stop=True)
        print(f"{name:18}{seconds:6.2f} s")
    process, _, seconds = start("search", folder, ABSENT)
    cpu_seconds, memory = finish(process, stop=False)
    batches = (texts for piece in Snapshot(folder).pieces for _, texts in piece.texts())
    megabytes = sum(pc.sum(pc.binary_length(texts)).as_py() or 0 for texts in batches) / 1e6
    print(f"{'whole scan':18}{seconds:6.2f} s for {megabytes:,.0f} MB, in {memory:.0f} MB of memory")
    started = time.process_time()
    list(Search(Snapshot(folder), ABSENT).hits())
    rates = megabytes / (time.process_time() - started), megabytes / cpu_seconds
    print("{:18}{:6.0f} MB/s, or {:.0f} with the command's start-up".format("for each core", *rates))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", metavar="BUILD")
    folders = parser.parse_args().folders
    time_browser(folders)
    time_search(folders[0])
