import random

import numpy as np

from webtext.pipeline.stages.extract.html.features import describe
from webtext.pipeline.stages.extract.html.layout import lay_out
from webtext.pipeline.stages.extract.html.model import load_model

TAGS = ["div", "p", "table", "tr", "td", "ul", "li", "span", "a", "pre", "h2", "b", "nav"]
PIECES = [
    *(f"<{tag}>" for tag in TAGS),
    *(f"</{tag}>" for tag in TAGS),
    "<br>",
    "<hr>",
    *["Some words. "] * 6,
]


def test_no_feature_reads_memory_that_was_never_written(monkeypatch):
    draw, vocabulary, empty = random.Random(0), load_model().vocabulary, np.empty
    pages = [f"<p>Start</p>{''.join(draw.choices(PIECES, k=80))}".encode() for _ in range(300)]
    pages.append(b"<div>One <b>two<br><br>three</b> four</div>")  # the <b> holds no whole block
    expected = [describe(lay_out(page), vocabulary) for page in pages]

    def dirty(*arguments):
        array = empty(*arguments)
        array.reshape(-1).view(np.uint8)[:] = 0x41
        return array

    monkeypatch.setattr(np, "empty", dirty)
    for page, features in zip(pages, expected, strict=True):
        assert np.array_equal(describe(lay_out(page), vocabulary), features), page
