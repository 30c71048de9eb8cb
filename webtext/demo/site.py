"""The demo's pages and posts. Its articles are Python's own language reference, rendered as HTML."""

import textwrap
from html import escape
from pydoc_data.topics import topics
from typing import NamedTuple

ROBOTS = "User-agent: *\nDisallow: /members/\n"

_GERMAN = """Am frühen Morgen fährt das erste Boot über den See, lange bevor die Cafés am Ufer öffnen.
Der Fischer kennt jede Bucht und weiß genau, wo die Netze nach einem Sturm zu finden sind.

Früher lebte das halbe Dorf vom Fang, heute sind es nur noch zwei Familien. Die Kinder ziehen zum
Studium in die Stadt und kommen meist nur im Sommer zurück, wenn die Wiesen gemäht werden.

Trotzdem will niemand die alte Räucherei schließen. Jeden Samstag stehen die Nachbarn davor Schlange,
tauschen Neuigkeiten aus und streiten darüber, ob der Winter in diesem Jahr früher kommen wird."""

_SPAM = "\n\n".join(
    f"Buy the best cheap garden hoses online today and save with the best cheap garden hoses, offer {number}."
    for number in range(30)
)

_LAYOUT = """<!doctype html>
<html><head><meta charset="utf-8"><title>{title}</title>{head}</head><body>
<header><nav><a href="/">Home</a> <a href="/topics">Topics</a> <a href="/login">Log in</a></nav></header>
<main><article><h1>{title}</h1>
{body}
</article></main>
<footer><a href="/terms">Terms</a> <a href="/privacy">Privacy</a> <a href="/feed">Feed</a></footer>
</body></html>"""


class Post(NamedTuple):
    path: str
    karma: int = 10


def pages_and_posts() -> tuple[dict[str, str], list[Post]]:
    """HTML by path, and the posts that link to those paths and to some that don't exist."""
    articles = {name: text for name, text in topics.items() if 1_500 < len(text) < 30_000}
    pages = {f"/reference/{name}": _page(name, text) for name, text in articles.items()}
    original = articles["execmodel"]
    pages |= {
        "/mirror/execmodel": _page("execmodel", f"{original}\n\nThis copy is kept here for our readers."),
        "/de/am-see": _page("Ein Dorf am See", _GERMAN),
        "/deals/hoses": _page("Garden hoses", _SPAM),
        "/members/notes": _page("For members", original),
        "/essays/reserved": _page("Reserved", original, head='<meta name="robots" content="noai">'),
        "/blog/overlooked": _page("Overlooked", original),
    }
    karma = {"/blog/overlooked": 1, "/mirror/execmodel": 4}
    posts = [Post(path, karma.get(path, 10)) for path in pages]
    return pages, [*posts, Post("/reference/execmodel?utm_source=feed", 57), Post("/gone"), Post("/cat.jpg")]


def _page(title: str, text: str, head: str = "") -> str:
    return _LAYOUT.format(title=escape(title), head=head, body="\n".join(map(_block, text.split("\n\n"))))


def _block(text: str) -> str:
    """One paragraph of the reference's plain text, as a heading, code or prose."""
    first, *rest = text.strip("\n").split("\n")
    if len(rest) == 1 and set(rest[0]) <= set("=*-~"):
        return f"<h2>{escape(first)}</h2>"
    if first.startswith("   ") and not text.rstrip().endswith("."):
        return f"<pre>{escape(textwrap.dedent(text))}</pre>"
    return f"<p>{escape(' '.join(text.split()))}</p>"
