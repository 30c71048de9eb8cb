"""Text for the user's terminal."""

import re
import sys


def printable(text: str) -> str:
    r"""`text` on one line, with control characters written out, so that a stranger's can't act.

    >>> print(printable("red\x1b[31m\n"))
    red\x1b[31m\n
    """
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def without_controls(text: str) -> str:
    """A whole text with its lines and tabs, but with any other control character written out."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: printable(match[0]), text)


def tell(message: str) -> None:
    """Prints a remark to standard error, where it stays out of a command's result."""
    print(printable(message), file=sys.stderr)
