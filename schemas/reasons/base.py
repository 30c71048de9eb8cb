from enum import StrEnum
from typing import Self


class Reason(StrEnum):
    """A string for the ledger's `reason` column, with a sentence that explains it."""

    meaning: str

    def __new__(cls, code: str, meaning: str) -> Self:
        reason = str.__new__(cls, code)
        reason._value_ = code
        reason.meaning = meaning
        return reason


def meanings(*kinds: type[Reason]) -> dict[str, str]:
    return {reason.value: reason.meaning for kind in kinds for reason in kind}
