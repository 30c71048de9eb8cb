"""Keeps strangers' text from acting on the user's terminal."""


def printable(text: str) -> str:
    r"""`text` on one line, with control characters written out.

    >>> print(printable("red\x1b[31m\n"))
    red\x1b[31m\n
    """
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
