"""Puts a document into the user's prompt, and reads a number or a choice out of the answer."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from webtext.pipeline.io import storage
from webtext.schemas.errors import UsageError

PLACEHOLDER = "{text}"

_THINKING = re.compile(r"\A\s*<think>.*?(</think>\s*|\Z)", re.DOTALL)
_MARKUP = " \t*_`#\"'{}[]"
_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)"
_LABEL = r".*(?<!\d)[:=]|.*\bis\s"  # as in "Score: 3", or "The answer is yes"
_RATING = r".*\b(?:(?:rate|give|grade|score) (?:it|this)(?: [a-z]+)??(?: an?)?|(?:rating|grade|score) of)\s"


class Prompt(NamedTuple):
    template: str

    @classmethod
    def read(cls, path: str) -> Self:
        try:
            template = storage.read_bytes(storage.absolute(path)).decode("utf-8-sig")
        except (FileNotFoundError, IsADirectoryError):
            raise UsageError("--prompt names no file: write the prompt in one") from None
        except UnicodeDecodeError:
            raise UsageError(f"--prompt {path} is not UTF-8 text") from None
        if PLACEHOLDER not in template:
            raise UsageError(f"--prompt {path} has no {PLACEHOLDER}, which marks the document's place")
        return cls(template)

    def about(self, text: str) -> str:
        return self.template.replace(PLACEHOLDER, text)


def cut(text: str, most: int) -> str:
    r"""At most `most` characters, up to the end of a paragraph, or failing that a line, sentence or word.

    A break in the first quarter is passed over, as it would leave little but a heading.

    >>> cut("One. Two.\n\nThree. Four.", 20), cut("One. Two. Three.", 12), cut("Onetwothree", 3)
    ('One. Two.', 'One. Two.', 'One')
    """
    if len(text) <= most:
        return text
    for separator in (r"\r?\n\s*\n", r"\r?\n", r"(?<=[.!?])\s|(?<=[。！？।])", r"\s"):
        ends = [match.start() for match in re.finditer(separator, text[: most + 2])]
        if end := max((end for end in ends if most // 4 <= end <= most), default=0):
            return text[:end]
    return text[:most]


def read_text(answer: str) -> str | None:
    """Without the thoughts that some models put first. None if nothing else is there."""
    return _THINKING.sub("", answer).strip() or None


def read_number(answer: str) -> float | None:
    r"""
    >>> read_number("It has 2 faults.\n\n**Score:** 3/5"), read_number("3 or 4")
    (3.0, None)
    """
    found = _final_value(answer, f"{_LABEL}|{_RATING}", rf"({_NUMBER})(?:\s*(?:/|out of)\s*{_NUMBER})?")
    return float(found) if found and math.isfinite(float(found)) else None


def read_choice(answer: str, choices: Sequence[str]) -> str | None:
    """
    >>> read_choice("Answer: Yes.", ["yes", "no"]), read_choice("Not yes", ["yes", "no"])
    ('yes', None)
    """
    by_folded = {choice.lower(): choice for choice in choices}
    return by_folded.get(_final_value(answer, _LABEL, f"({'|'.join(map(re.escape, by_folded))})") or "")


def _final_value(answer: str, label: str, value: str) -> str | None:
    """What the first or last line holds, alone or after a label. None if those two lines disagree."""
    lines = [line for line in (read_text(answer) or "").lower().splitlines() if line.strip(_MARKUP)]
    line_pattern = re.compile(rf"(?:{label})?[{re.escape(_MARKUP)}]*{value}[{re.escape(_MARKUP)}.!]*")
    matches = (line_pattern.fullmatch(line.lstrip(_MARKUP)) for line in lines[:1] + lines[-1:])
    found = {match[1] for match in matches if match}
    return found.pop() if len(found) == 1 else None
