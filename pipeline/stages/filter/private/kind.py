from collections.abc import Callable
from typing import NamedTuple

import regex

Span = tuple[int, int]


class Kind(NamedTuple):
    """One kind of private data."""

    hint: str  # an RE2 pattern that rules out most texts at once
    pattern: regex.Pattern  # is quickest if it starts at a fixed sign, and looks back for the group "head"
    is_private: Callable[[regex.Match], bool]
    replacement: str
    span: Callable[[regex.Match], Span] = lambda match: (match.start("head"), match.end())  # what is replaced

    def replace(self, text: str) -> str:
        pieces: list[str] = []
        copied = 0
        for match in self.pattern.finditer(text):
            if self.is_private(match):
                start, end = self.span(match)
                pieces += text[copied:start], self.replacement
                copied = end
        return "".join([*pieces, text[copied:]])
