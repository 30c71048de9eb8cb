"""How well and how fast PDFs are read.

    apt-get download maint-guide && dpkg -x maint-guide_*.deb guide && cd guide/usr/share/doc/maint-guide
    python benchmarks/pdfs.py --manual maint-guide.en.pdf html --tests DATA/pdfs --speed

A manual is a PDF, and the same text as an HTML file or a folder of them.

Sentences are those of the HTML's paragraphs that have eight words or more. One is intact if the PDF's text,
after the default filters, has its words in a row within one line. Case and punctuation are ignored, but a
hyphen within a word is not. Print words its links differently ("see Section 2.1 [Vectors], page 7"), so
the share is also given without the sentences that hold one.

A running head is the top or bottom row of a page, as pdfium gives it, if it is more than one word or number,
and three or more pages have it but for its numbers. It is left if our text has it more often than the bodies
of the pages do. One without a page number counts only where it is a whole line.

The tests are olmOCR-bench's. An `absent` test counts only if half of the page's letters are kept.
"""

import argparse
import json
import re
import tempfile
import unicodedata
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pypdfium2
import regex
from measure import cpu_seconds, peer_python, print_row, run_json
from selectolax.lexbor import LexborHTMLParser

import webtext
from webtext.pipeline.stages.extract.pdf.document import read_pdf
from webtext.pipeline.stages.extract.unreadable import Unreadable

LITEPARSE = "2.21.1"
MENUS = "nav, footer, .footer, .navheader, .navfooter, .header, .toc, .sphinxsidebar, [role=navigation]"
LINK = "\ufdd0"
PUNCTUATION = str.maketrans("‘’‚“”„–—‑‒−", "'''\"\"\"-----")


def words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+(?:-[^\W_]+)*", unicodedata.normalize("NFKC", text).lower()))


def sentences_of(html: Path) -> dict[str, bool]:
    """Each with whether it holds a link."""
    found = {}
    for path in sorted(html.rglob("*.html")) if html.is_dir() else [html]:
        document = LexborHTMLParser(path.read_bytes(), encoding=True)
        for menu in reversed(document.css(MENUS)):
            menu.decompose()
        for element in reversed(document.css("sup, br, img, a.footnote-reference")):
            element.replace_with("\0")  # a footnote's number differs between the two
        for link in reversed(document.css("a[href]")):
            link.insert_before(LINK)
        for paragraph in document.css("p, dd:not(:has(p, dl, pre))"):
            for sentence in re.split(r"(?<=[.!?:])\s+|\0", paragraph.text()):
                found[words(sentence.replace(LINK, ""))] = LINK in sentence
    return {sentence: has_link for sentence, has_link in found.items() if sentence.count(" ") >= 7}


def count_intact(sentences: dict[str, bool], text: str) -> tuple[int, int, int, int]:
    """The sentences and those that are intact, and then the same without those that hold a link."""
    lines = "\n".join(f" {words(re.sub('[⁰¹²³⁴-⁹]', ' ', line))} " for line in text.split("\n"))
    intact = [has_link for sentence, has_link in sentences.items() if f" {sentence} " in lines]
    return len(sentences), len(intact), list(sentences.values()).count(False), intact.count(False)


def count_heads(pdf: Path, text: str) -> tuple[int, int]:
    """Those that are left, and all."""
    outer, inner = [], Counter[str]()
    for page in pypdfium2.PdfDocument(pdf):
        rows = list(filter(None, map(words, page.get_textpage().get_text_range().splitlines())))
        outer += rows[:1] + rows[1:][-1:]
        inner.update(rows[1:-1])
    forms = Counter(re.sub(r"\d+", "", row) for row in outer)
    heads = Counter(
        row for row in outer if forms[form := re.sub(r"\d+", "", row)] >= 3 and form.strip() and " " in row
    )
    lines = "\n" + "\n".join(map(words, text.split("\n"))) + "\n"
    left = 0
    for head, count in heads.items():  # with its page number, a head is no phrase of the prose
        found = lines.count(head) if re.search(r"\d", head) else lines.count(f"\n{head}\n")
        left += min(max(found - inner[head], 0), count)
    return left, heads.total()


def filtered_texts(pdfs: list[Path]) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        for number, pdf in enumerate(pdfs):
            Path(scratch, f"{number}.pdf").write_bytes(pdf.read_bytes())
        webtext.build(Path(scratch, "out"), text=f"{scratch}/*.pdf", until="filter", workers=1)
        parts = Path(scratch, "out", "text").glob("*.parquet")
        kept = {row["source_id"]: row["text"] for part in parts for row in pq.read_table(part).to_pylist()}
    return [kept.get(f"{number}.pdf", "") for number in range(len(pdfs))]


def text_of(pdf: Path) -> str:
    try:
        return read_pdf(pdf.read_bytes())[0]
    except Unreadable:
        return ""


def report_manuals(manuals: list[list[Path]]) -> None:
    print("| Manual | Sentences | Intact | Without links | Running heads | Left |\n|---|---|---|---|---|---|")
    rows = [
        (pdf.name, *count_intact(sentences_of(html), text), *count_heads(pdf, text_of(pdf)))
        for (pdf, html), text in zip(manuals, filtered_texts([pdf for pdf, _ in manuals]), strict=True)
    ]
    rows.append(("All", *map(sum, list(zip(*rows, strict=True))[1:])))
    for name, sentences, intact, plain, plain_intact, left, heads in rows:
        shares = f"{intact / sentences:.1%} | {plain_intact / plain:.1%}"
        print(f"| {name} | {sentences:,} | {shares} | {heads:,} | {left:,} |")


def normal(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).translate(PUNCTUATION).split())


def passes(test: dict, text: str, pdf: Path) -> bool:
    def places(wanted: str, within: str) -> list[int]:
        case = 0 if test.get("case_sensitive", test["type"] != "absent") else regex.IGNORECASE
        pattern = f"(?:{regex.escape(normal(wanted))}){{e<={test.get('max_diffs', 0)}}}"
        return [found.start() for found in regex.finditer(pattern, within, case)]

    text = normal(text)
    if test["type"] == "order":
        before, after = places(test["before"], text), places(test["after"], text)
        return bool(before and after) and min(before) < max(after)
    is_found = bool(places(test["text"], text[-test.get("last_n", 0) :]))
    if test["type"] == "present":
        return is_found
    drawn = pypdfium2.PdfDocument(pdf)[test["page"] - 1].get_textpage().get_text_range()
    return not is_found and bool(text) and 2 * len(words(text)) >= len(words(drawn))


def report_tests(folder: Path) -> None:
    tests = [json.loads(line) for line in (folder / "tests.jsonl").read_text().splitlines()]
    texts = {name: text_of(folder / name) for name in {test["pdf"] for test in tests}}
    passed = Counter(test["type"] for test in tests if passes(test, texts[test["pdf"]], folder / test["pdf"]))
    kinds = Counter(test["type"] for test in tests)
    parts = ", ".join(f"{kind} {passed[kind]} of {count}" for kind, count in kinds.items())
    print(f"Tests passed: {passed.total()} of {len(tests)} ({parts})")


def report_speed(pdfs: list[Path], python: Path) -> None:
    pages = sum(len(pypdfium2.PdfDocument(pdf)) for pdf in pdfs)
    ours = pages / cpu_seconds(lambda: list(map(text_of, pdfs)), repeats=2)
    peer = Path(__file__).with_name("peers") / "liteparse_pdfs.py"
    for form, seconds in run_json(python, peer, *pdfs).items():
        print_row("Reading PDFs", "pages/s", ours, f"liteparse {LITEPARSE}, as {form}", pages / seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--manual", type=Path, nargs=2, action="append", default=[], metavar=("PDF", "HTML"))
    parser.add_argument("--tests", type=Path, help="a folder of PDFs with their tests.jsonl")
    parser.add_argument("--speed", action="store_true", help="time the manuals, beside liteparse")
    parser.add_argument("--peer", type=Path, help="a Python that has liteparse. By default one is set up")
    arguments = parser.parse_args()
    if arguments.manual:
        report_manuals(arguments.manual)
    if arguments.tests:
        report_tests(arguments.tests)
    if arguments.speed:
        python = arguments.peer or peer_python(f"liteparse=={LITEPARSE}")
        report_speed([pdf for pdf, _ in arguments.manual], python)


if __name__ == "__main__":
    main()
