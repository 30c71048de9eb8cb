"""Fills the templates, which escape every value."""

import json
import re
from collections.abc import Mapping
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import urlencode

import jinja2

from webtext.pipeline.corpus.search import excerpt
from webtext.schemas.wording import counted

LONGEST_VALUE = 400


def render(template: str, *, root: str, path: str, query: Mapping[str, str], **values: Any) -> str:
    links = {"link": partial(link, path, query), "link_to": lambda to, *more: link(root + to, *more)}
    return _TEMPLATES.get_template(f"{template}.jinja").render(values | links, root=root, query=query)


def link(path: str, query: Mapping[str, str] = {}, changes: Mapping[str, Any] = {}) -> str:
    """The first page of a view, with some parameters changed. None takes one away.

    >>> link("/", {"q": "a b", "site": "x.org", "page": "2"}, {"site": None, "kind": ""})
    '/?q=a+b&kind='
    """
    merged = {**query, "page": None, "stopped": None, **changes}
    encoded = urlencode({name: value for name, value in merged.items() if value is not None})
    return f"{path}?{encoded}" if encoded else path


def shown(value: Any) -> str:
    """A column's value, for people.

    >>> shown(1234567), shown(0.123456), shown(1e6), shown(["a"])
    ('1,234,567', '0.1235', '1,000,000', '["a"]')
    """
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return text[:LONGEST_VALUE] + " …" * (len(text) > LONGEST_VALUE)


def compact(count: float) -> str:
    """
    >>> compact(9_876), compact(12_345), compact(999_999), compact(2.5e9)
    ('9,876', '12.3K', '1M', '2.5B')
    """
    for unit, size in ("T", 1e12), ("B", 1e9), ("M", 1e6), ("K", 1e3):
        if abs(count) >= max(0.9995 * size, 10_000):
            return f"{count / size:.3g}{unit}"
    return f"{count:,.0f}"


def around(text: str, phrase: str) -> list[str]:
    """The text split at the phrase, whose matches are at the odd indices."""
    return re.split(f"({re.escape(phrase)})", text, flags=re.IGNORECASE) if phrase.strip() else [text]


def percent(part: float, whole: float) -> str:
    return f"{100 * part / whole if whole else 0:.1f}%"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("webtext.browse"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters |= {each.__name__: each for each in (shown, compact, percent, counted, excerpt, around)}
