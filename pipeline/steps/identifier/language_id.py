"""Names the language of each text, from langdetect's profiles of 1- to 3-grams.

Where langdetect draws n-grams at random, this adds up all of them in a few fixed windows of the text.
The best profile must then also fit: otherwise every Latin script would pass as one of the known languages.
scripts/language_profiles.py writes the table.
"""

import unicodedata
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.hashing import empty_table, find_slot
from webtext.kernels.strings import Strings, Texts, as_strings
from webtext.kernels.unicode import decode_utf8, is_continuation

PROFILES = Path(__file__).with_name("profiles.npz")
UNDETERMINED = "und"
LANES = 64  # a lane for each profile, padded so that an n-gram's weights fill one cache line
WINDOWS, WINDOW_BYTES = 8, 256
BLANK = ord(" ")
COUNT_LANE = LANES - 1  # weighs 1 in every row, so its sum is the number of n-grams
# Their scripts name them, and their profiles hold few of their trigrams, so shorter n-grams measure the fit.
OWN_SCRIPT = ("el", "gu", "ja", "kn", "ko", "ml", "pa", "ta", "te", "th", "zh")
LENIENCE = 0.6  # English terms and dialects lower the fit of real pages in every other language
DOUBTFUL_FIT = 0.7


class Profiles(NamedTuple):
    folded: np.ndarray  # by code point: its stand-in, or a space
    keys: np.ndarray  # a hash table of n-grams, 16 bits to a character
    rows: np.ndarray  # by slot: the row in `weights`. The last row is for n-grams that no profile has
    weights: np.ndarray  # by row and lane: the logarithm of the n-gram's frequency, 0 if absent


class Guesses(NamedTuple):
    nearest: np.ndarray  # the code of the best profile
    fit: np.ndarray  # the n-grams' mean weight, over that in the profile's own source; 0 with no letters

    def needed_fit(self, min_fit: float) -> np.ndarray:
        return min_fit * np.where(self.nearest == "en", 1, LENIENCE)

    def languages(self, min_fit: float) -> np.ndarray:
        return np.where((self.fit >= self.needed_fit(min_fit)) & (self.fit > 0), self.nearest, UNDETERMINED)


def identify(texts: pa.Array | pa.ChunkedArray) -> Guesses:
    guesses = _guess(texts)
    # The profiles know only composed accents. Composing is slow, so it is kept for texts that fit badly.
    doubtful = np.flatnonzero(guesses.fit < DOUBTFUL_FIT)
    starts = (
        pc.utf8_slice_codeunits(texts.take(doubtful), 0, WINDOWS * WINDOW_BYTES).fill_null("").to_pylist()
    )
    for row, start in zip(doubtful, starts, strict=True):
        if not unicodedata.is_normalized("NFC", start):
            guesses.nearest[[row]], guesses.fit[[row]] = _guess([unicodedata.normalize("NFC", start)])
    return guesses


def _guess(texts: Texts) -> Guesses:
    profiles, codes, expected = _load()
    sums = np.zeros((len(texts), 2, 2, LANES), np.int32)
    letter_bytes = np.zeros((len(texts), 2), np.int64)
    _add_weights(as_strings(texts), profiles, sums, letter_bytes)
    # Latin names and commands are common in other scripts, so only the script with more bytes is judged.
    rows = np.arange(len(texts))
    sums = sums[rows, letter_bytes.argmax(axis=1)]
    best = sums.sum(axis=1)[:, : len(codes)].argmax(axis=1)
    by_trigrams = np.isin(codes[best], OWN_SCRIPT, invert=True).astype(int)
    mean_weight = sums[rows, by_trigrams, best] / np.maximum(sums[rows, by_trigrams, COUNT_LANE], 1)
    return Guesses(codes[best], mean_weight / expected[best, by_trigrams])


def known_languages() -> list[str]:
    with np.load(PROFILES) as stored:
        return sorted(set(stored["codes"].tolist()))


@cache
def _load() -> tuple[Profiles, np.ndarray, np.ndarray]:
    with np.load(PROFILES) as stored:
        grams = stored["key_steps"].cumsum()
        weights = np.zeros((len(grams) + 1, LANES), np.uint8)
        weights.ravel()[stored["place_steps"].cumsum(dtype=np.int64)] = stored["weights"]
        weights[:, COUNT_LANE] = 1
        keys = empty_table(len(grams))
        profiles = Profiles(stored["folded"], keys, np.full(len(keys), len(grams), np.int32), weights)
        _index(grams, keys, profiles.rows)
        return profiles, stored["codes"], stored["expected"]


@lean_kernel
def _index(grams: np.ndarray, keys: np.ndarray, rows: np.ndarray) -> None:
    for row in range(len(grams)):
        slot = find_slot(keys, grams[row])
        keys[slot], rows[slot] = grams[row], row


@inlined
def _is_latin(letter: int) -> bool:
    return letter < 0x370 or 0x1E00 <= letter < 0x1F00


@lean_kernel
def _add_weights(texts: Strings, profiles: Profiles, sums: np.ndarray, letter_bytes: np.ndarray) -> None:
    """Fills `sums[text, script, is_trigram]` and `letter_bytes[text, script]`. Latin is script 0.

    N-grams stay within a word and the spaces around it: "To" has "t", " t", "o", "to", " to", "o ", "to ".
    """
    data = texts.data
    for row in range(len(sums)):
        start, end = texts.offsets[row], texts.offsets[row + 1]
        stride = max(WINDOW_BYTES, (end - start + WINDOWS - 1) // WINDOWS)
        position, recent, script = start, BLANK, 0
        while position < end:
            if position - start >= WINDOW_BYTES and stride > WINDOW_BYTES:
                position = start = start + stride
                recent = BLANK
                continue
            if is_continuation(data[position]):
                position += 1
                continue
            before = position
            code_point, position = decode_utf8(data, position)
            letter = profiles.folded[code_point] if code_point < len(profiles.folded) else BLANK
            if letter != BLANK:
                script = 0 if _is_latin(letter) else 1
                letter_bytes[row, script] += position - before
            elif recent == BLANK:
                continue
            recent = (recent & 0xFFFFFFFF) << 16 | letter
            for length in range(1 + (letter == BLANK), 3 + (recent >> 32 > 0)):
                gram = np.uint64(recent & ((1 << 16 * length) - 1))
                found = profiles.rows[find_slot(profiles.keys, gram)]
                for lane in range(LANES):
                    sums[row, script, length // 3, lane] += profiles.weights[found, lane]
            if letter == BLANK:
                recent = BLANK
