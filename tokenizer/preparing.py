"""What some pretrained tokenizers do to a text before they split it: NFC, and matching added tokens.

Nearly every text is left as it is. One that holds an added token, or a character on whose NFC the versions of
Unicode disagree, goes to the `tokenizers` library, so its ids are the library's too.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.kernels.compiling import lean_kernel
from webtext.kernels.intrinsics import LANES, bytes_between, trailing_zeros, window
from webtext.kernels.strings import Strings, as_arrow, as_strings, strings_from
from webtext.kernels.unicode import COMPOSING, DISPUTED, decode_utf8, details_of
from webtext.tokenizer.files import single
from webtext.tokenizer.library import Library
from webtext.tokenizer.vocabulary import Extras

_FIRST_LEAD = "\u0300".encode()[0]  # NFC changes no character before this one


class Preparer:
    def __init__(self, extras: Extras) -> None:
        self._extras = extras
        names = {
            form for name in extras.matched_tokens for form in (name, unicodedata.normalize("NFC", name))
        }
        self._any_added = "|".join(map(re.escape, sorted(names)))

    def pieces(self, strings: Strings) -> Iterator[Strings | list[int]]:
        """In order: runs of texts that are ready to be split, and the finished ids of single texts."""
        details = np.zeros(len(strings.offsets) - 1, np.uint8)
        if self._extras.composes:
            _gather_details(strings, details)
        needs_library = (details & DISPUTED > 0) | self._holds_added(strings)
        done = 0
        for row in np.flatnonzero(needs_library | (details & COMPOSING > 0)).tolist():
            text = _rows(strings, row, row + 1).data.tobytes().decode()
            composed = text if needs_library[row] else unicodedata.normalize("NFC", text)
            if needs_library[row] or composed != text:
                yield _rows(strings, done, row)
                ready, done = as_strings([composed]), row + 1
                is_ours = not needs_library[row] and not self._holds_added(ready)[0]
                yield ready if is_ours else self._library.encode([text])[0]
        yield _rows(strings, done, len(details))

    def _holds_added(self, strings: Strings) -> np.ndarray:
        if not self._any_added:
            return np.zeros(len(strings.offsets) - 1, np.bool_)
        found = pc.match_substring_regex(as_arrow(strings, pa.large_string()), self._any_added)
        return found.to_numpy(zero_copy_only=False)

    @cached_property
    def _library(self) -> Library:
        return Library(single("the tokenizer", self._extras.description))


def _rows(strings: Strings, start: int, stop: int) -> Strings:
    offsets = strings.offsets[start : stop + 1]
    return strings_from(strings.data[offsets[0] : offsets[-1]], offsets - offsets[0])


@lean_kernel
def _gather_details(strings: Strings, details: np.ndarray) -> None:
    for row in range(len(details)):
        end = strings.offsets[row + 1]
        for start in range(strings.offsets[row], end, LANES):
            leads = bytes_between(window(strings.data, start), _FIRST_LEAD, 0xFF)
            while leads and start + trailing_zeros(leads) < end:
                details[row] |= details_of(decode_utf8(strings.data, start + trailing_zeros(leads))[0])
                leads &= leads - np.uint64(1)
