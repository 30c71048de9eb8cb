"""The peer's side of filtering.py: runs each of datatrove's quality filters alone on every text.

Takes a JSON Lines file. Prints the version, and the CPU time and verdicts of each filter.
"""

import json
import sys
import time
from importlib.metadata import version

from datatrove.data import Document
from datatrove.pipeline import filters

FILTERS = {
    "gopher_quality": filters.GopherQualityFilter(),
    "gopher_repetition": filters.GopherRepetitionFilter(),
    "c4": filters.C4QualityFilter(filter_no_terminal_punct=False),  # as FineWeb runs it
    "fineweb": filters.FineWebQualityFilter(),
}


def verdict(name: str, text: str) -> str | None:
    result = FILTERS[name].filter(Document(text, id=""))
    return None if result is True else result[1]


def main() -> None:
    with open(sys.argv[1]) as file:
        texts = [json.loads(line)["text"] for line in file]
    for name in FILTERS:
        verdict(name, "Loads the word splitter. " * 50)
    verdicts: dict[str, list[str | None]] = {name: [] for name in FILTERS}
    seconds = dict.fromkeys(FILTERS, 0.0)
    for text in texts:  # text by text, so that the filters share datatrove's cache of split words
        for name in FILTERS:
            start = time.process_time()
            verdicts[name].append(verdict(name, text))
            seconds[name] += time.process_time() - start
    print(json.dumps({"version": version("datatrove"), "seconds": seconds, "verdicts": verdicts}))


if __name__ == "__main__":
    main()
