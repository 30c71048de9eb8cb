"""Searches texts for hundreds of keywords at once, in any case. RE2 is many times slower at that."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from webtext.kernels.compiling import as_int, inlined, lean_kernel
from webtext.kernels.hashing import load_bytes
from webtext.kernels.intrinsics import load_word
from webtext.kernels.strings import Strings, Texts, as_strings
from webtext.pipeline.stages.filter.excerpts import Excerpts, copy_line, line_start

SHORTEST = 6  # bytes. A keyword's first six choose its slot
SLOT_BITS = 17
STATUS_REACH = 32  # bytes from the start of a line
CASE_BIT = 0x20
_CASE_BITS, _ODD = np.uint64(0x2020202020202020), np.uint64(0x9E3779B97F4A7C15)
_STATUS_MASK, _STATUS = np.uint64(0xF0FCFE), np.uint64(0x303034)  # "4" or "5", "0" to "3", and a digit


class Keywords(NamedTuple):
    """In order of slot, and with CASE_BIT set in every byte."""

    spellings: Strings
    slots: np.ndarray  # with -1 at the end
    bits: np.ndarray  # of the set that each is in
    firsts: np.ndarray  # by slot: its first keyword, or -1

    @classmethod
    def of(cls, sets: Sequence[Iterable[str]]) -> "Keywords":
        entries = set()
        for number, keywords in enumerate(sets):
            for keyword in keywords:
                for form in {keyword, keyword.upper(), keyword.capitalize(), keyword.title()}:
                    entries.add((bytes(byte | CASE_BIT for byte in form.encode()), 1 << number))
        if too_short := [spelling for spelling, _ in entries if len(spelling) < SHORTEST]:
            raise ValueError(f"keywords of under {SHORTEST} bytes: {too_short}")
        with np.errstate(over="ignore"):
            rows = sorted(
                (_slot(np.frombuffer(each.ljust(8), np.uint64, 1)[0]), each, bit) for each, bit in entries
            )
        slots, spellings, bits = zip(*rows, strict=True)
        firsts = np.full(1 << SLOT_BITS, -1, np.int16)
        used, firsts_of_used = np.unique(slots, return_index=True)
        firsts[used] = firsts_of_used
        return cls(as_strings(pa.array(spellings)), np.array([*slots, -1]), np.array(bits), firsts)

    def search(self, texts: Texts, rows: np.ndarray) -> tuple[np.ndarray, pa.Array]:
        """For each of these rows, a bit for each set of which it has a keyword, and the lines with those.

        A number like an HTTP error's, near the start of a line, counts as a keyword of the first set.
        """
        strings = as_strings(texts)
        found, excerpts = np.zeros(len(rows), np.int64), Excerpts.of(strings, len(rows))
        _search(strings, rows, self, found, excerpts)
        return found, excerpts.to_arrow()


@inlined
def _slot(word: np.uint64) -> int:
    return as_int(((word | _CASE_BITS) << np.uint64(64 - 8 * SHORTEST)) * _ODD >> np.uint64(64 - SLOT_BITS))


@lean_kernel
def _search(
    texts: Strings, rows: np.ndarray, keywords: Keywords, found: np.ndarray, excerpts: Excerpts
) -> None:
    data = texts.data
    for index in range(len(rows)):
        copied = start = texts.offsets[rows[index]]
        end, excerpts.offsets[index + 1] = texts.offsets[rows[index] + 1], excerpts.offsets[index]
        position = _next_candidate(data, start, end, keywords.firsts)
        while position < end:
            word = load_bytes(data, position, min(8, end - position))
            sets = _sets_at(data, position, end, keywords, _slot(word))
            if word & _STATUS_MASK == _STATUS:
                sets |= (
                    position - line_start(data, position, max(start, position - STATUS_REACH)) < STATUS_REACH
                )
            found[index] |= sets
            if sets and position >= copied:
                copied = copy_line(data, line_start(data, position, start), end, excerpts, index)
            position = _next_candidate(data, position + 1, end, keywords.firsts)


@inlined
def _next_candidate(data: np.ndarray, position: int, end: int, firsts: np.ndarray) -> int:
    """Passes over the places where nothing can start. Nearly all of the time goes here."""
    last = min(end, len(data) - 8)
    while position < last:
        word = load_word(data, position)
        if firsts[np.uint64(_slot(word))] >= 0 or word & _STATUS_MASK == _STATUS:
            break
        position += 1
    return position


@inlined
def _sets_at(data: np.ndarray, position: int, end: int, keywords: Keywords, slot: int) -> int:
    bits, keyword, (letters, offsets) = 0, as_int(keywords.firsts[slot]), keywords.spellings
    while keywords.slots[keyword] == slot:
        ours, theirs = offsets[keyword], position
        while ours < offsets[keyword + 1] and theirs < end and data[theirs] | CASE_BIT == letters[ours]:
            ours, theirs = ours + 1, theirs + 1
        bits |= keywords.bits[keyword] * (ours == offsets[keyword + 1])
        keyword += 1
    return bits
