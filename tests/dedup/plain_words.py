"""Words, n-grams and similarity as the docs define them, in plain Python. No hashes."""

import unicodedata

import regex

_SCRIPTS = (
    "Han Hiragana Katakana Bopomofo Yi Thai Lao Khmer Myanmar Tibetan Tai_Le New_Tai_Lue Tai_Tham Tai_Viet "
    "Javanese Balinese"
)
_UNSPACED = "[[" + "".join(rf"\p{{Script={name}}}" for name in _SCRIPTS.split()) + r"ーｰﾞﾟ]&&[\pL\pN\pM]]"
_WORD = regex.compile(rf"(?V1){_UNSPACED}|[[\pL\pN]--{_UNSPACED}][[\pL\pN\pM]--{_UNSPACED}]*")
_WORTHS = [
    (regex.compile(r"[\p{Script=Han}\p{Script=Yi}]"), 6),
    (regex.compile(r"[\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Bopomofo}ーｰﾞﾟ]"), 3),
    (regex.compile(f"(?V1){_UNSPACED}"), 2),
]
_FOLDS = str.maketrans({"\xad": None, "ß": "ss", "ς": "σ", "ı": "i"})


def words(text):
    return _WORD.findall(text.replace("İ", "i").lower().translate(_FOLDS))


def ngrams(text, length):
    found = words(text)
    if text.isascii():
        return [tuple(found[start : start + length]) for start in range(len(found) - length + 1)]
    worths = [next((worth for script, worth in _WORTHS if script.match(word)), 6) for word in found]
    result = []
    for end in range(1, len(found) + 1):
        start = next((s for s in reversed(range(end)) if sum(worths[s:end]) >= 6 * length), None)
        if start is not None:
            result.append(tuple(found[start:end]))
    return result


def shingles(text):
    return set(ngrams(text, 5) or [tuple(words(text))])


def jaccard(left, right):
    left, right = (shingles(unicodedata.normalize("NFC", text)) for text in (left, right))
    return len(left & right) / len(left | right)


def fresh(rng, count):
    """Words that occur nowhere else."""
    return [f"w{rng.getrandbits(40):x}" for _ in range(count)]
