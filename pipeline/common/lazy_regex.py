"""Patterns that are compiled at first use. Most builds use few of ours, and the driver uses none."""

from functools import cached_property
from typing import Any, cast

import regex


def lazy_regex(pattern: str, flags: int = 0) -> regex.Pattern:
    return cast(regex.Pattern, _LazyPattern(pattern, flags))


class _LazyPattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    @cached_property
    def _compiled(self) -> regex.Pattern:
        return regex.compile(self.pattern, self._flags)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        setattr(self, name, value := getattr(self._compiled, name))
        return value
