"""Writes kernels/unicode16.npz. Needs `unicodedata2==16.0.0`, from the `dev` extra.

Changing the table changes how text is split, and so the ids that a saved tokenizer gives.
"""

import unicodedata
from pathlib import Path

import numpy as np
import regex
import tokenizers
import unicodedata2

from webtext.kernels import unicode

CODE_POINTS = 1 << 21  # all that four bytes of UTF-8 can spell, valid or not
CATEGORY_FLAGS = {
    "L": unicode.LETTER,
    "N": unicode.NUMBER,
    "M": unicode.MARK,
    "P": unicode.PUNCTUATION,
    "S": unicode.SYMBOL,
}
UNSPACED_SCRIPTS = (
    *("Han", "Hiragana", "Katakana", "Bopomofo", "Yi", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan"),
    *("Tai_Le", "New_Tai_Lue", "Tai_Tham", "Tai_Viet", "Javanese", "Balinese"),
)
KANA_SIGNS = "ーｰﾞﾟ"  # shared by both kana, so of neither script


def lower_case(char: str, small_letters: str) -> str:
    if unicodedata.category(char) == "Cn" and unicodedata2.category(char) == "Lu":  # newer than this Python
        return next(iter(regex.findall(f"(?i){char}", small_letters)), char)
    return char.lower()[0]


def details() -> np.ndarray:
    table = np.full(CODE_POINTS, unicode.DISPUTED, np.uint8)
    older_nfc = tokenizers.normalizers.NFC().normalize_str  # before version 1.0 it follows Unicode 9
    cases = {"Lu": unicode.CAPITAL, "Lt": unicode.CAPITAL, "Ll": unicode.SMALL}
    assigned = [char for char in map(chr, range(0x110000)) if unicodedata2.category(char) not in ("Cn", "Cs")]
    table[list(map(ord, assigned))] = [cases.get(unicodedata2.category(char), 0) for char in assigned]
    for char in assigned:
        parts, is_replaced = unicodedata2.normalize("NFD", char), unicodedata2.normalize("NFC", char) != char
        if parts == char and not unicodedata2.combining(char):
            continue
        changeable = char if is_replaced or unicodedata2.combining(char) else parts[1:]
        table[list(map(ord, changeable))] |= unicode.COMPOSING
        trials = (char, parts, f"a{char}\u0334", f"a\u0345{char}")  # marks of the lowest and highest class
        if any(older_nfc(trial) != unicodedata2.normalize("NFC", trial) for trial in trials):
            table[[ord(char), ord(parts[0])]] |= unicode.DISPUTED
    return table


def paged(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The number of each page of 128 entries, and the distinct pages in order of first use."""
    numbers: dict[bytes, int] = {}
    pages = [numbers.setdefault(page.tobytes(), len(numbers)) for page in table.reshape(-1, 128)]
    return np.array(pages, np.min_scalar_type(len(numbers))), np.frombuffer(b"".join(numbers), table.dtype)


def main() -> None:
    if unicodedata2.unidata_version != "16.0.0":
        raise SystemExit(f"unicodedata2 has Unicode {unicodedata2.unidata_version}, not 16.0.0")
    assigned = "".join(char for char in map(chr, range(0x110000)) if unicodedata2.category(char) != "Cn")
    small_letters = "".join(char for char in assigned if unicodedata2.category(char) == "Ll")
    flags, steps = np.zeros(CODE_POINTS, np.uint8), np.zeros(CODE_POINTS, np.int32)
    for char in assigned:
        flags[ord(char)] = CATEGORY_FLAGS.get(unicodedata2.category(char)[0], 0)
        steps[ord(char)] = ord(lower_case(char, small_letters)) - ord(char)
    scripts = "".join(rf"\p{{Script={script}}}" for script in UNSPACED_SCRIPTS)
    for flag, members in ((unicode.SPACE, r"\p{White_Space}"), (unicode.UNSPACED, scripts + KANA_SIGNS)):
        flags[[ord(char) for char in regex.findall(f"[{members}]", assigned)]] |= flag
    flags[steps != 0] |= unicode.UPPER
    names = ("flag_pages", "flags", "lower_pages", "lower_steps", "detail_pages", "details")
    tables = zip(names, paged(flags) + paged(steps) + paged(details()), strict=True)
    np.savez_compressed(Path(unicode.__file__).with_name("unicode16.npz"), **dict(tables))


if __name__ == "__main__":
    main()
