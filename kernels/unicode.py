"""UTF-8 and character classes for kernels.

The classes are those of Unicode 16, as in tiktoken and Hugging Face's tokenizers, whatever version Python
has. scripts/unicode_table.py writes the table.

    while position < end:
        code_point, position = decode_utf8(data, position)
        if flags_of(code_point) & (LETTER | NUMBER):
            written = encode_utf8(lower_case(code_point), output, written)
"""

from pathlib import Path

import numpy as np

from webtext.kernels.compiling import as_int, inlined

LETTER = 1  # \p{L}
NUMBER = 2  # \p{N}
SPACE = 4  # \p{White_Space}, which is the \s of GPT-2's pattern
MARK = 8  # \p{M}: combining accents and vowel signs
PUNCTUATION = 16  # \p{P}
SYMBOL = 32  # \p{S}
UNSPACED = (
    64  # of a script that puts no space between words: Han, kana, Thai, Lao, Khmer, Myanmar, Tibetan...
)
UPPER = 128  # `lower_case` changes it

# The details, which few kernels need.
CAPITAL = 1  # \p{Lu} or \p{Lt}
SMALL = 2  # \p{Ll}
COMPOSING = 4  # NFC may move it, replace it, or join it to the character before
DISPUTED = 8  # versions of Unicode since 9 differ on what NFC does with it, or later ones may

# Each table is cut into pages of 128 code points, and equal pages are stored once.
with np.load(Path(__file__).with_name("unicode16.npz")) as _tables:
    _FLAG_PAGES, _FLAGS = _tables["flag_pages"], _tables["flags"]
    _LOWER_PAGES, _LOWER_STEPS = _tables["lower_pages"], _tables["lower_steps"]
    _DETAIL_PAGES, _DETAILS = _tables["detail_pages"], _tables["details"]


@inlined
def flags_of(code_point: int) -> int:
    """The flags above that hold for a code point."""
    if code_point < 128:
        return _FLAGS[np.uint64(code_point)]
    return _FLAGS[np.uint64(as_int(_FLAG_PAGES[np.uint64(code_point >> 7)]) << 7 | code_point & 127)]


@inlined
def details_of(code_point: int) -> int:
    """The details above that hold for a code point."""
    return _DETAILS[np.uint64(as_int(_DETAIL_PAGES[np.uint64(code_point >> 7)]) << 7 | code_point & 127)]


@inlined
def lower_case(code_point: int) -> int:
    """The simple, one-to-one mapping. In UTF-8 the result can be longer: 3 bytes in place of 2."""
    page = as_int(_LOWER_PAGES[np.uint64(code_point >> 7)])
    return code_point + _LOWER_STEPS[np.uint64(page << 7 | code_point & 127)]


@inlined
def is_continuation(byte: int) -> bool:
    """Whether a byte of UTF-8 is inside a character, not at its start."""
    return byte & 0xC0 == 0x80


@inlined
def decode_utf8(data: np.ndarray, position: int) -> tuple[int, int]:
    """The code point that starts at `data[position]`, and the position after it.

    Invalid UTF-8 gives a meaningless code point that is safe to look up. Nothing beyond `data` is read.
    """
    lead = _byte(data, position)
    if lead < 0x80:
        return lead, position + 1
    if lead < 0xE0 and position + 1 < len(data):
        return (lead & 0x1F) << 6 | _byte(data, position + 1) & 0x3F, position + 2
    if position + 2 < len(data):
        middle = (_byte(data, position + 1) & 0x3F) << 6 | _byte(data, position + 2) & 0x3F
        if lead < 0xF0:
            return (lead & 0x0F) << 12 | middle, position + 3
        if position + 3 < len(data):
            return (lead & 0x07) << 18 | middle << 6 | _byte(data, position + 3) & 0x3F, position + 4
    return 0xFFFD, position + 1


@inlined
def encode_utf8(code_point: int, output: np.ndarray, position: int) -> int:
    """Writes a code point at `output[position]`, and returns the position after it."""
    if code_point < 0x80:
        output[np.uint64(position)] = code_point
        return position + 1
    length = 2 if code_point < 0x800 else 3 if code_point < 0x10000 else 4
    for place in range(length - 1, 0, -1):
        output[position + place] = 0x80 | code_point & 0x3F
        code_point >>= 6
    output[position] = (0xF00 >> length) & 0xFF | code_point
    return position + length


@inlined
def _byte(data: np.ndarray, position: int) -> int:
    return as_int(data[np.uint64(position)])
