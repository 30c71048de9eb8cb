"""Marks where two texts differ."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

SAME, OLD, NEW = "same", "old", "new"
WINDOW = 3000  # lines or words to compare at once, since the time may grow with their square

# A word has its leading space, so that an addition to a line leaves the last word the same.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\S\n]?[^\s\u3040-\u30ff\u3400-\u9fff]+|\s")


def differences(old: str, new: str) -> list[tuple[str, str]]:
    """Runs of text, by lines first and then by words.

    >>> differences("One two three", "One 2 three")
    [('same', 'One'), ('old', ' two'), ('new', ' 2'), ('same', ' three')]
    """
    runs = []
    for is_same, before, after in _compare(old.splitlines(keepends=True), new.splitlines(keepends=True)):
        finer = [(True, before, after)] if is_same else _compare(_WORD.findall(before), _WORD.findall(after))
        for is_equal, deleted, inserted in finer:
            runs += [(SAME, deleted)] if is_equal else [(OLD, deleted), (NEW, inserted)]
    return [run for run in runs if run[1]]


def _compare(old: list[str], new: list[str]) -> Iterator[tuple[bool, str, str]]:
    for start in range(0, max(len(old), len(new)), WINDOW):
        before, after = old[start : start + WINDOW], new[start : start + WINDOW]
        for tag, a, b, c, d in SequenceMatcher(None, before, after).get_opcodes():
            yield tag == "equal", "".join(before[a:b]), "".join(after[c:d])
