"""How much of a manual's prose and formulas survives extraction, and then the default filters.

    apt-get download python-sympy-doc && dpkg -x python-sympy-doc_*.deb sympy
    python benchmarks/manuals.py sympy

Prose is the text of paragraphs that lie outside the page's menus, counted in runs of four words. Only pages
with 100 words of it take part. A formula is a picture's TeX, or TeX that the page leaves to MathJax. It
survives if it stands whole between dollar signs.
"""

import argparse
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq
from selectolax.lexbor import LexborHTMLParser

import webtext

LEAST_WORDS = 100
MENUS = """nav, header[role=banner], footer, [role=navigation], [role=search], .footer, #footer, .navheader,
    .navfooter, .sphinxsidebar, .sidebar-drawer, noscript, script, style"""
PARAGRAPHS = "p, div.block, div.para"
PICTURES = "img.math, .math img, img.formulaInl, img.formulaDsp"
TEX = re.compile(r"\\\((.+?)\\\)|\\\[(.+?)\\\]", re.DOTALL)


class Page(NamedTuple):
    html: bytes
    prose: list[tuple[str, ...]]
    formulas: list[str]


def read_page(path: Path) -> Page | None:
    document = LexborHTMLParser(html := path.read_bytes())
    for menu in reversed(document.css(MENUS)):
        menu.decompose()
    formulas = [picture.attributes.get("alt") or "" for picture in document.css(PICTURES)]
    for element in reversed(document.css(f"{PICTURES}, math, sup, sub, pre")):
        element.replace_with("\0")  # no run of words reaches across these
    for element in document.css("br, li, dt, dd, td, th, p, div"):
        element.insert_before(" ")
    texts = []
    for paragraph in reversed(document.css(PARAGRAPHS)):
        texts.append(paragraph.text())
        paragraph.replace_with("\0")
    text = "\0".join(texts)
    formulas += map("".join, TEX.findall(text))
    stretches = TEX.sub("\0", text).split("\0")
    if sum(len(stretch.split()) for stretch in stretches) < LEAST_WORDS:
        return None
    prose = [run for stretch in stretches for run in runs_of_words(stretch)]
    return Page(html, prose, ["".join(formula.split()).strip("$") for formula in formulas])


def runs_of_words(text: str) -> list[tuple[str, ...]]:
    words = re.findall(r"[^\W\d_]+", text.lower())
    return list(zip(words, words[1:], words[2:], words[3:], strict=False))


def filtered_texts(pages: Sequence[Page]) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        for number, page in enumerate(pages):
            Path(scratch, f"{number}.html").write_bytes(page.html)
        webtext.build(Path(scratch, "out"), html=f"{scratch}/*.html", until="filter", workers=1)
        parts = Path(scratch, "out", "text").glob("*.parquet")
        kept = {row["source_id"]: row["text"] for part in parts for row in pq.read_table(part).to_pylist()}
    return [kept.get(f"{number}.html", "") for number in range(len(pages))]


def shares(pages: Sequence[Page], texts: Sequence[str]) -> str:
    prose, formulas = [], []
    for page, text in zip(pages, texts, strict=True):
        runs, solid = set(runs_of_words(text)), "".join(text.split())
        prose += (run in runs for run in page.prose)
        formulas += (f"${formula}$" in solid for formula in page.formulas)
    of_formulas = f" ({sum(formulas) / len(formulas):.1%} of {len(formulas):,} formulas)" if formulas else ""
    return f"{sum(prose) / len(prose):.1%}{of_formulas}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manuals", type=Path, nargs="+", help="folders with HTML files, at any depth")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth file")
    arguments = parser.parse_args()
    print("| Manual | Pages | Extracted | And kept by the filters |\n|---|---|---|---|")
    for manual in arguments.manuals:
        paths = sorted(path for path in manual.rglob("*.html") if path.is_file() and not path.is_symlink())
        pages = list(filter(None, map(read_page, paths[:: arguments.every])))
        extracted = shares(pages, [webtext.extract(page.html) for page in pages])
        kept = shares(pages, filtered_texts(pages))
        print(f"| {manual.name} | {len(pages):,} | {extracted} | {kept} |", flush=True)


if __name__ == "__main__":
    main()
