"""Charts, as inline SVG with no script."""

import math
from collections.abc import Sequence
from typing import Any

import pygal
from markupsafe import Markup
from pygal.style import Style
from pygal.util import truncate

KEPT_COLOUR, DROPPED_COLOUR, LIMIT_COLOUR, ASKED_COLOUR = "#2f6f9f", "#d9822b", "#222222", "#b8b8b8"
WIDTH = 440
LABEL_CHARACTERS = 22

Bar = tuple[float, float, float]  # a count, and its two edges


def bars(values: dict[str, Any], value_format: str = "{:,.0f}") -> Markup:
    """One bar for each value, the first on top. Labels hold the values, so there is no axis to read."""
    chart = _chart(pygal.HorizontalBar, height=16 + 24 * len(values), truncate_label=-1, show_x_labels=False)
    chart.x_labels = [
        f"{truncate(label, LABEL_CHARACTERS)}: {value_format.format(value)}"
        for label, value in reversed(values.items())
    ]
    chart.add("", list(values.values())[::-1])
    return _svg(chart)


def paired_bars(values: dict[str, tuple[float, float]]) -> Markup:
    """For each label, a grey bar for the percentage that was asked, and a blue one for that delivered."""
    options = {"height": 16 + 34 * len(values), "truncate_label": -1, "show_x_labels": False}
    chart = _chart(pygal.HorizontalBar, (KEPT_COLOUR, ASKED_COLOUR), **options)
    chart.x_labels = [
        f"{truncate(label, LABEL_CHARACTERS)}: {delivered:.1f}% of {asked:.1f}%"
        for label, (asked, delivered) in reversed(values.items())
    ]
    for side in (1, 0):
        chart.add("", [pair[side] for pair in reversed(values.values())])
    return _svg(chart)


def columns(values: dict[str, float]) -> Markup:
    """A bar for each value from left to right, on a linear scale, with a few of the labels."""
    chart = _chart(pygal.Bar, height=190, max_scale=5, min_scale=2, truncate_label=-1, spacing=4)
    chart.x_labels, chart.show_minor_x_labels = list(values), False
    chart.x_labels_major_every = math.ceil(len(values) / 6)
    chart.value_formatter = "{:,.10g}".format
    chart.add("", list(values.values()))
    return _svg(chart)


def histogram(
    bins: Sequence[tuple[float, float, int]],
    *,
    least: float | None = None,
    most: float | None = None,
    logarithmic: bool = False,
) -> Markup:
    """Bins of (low, high, count), with a line at each limit. The bins beyond a limit change colour.

    Counts are always on a logarithmic scale: a limit acts on the tail, which a linear one would hide.
    """
    place = _log if logarithmic else float
    limits = [place(limit) for limit in (least, most) if limit is not None]
    passing: list[Bar] = []
    failing: list[Bar] = []
    for low, high, count in bins:
        fails = (least is not None and high <= least) or (most is not None and low > most)
        (failing if fails else passing).append((count, place(low), place(high)))
    return _draw(passing, failing, limits, logarithmic=logarithmic)


def split_histogram(bins: Sequence[tuple[float, float, float, float]], cuts: Sequence[float]) -> Markup:
    """Bins of (low, high, kept, count). The two colours divide a bar's width as they do its documents."""
    passing: list[Bar] = []
    failing: list[Bar] = []
    for low, high, kept, count in bins:
        middle = low + (high - low) * kept / count
        passing += [(count, low, middle)] if kept else []
        failing += [(count, middle, high)] if kept < count else []
    return _draw(passing, failing, cuts, logarithmic=False)


def _draw(passing: list[Bar], failing: list[Bar], limits: Sequence[float], *, logarithmic: bool) -> Markup:
    floor, top = _log(0), _log(max(count for count, _, _ in passing + failing))
    edges = [*limits, *(edge for _, low, high in passing + failing for edge in (low, high))]
    left, right = min(edges), max(edges)
    if logarithmic:  # out to whole powers, so that there are always two labels
        left, right = max(math.floor(left), floor), math.ceil(right)
    half_line = (right - left) / WIDTH
    chart = _chart(pygal.Histogram, height=190, max_scale=5, min_scale=2, xrange=(left, right + half_line))
    chart.x_value_formatter = "{:,.10g}".format
    chart.y_labels = _powers_of_ten(0, top, offset=-floor)
    if logarithmic:
        chart.x_labels = _powers_of_ten(left, right)
    for series in (passing, failing):
        chart.add("", [(_log(count) - floor, low, high) for count, low, high in series])
    chart.add("", [(top - floor, limit - half_line, limit + half_line) for limit in limits])
    return _svg(chart)


def _log(value: float) -> float:
    return math.log10(max(value, 0.5))


def _powers_of_ten(low: float, high: float, offset: float = 0) -> list[dict[str, Any]]:
    powers = range(math.ceil(low), math.floor(high) + 1)
    return [{"value": power + offset, "label": f"{10**power:,}"} for power in powers]


def _chart(
    kind: Any, colours: Sequence[str] = (KEPT_COLOUR, DROPPED_COLOUR, LIMIT_COLOUR), **options: Any
) -> Any:
    style = Style(
        background="transparent",
        plot_background="transparent",
        foreground="#333",
        guide_stroke_color="#ddd",
        major_guide_stroke_color="#ddd",
        font_family="system-ui, sans-serif",
        label_font_size=12,
        major_label_font_size=12,
        opacity=1,
        colors=colours,
    )
    return kind(width=WIDTH, style=style, js=[], show_legend=False, margin=8, margin_right=24, **options)


def _svg(chart: Any) -> Markup:
    """pygal builds an element tree, so labels are escaped. Its script only serves tooltips."""
    tree = chart.render_tree()
    for parent in list(tree.iter()):
        for script in parent.findall("script"):
            parent.remove(script)
    return Markup(pygal.etree.etree.tostring(tree, encoding="unicode"))
