"""The regular expressions that cut text into pre-tokens, and which of them our kernels run."""

import re
from typing import NamedTuple

from webtext.schemas.errors import UsageError

GPT2, CL100K, O200K, OTHER = range(4)  # the families; `regex` runs the last

_CONTRACTIONS = "'s|'t|'re|'ve|'m|'ll|'d"
_PREFIX, _SYMBOLS = r"[^\r\n\p{L}\p{N}]?", r" ?[^\s\p{L}\p{N}]+"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACES = r"\s+(?!\S)|\s+"

# Each is a family, whether white space that ends a text stays whole, and a spelling around its digits.
_SPELLINGS = {
    "gpt2": (GPT2, False, rf"{_CONTRACTIONS}| ?\p{{L}}+| ?DIGITS|{_SYMBOLS}|{_SPACES}"),
    "cl100k": (
        CL100K,
        True,
        rf"'(?i:[sdmt]|ll|ve|re)|{_PREFIX}+\p{{L}}++|DIGITS|{_SYMBOLS}+[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    ),
    "o200k": (
        O200K,
        False,
        rf"{_PREFIX}{_UPPER}*{_LOWER}+(?i:{_CONTRACTIONS})?|{_PREFIX}{_UPPER}+{_LOWER}*(?i:{_CONTRACTIONS})?"
        rf"|DIGITS|{_SYMBOLS}[\r\n/]*|\s*[\r\n]+|{_SPACES}",
    ),
    "Llama 3 and Qwen": (
        CL100K,
        False,
        rf"(?i:{_CONTRACTIONS})|{_PREFIX}\p{{L}}+|DIGITS|{_SYMBOLS}[\r\n]*|\s*[\r\n]+|{_SPACES}",
    ),
    "nanochat": (
        CL100K,
        False,
        rf"'(?i:[sdmt]|ll|ve|re)|{_PREFIX}+\p{{L}}+|DIGITS|{_SYMBOLS}+[\r\n]*|\s*[\r\n]|{_SPACES}",
    ),
}
_OWN_DIGITS = {"gpt2": 0, "cl100k": 3, "o200k": 3}
MOST_DIGITS = 1000
BYTES_PER_MARK = 40  # a text with fewer has many combining marks. Hindi has about 8, and Thai 15

_DIGITS = r"\\p\{N\}(\+|\{1,(?P<most>[1-9][0-9]{0,2}|1000)\}|)"
_ATOM = r"(\\[pPxN]\{[^}]*\}|\\u....|\\x..|\\.|\[\^?\]?(?:\\.|[^\]])*\]|.)(\{[0-9,]+\}\+)?"


class Pattern(NamedTuple):
    regex: str  # as tiktoken and `regex` read it
    family: int = OTHER
    max_digits: int = 0  # in a pre-token; 0 is no limit
    keeps_ending_whole: bool = False

    @property
    def cuts_at_marks(self) -> bool:
        """Whether it ends a word at a combining mark, such as a Hindi vowel sign."""
        return self.family in (GPT2, CL100K)

    @property
    def for_hugging_face(self) -> str:
        r"""Its engine reads `{1,3}+` as a repeat of a repeat, and `^` and `$` as the ends of any line.

        >>> print(Pattern(r"[$^]|\d{1,3}+|.$").for_hugging_face)
        [$^]|(?>\d{1,3})|.\Z
        """

        def respell(match: re.Match[str]) -> str:
            atom, repeat = match.groups()
            if repeat and atom != ")":
                return f"(?>{atom}{repeat[:-1]})"
            return match[0] if "(?m" in self.regex else {"^": r"\A", "$": r"\Z"}.get(match[0], match[0])

        return re.sub(_ATOM, respell, self.regex, flags=re.DOTALL) if self.family == OTHER else self.regex


def choose(pattern: str = "gpt2", max_digits: int | None = None) -> Pattern:
    """From a name or a regular expression, as users give it."""
    if max_digits is not None and not (isinstance(max_digits, int) and 1 <= max_digits <= MOST_DIGITS):
        raise UsageError(f"max_digits must be from 1 to {MOST_DIGITS}, not {max_digits!r}")
    names = ", ".join(_OWN_DIGITS)
    if pattern in _OWN_DIGITS:
        return _spelt(pattern, max_digits or _OWN_DIGITS[pattern])
    if re.fullmatch(r"[\w -]*", pattern):  # as a regular expression it would cut almost nothing
        raise UsageError(
            f"there is no pattern named {pattern!r}: give one of {names}, or an expression. "
            "Llama 3 and GPT-4 use cl100k"
        )
    if max_digits is not None:
        raise UsageError(
            f"max_digits is for {names}: in a pattern of your own, write \\p{{N}}{{1,{max_digits}}}"
        )
    if known := recognise(pattern.replace(r"\p{N}{1,3}+", r"\p{N}{1,3}")):
        return known
    import regex

    try:
        regex.compile(pattern)
    except regex.error as error:
        raise UsageError(f"the pattern is not a regular expression: {error}") from None
    return Pattern(pattern)


def given(pattern: str | None, max_digits: int | None) -> Pattern | None:
    """As `choose`, for a tokenizer that exists already. None leaves it to its files."""
    return None if pattern is None and max_digits is None else choose(pattern or "gpt2", max_digits)


def recognise(regex: str) -> Pattern | None:
    """The pattern that a published tokenizer spells in this way, if our kernels run it."""
    for name, (_, _, spelling) in _SPELLINGS.items():
        if match := re.fullmatch(_DIGITS.join(map(re.escape, spelling.split("DIGITS"))), regex):
            return _spelt(name, 0 if match[1] == "+" else int(match["most"] or 1))
    return None


def _spelt(name: str, max_digits: int) -> Pattern:
    family, keeps_ending_whole, spelling = _SPELLINGS[name]
    digits = r"\p{N}" + {0: "+", 1: ""}.get(max_digits, f"{{1,{max_digits}}}")
    return Pattern(spelling.replace("DIGITS", digits), family, max_digits, keeps_ending_whole)


DEFAULT = choose()
