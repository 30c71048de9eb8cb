"""Pages of software manuals, labelled by the markup that their generators give to text and to menus."""

from itertools import islice
from pathlib import Path

import numpy as np
from selectolax.lexbor import LexborHTMLParser
from w3lib.encoding import html_to_unicode

from extractor_training.pages import Page
from webtext.pipeline.stages.extract.html.layout import lay_out

_PAGES = 20  # of each manual
_MAX_BYTES = 400_000
_MIN_PROSE = 600  # bytes in long blocks. A page with less is an index or a list of members
_BODIES = ("article[role=main]", "div.body", "[role=main]", "main", "#docs-body", "div.contents", "body")
_MENUS = """nav, [role=navigation], [role=search], .navigation, .navheader, .navfooter, .nav-panel, .related,
    div.header:has(> p), footer, .footer, #footer, noscript, ul.menu, table.menu,
    .toc, .toctree-wrapper, div.contents.topic, .section-toc, .mini-toc, .list-of-tables,
    .inherited-list, .inheritance, .dynheader, .dyncontent, p.definition, p.reference"""


def read_manuals(folder: Path) -> list[Page]:
    """Some pages of each manual. A manual is a folder within `folder`, and counts as one site."""
    pages = []
    for manual in sorted(path for path in folder.iterdir() if path.is_dir()):
        paths = sorted(path for path in manual.rglob("*.html") if path.is_file() and not path.is_symlink())
        order = np.random.default_rng(0).permutation(len(paths))
        labelled = (
            _labelled(paths[index], f"https://{manual.name.replace('.', '-')}.example/") for index in order
        )
        pages += islice(filter(None, labelled), _PAGES)
    return pages


def _labelled(path: Path, site: str) -> Page | None:
    if path.stat().st_size > _MAX_BYTES:
        return None
    _, html = html_to_unicode(None, path.read_bytes())
    document = LexborHTMLParser(html)
    body = next(filter(None, map(document.css_first, _BODIES)))
    for menu in reversed(body.css(_MENUS)):
        menu.decompose()
    blocks = lay_out((body.html or "").encode()).blocks
    unlinked = np.diff(blocks.offsets) - blocks.records["linked"]
    if unlinked[(unlinked > 80) & (blocks.records["code"] < unlinked / 2)].sum() < _MIN_PROSE:
        return None
    text = "\n".join(map(blocks.text_of, range(len(blocks.records))))
    return Page(site + path.name, html.encode(), {"set": "manuals", "text": text})
