from collections.abc import Callable
from typing import NamedTuple

import regex


class Kind(NamedTuple):
    """One kind of private data. What is replaced runs from the group "head" to the end of the match."""

    hint: str  # an RE2 pattern that rules out most texts at once
    pattern: regex.Pattern  # is quickest if it starts at a fixed sign, and looks back for "head"
    is_private: Callable[[regex.Match], bool]
    stand_in: str

    def replace(self, text: str) -> str:
        pieces: list[str] = []
        copied = 0
        for match in self.pattern.finditer(text):
            if self.is_private(match):
                pieces += text[copied : match.start("head")], self.stand_in
                copied = match.end()
        return "".join([*pieces, text[copied:]])
