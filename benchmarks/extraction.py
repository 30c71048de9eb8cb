"""Bytes to main text: `webtext.extract` beside trafilatura, in pages per CPU second on one thread.

Both get the raw bytes of every page in DATA/pages, already in memory, and trafilatura leaves out comments,
as ours does. They take turns, 100 pages at a time, so that a change in the machine's speed touches both.
Imports and compilation are left out. Our model does the same work on a page whether or not it learnt from it.
docs/extraction.md gives the scores of both on unseen sites.
"""

from functools import partial
from importlib.metadata import version
from pathlib import Path

import trafilatura
from fastwarc.warc import ArchiveIterator, WarcRecordType
from measure import arguments, cpu_seconds, print_row

from webtext.pipeline.stages.extract.main_text import extract, warm_up

TURN = 100


def read_bodies(folder: Path) -> list[bytes]:
    bodies = []
    for path in sorted(folder.glob("*.warc.gz")):
        with path.open("rb") as file:
            bodies += [
                each.reader.read() for each in ArchiveIterator(file, record_types=WarcRecordType.response)
            ]
    return bodies


def run_ours(bodies: list[bytes]) -> list[str]:
    return [extract(body) for body in bodies]


def run_trafilatura(bodies: list[bytes]) -> list[str | None]:
    return [trafilatura.extract(body, include_comments=False) for body in bodies]


def main() -> None:
    bodies = read_bodies(arguments(__doc__).parse_args().data / "pages")
    warm_up("auto")
    warm_up("trafilatura")
    ours = theirs = 0.0
    for start in range(0, len(bodies), TURN):
        ours += cpu_seconds(partial(run_ours, bodies[start : start + TURN]), repeats=1)
        theirs += cpu_seconds(partial(run_trafilatura, bodies[start : start + TURN]), repeats=1)
    peer = f"trafilatura {version('trafilatura')}"
    print_row("Extract main text", "pages per CPU second", len(bodies) / ours, peer, len(bodies) / theirs)


if __name__ == "__main__":
    main()
