"""Phrases that many messages share."""

from collections.abc import Iterable
from itertools import islice


def counted(count: int, plural: str) -> str:
    """A count with its unit.

    >>> counted(1, "rows"), counted(1024, "rows")
    ('1 row', '1,024 rows')
    """
    return f"{count:,} {plural.removesuffix('s') if count == 1 else plural}"


def first_few(items: Iterable[str], most: int, separator: str = ", ") -> str:
    """A list that shows where it was cut short.

    >>> first_few("abc", 3), first_few("abcd", 3)
    ('a, b, c', 'a, b, c, ...')
    """
    shown = list(islice(items, most + 1))
    return separator.join(shown if len(shown) <= most else [*shown[:most], "..."])
