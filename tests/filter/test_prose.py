"""Texts that Gopher's rules drop as published: the good ones pass by default, and the junk still goes."""

import random
import re

import numpy as np
import pyarrow as pa
import pytest

from webtext.pipeline.stages.filter.quality import measures
from webtext.pipeline.stages.filter.quality.prose import prose_of
from webtext.schemas.settings.filter import FilterSettings, GopherQualitySettings

PUBLISHED = FilterSettings(spare_structure=False, gopher_quality=GopherQualitySettings(max_words=100_000))
GOODS = ["boots", "tents", "kettles", "lamps", "maps", "ropes", "socks", "stoves", "knives", "flasks"]
TOWNS = ["Leeds", "York", "Hull", "Bath", "Derby", "Exeter", "Luton", "Dover", "Ely"]


def reason(text, settings):
    return measures.measure(pa.array([text]), np.array(["en"]), settings).verdicts(settings)[0][0]


def under_each(prose, template):
    sentences = filter(None, prose.split("\n"))
    return "\n\n".join(template.format(sentence, number) for number, sentence in enumerate(sentences))


def numbered(template, count=40):
    return "".join(
        template.format(n=n, goods=GOODS[n % 10], town=TOWNS[n % 9]) for n in range(10, 10 + count)
    )


def book(prose):
    words, draw = prose.lower().replace(".", "").split(), random.Random(0)
    return "\n\n".join(" ".join(draw.choices(words, k=30)) + "." for _ in range(4000))


GOOD = {
    "reference": lambda prose: under_each(
        prose,
        "Gate.step{1}(speed, wait=True)\n\n{0}\n\nParameters:"
        "\n\nspeed - how fast the gate moves, may not be null"
        "\n\nReturns:\n\nthe height of the gate when it has come to rest\n\nSince:\n\n3.0",
    ),
    "labels": lambda prose: under_each(prose, "Interviewer\n\n{0}"),
    "fields": lambda prose: under_each(
        prose, "Gate{1}\n\n{0}\n\nRequired: No\n\nType: String\n\nUpdate requires: No pause"
    ),
    "dividers": lambda prose: under_each(prose, "{0}\n\n."),
    "a growing example": lambda prose: under_each(prose, "{0}\n\n" + numbered("add_item({n});\n", 45)),
    "code": lambda prose: under_each(prose, "{0}\n\n>>> x = add({1}, 2)\n>>> x * 3\n[1, 2, 3]\n# 4 5 6"),
    "a session with times": lambda prose: under_each(
        prose, "{0}\n\nR> z{1} <- read\nR> z{1}\n\n" + numbered("{n} 7:10:{n} AM 61{n}.5 6119.5\n", 9)
    ),
    "table": lambda prose: f"{prose}\n\nYear | Catch | Boats\n" + numbered("19{n} | {n}.5 | 7\n"),
    "formulas": lambda prose: under_each(prose, "{0} So $a + b = {1}$.\n\n$$x ^ 2 + y ^ 2 = z _ {1} - 1$$"),
    "sums": lambda prose: under_each(prose, "{0} That is 80 × {1} = 400."),
    "bullets": lambda prose: under_each(prose, "- {0}"),
    "one long bullet": lambda prose: "- " + prose.replace("\n", " ") + " And so on",
    "restated": lambda prose: prose.split("\n")[0] + "\n\n" + prose,
    "book": book,
}
JUNK = {
    "keywords": numbered("cheap {goods} buy cheap {goods} online best price ", 60),
    "keywords with bars": numbered("cheap {goods} in {town} | buy cheap {goods} online | ", 60),
    "towns": numbered("We have the best {goods} in {town} and you can order them today.\n\n"),
    "log": numbered("2024-03-01 10:{n}:07 INFO db_pool.connect(): the server has closed connection {n}\n"),
    "access log": numbered('10.0.0.{n} - - [01/Mar/2024:10:{n}:07 +0000] "GET /a_b/{n} HTTP/1.1" 200 5{n}\n'),
    "stack traces": numbered("java.io.IOException: closed\n\tat org.app.Pool.get(Pool.java:{n})\n"),
    "PHP's warnings": numbered(
        "Warning: load_{goods}() is deprecated in /www/site/cache.php on line {n}\n\n"
    ),
    "specifications": numbered("Fine {goods}\n\nLength:\n\n{n} feet\n\nWeight:\n\nTop speed:\n\n"),
    "links": numbered("- Read more about this at https://www.shop.org/all_{goods}?id={n}\n"),
    "marked links": numbered('[All {goods}](/all_{goods}) <a href="/{goods}">See {goods}</a>\n'),
    "log as JSON": numbered(
        '{{"level": "info", "user_id": {n}, "at": "2024-03-01T10:{n}:07Z", "msg": "pool is closed"}}\n'
    ),
    "spam": "Click here to win the big prize that you have waited for!\n" * 30,
    "spam as code": "buy_now(cheap_pills);\n" * 60,
    "indented spam": numbered("    buy cheap pills online {n}\n"),
    "shop": numbered("Fine {goods} from {town}\n\n${n}.99\n\nAdd to cart\n\n"),
    "numbers": numbered("No {n} {n}.5 7{n} 0\n"),
}


@pytest.mark.parametrize("kind", GOOD)
def test_good_text_passes_by_default_but_not_as_published(prose, kind):
    text = GOOD[kind](prose["en"])
    assert reason(text, PUBLISHED).startswith("gopher")
    assert reason(text, FilterSettings()) is None


@pytest.mark.parametrize("kind", JUNK)
@pytest.mark.parametrize("has_introduction", [False, True])
def test_junk_goes_even_under_some_prose(prose, kind, has_introduction):
    text = f"{prose['en']}\n\n" * has_introduction + JUNK[kind]
    assert reason(text, FilterSettings()).startswith("gopher")


def test_a_text_that_is_all_there_twice_goes(prose):
    assert reason(f"{prose['en']}\n\n{prose['en']}", FilterSettings()) == "gopher_repeated_ngrams"


def test_prices_are_no_formulas():
    text = "It was sold for $5 in the spring and for $6 in the autumn, or $x^2$ in all."
    assert prose_of(pa.array([text]))[0][0].as_py().split() == re.sub(r"\$\S+", "", text).split()


def test_a_text_is_rewritten_alike_in_any_company():
    pieces = [
        "\n",
        "\n\n",
        " | ",
        "f(x);",
        "it was a fine day.",
        "  ",
        "$a$",
        "Note:",
        "12",
        "\f",
        "$5",
        "字",
    ]
    draw = random.Random(0)
    texts = pa.array(["".join(draw.choices(pieces, k=draw.randrange(30))) for _ in range(60)])
    together = prose_of(texts)
    for row in range(len(texts)):
        alone = prose_of(texts[row : row + 1])
        assert [column[0] for column in alone] == [column[row] for column in together]
