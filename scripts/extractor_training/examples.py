"""Turns a page's label into a target and a weight for each of its blocks."""

import zlib
from html import escape
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from publicsuffixlist import PublicSuffixList
from yarl import URL

from extractor_training.alignment import align, tokens
from extractor_training.pages import Page, one_line
from webtext.pipeline.stages.extract.html.block_words import LENGTH
from webtext.pipeline.stages.extract.html.layout import Layout, lay_out
from webtext.pipeline.stages.extract.html.traits import HEADING, HEADLINE, ITEM, PRE, QUOTE
from webtext.pipeline.stages.extract.main_text import extract

_SUFFIXES = PublicSuffixList()
_PLAIN_TAGS = {HEADLINE: "h1", HEADING: "h2", PRE: "pre", ITEM: "li", QUOTE: "blockquote"}
# Most links are to articles, and few labelled pages are forums
_SET_WEIGHTS = {"articles": 6.0, "article": 3.0, "forum": 3.0, "mixed": 0.8, "snippets": 1.0, "manuals": 1.0}
_COMMENTED_SHARE = 0.6  # of bare versions
_BOX_NAMES = ["content", "main", "container", "post"]
_MENU_WEIGHT = 4  # on a bare page: one short link costs its score little, but it opens the text
_SNIPPET_WEIGHT = 0.06  # of a block that a snippet names, where a page's main text weighs about 1


class Example(NamedTuple):
    page: Page
    site: int  # a hash of the registered domain's name, the same for example.com and www.example.co.uk
    layout: Layout
    targets: np.ndarray  # how much of each block is main text
    weights: np.ndarray  # about what a wrong verdict on each block costs the page's score


def make_example(page: Page) -> Example:
    """A page that has only snippets learns from trafilatura's text, corrected by the snippets."""
    layout = lay_out(page.html)
    blocks = _texts(layout)
    truth = tokens(
        page.label["text"] if "text" in page.label else extract(page.html.decode(), engine="trafilatura")
    )
    targets, coverage = align([tokens(block) for block in blocks], truth)
    weights = _weigh(layout, targets) * _SET_WEIGHTS[page.label["set"]]
    weights *= coverage**2  # text that the markup lacks says little about the text that it has
    lines = [one_line(block) for block in blocks]
    for target, kind in enumerate(("without", "with")):
        for snippet in map(one_line, page.label.get(kind, ())):
            matches = [index for index, line in enumerate(lines) if snippet in line]
            if target and len(matches) > 1:
                matches = [max(matches, key=lambda index: targets[index])]
            targets[matches] = target
            weights[matches] += _SNIPPET_WEIGHT / max(len(matches), 1)
    return Example(page, site_of(page.url), layout, targets, weights)


def bare_version(example: Example, random: np.random.Generator) -> Example:
    """Some of a page's text in plain tags, as on a small page written by hand."""
    traits = example.layout.blocks.records["traits"]
    texts, main = _texts(example.layout), np.flatnonzero(example.targets > 0.5)
    before, after = np.flatnonzero(example.targets[: main[0]] == 0), np.flatnonzero(example.targets == 0)
    after = after[after > main[-1]]

    def markup(indices: np.ndarray, wrappers: list[str], share: float) -> str:
        parts = []
        for index in indices:
            tag = next((tag for trait, tag in _PLAIN_TAGS.items() if traits[index] & trait), "p")
            text = escape(texts[index]).replace("\n", "<br>")
            is_link = example.layout.blocks.records["linked"][index] >= len(texts[index])
            parts.append(f"<{tag}>{f'<a href=/>{text}</a>' if is_link else text}</{tag}>")
        wrapper = random.choice(wrappers)
        return f"<{wrapper}>{''.join(parts)}</{wrapper}>" if parts and random.random() < share else ""

    head = markup(before[: random.integers(1, 6)], ["nav", "header"], 0.6)
    shown, rest = np.split(main, [2 ** random.integers(8)])
    body = markup(shown, ["body", "div", "article", "main"], 0.8 if head else 1)
    foot = markup(after[-random.integers(1, 4) :], ["footer", "footer", "aside"], 0.6)
    if random.random() < _COMMENTED_SHARE:
        comments = _as_comments([texts[index] for index in rest[:30]], random)
        if random.random() < 0.5:  # one box may hold both
            body, comments = f"<div class={random.choice(_BOX_NAMES)}>{body}", f"{comments}</div>"
        foot = comments + foot
    title = escape(texts[main[0]][:80]) if random.random() < 0.5 else ""
    layout = lay_out(f"<title>{title}</title>{head}{body}{foot}".encode())
    skipped_before, skipped_after = (len(lay_out(each.encode()).blocks.records) for each in (head, foot))
    targets = np.zeros(len(layout.blocks.records))
    targets[skipped_before : len(targets) - skipped_after] = 1
    weights = _weigh(layout, targets)
    weights[:skipped_before] *= _MENU_WEIGHT
    return example._replace(layout=layout, targets=targets, weights=weights)


def _as_comments(texts: list[str], random: np.random.Generator) -> str:
    """Few labelled posts are shorter than their comments, which then look like a forum's replies."""
    section, outer, item = (
        random.choice(each) for each in (["div", "section"], ["ol", "div"], ["li", "div"])
    )
    items = "".join(f"<{item} class=comment><p>{escape(text)}</p></{item}>" for text in texts)
    heading = random.choice(["", f"<h3>{len(texts)} comments</h3>"])
    name = f"{random.choice(['id', 'class'])}=comments"
    return f"<{section} {name}>{heading}<{outer}>{items}</{outer}></{section}>"


def _weigh(layout: Layout, targets: np.ndarray) -> np.ndarray:
    lengths = layout.words.counts[LENGTH] + 15
    return np.minimum(lengths / ((lengths * targets).sum() + 500), 0.25)


def _texts(layout: Layout) -> list[str]:
    text, offsets, _ = layout.blocks
    return [text[start:end].tobytes().decode() for start, end in pairwise(offsets)]


def site_of(url: str) -> int:
    host = URL(url).host or url
    return zlib.crc32((_SUFFIXES.privatesuffix(host) or host).partition(".")[0].encode())
