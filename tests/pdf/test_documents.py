"""What becomes of each kind of PDF and EPUB, from files and archives."""

import gzip
import io
import os
import random
import subprocess
import sys
import zlib
from datetime import UTC, datetime
from zipfile import ZIP_BZIP2, ZIP_STORED, ZipFile

import pytest
from input_files import run_on_files, warc_record
from pdf_files import column, epub, page_of, pdf, show, wrap
from support import prose, published, rows

from webtext.pipeline.io.readers import bodies
from webtext.pipeline.stages.extract import epub as epub_reader
from webtext.pipeline.stages.extract.epub import read_epub
from webtext.pipeline.stages.extract.pdf import document
from webtext.pipeline.stages.extract.pdf.document import read_pdf
from webtext.pipeline.stages.extract.stage import EXTRACT
from webtext.pipeline.stages.extract.unreadable import Unreadable

TEXT, OTHER = (" ".join(text.split()) for text in prose(2))
GOOD = pdf(page_of(TEXT))
SCAN = ["q 600 0 0 800 0 0 cm /Picture Do Q\n"]


def fate(body, read=read_pdf):
    try:
        return read(body)[0]
    except Unreadable as error:
        return error.reason


def recoded(text, change):
    return [bytes(code if code == 32 else change(code) for code in line.encode()) for line in wrap(text, 460)]


def test_each_kind_of_unreadable_pdf_has_its_reason():
    assert fate(pdf(SCAN, SCAN)) == fate(pdf([*SCAN, show("Scanned by a phone", 70, 780)])) == "scanned"
    assert fate(pdf(page_of(TEXT), password=b"secret")) == "encrypted"
    assert fate(pdf(page_of(TEXT), password=b"", permissions=-20)) == "encrypted"
    assert fate(b"%PDF-1.4\nnothing\nstartxref\n0\n%%EOF") == fate(b"<p>Not found") == "malformed"
    assert {fate(GOOD[:size]) for size in range(20, len(GOOD) - 30, 97)} == {"cut_short"}
    assert fate(GOOD + b"9 0 obj\n<</Length 99>>stream\nan update that breaks") == "cut_short"
    assert fate(pdf([])) == ""


def test_what_only_looks_unreadable_is_read():
    assert fate(pdf(SCAN, SCAN, page_of(TEXT))) == TEXT
    assert fate(pdf([*SCAN, "3 Tr\n", *page_of(TEXT)])) == TEXT  # a scan with a layer of text
    assert fate(pdf(page_of(TEXT), password=b"")) == TEXT
    assert fate(GOOD + b"<html>A server's footer</html>" * 99) == fate(GOOD.removesuffix(b"%%EOF\n")) == TEXT
    bitmap_font = [line.replace("fi", "\x1c") for line in wrap(f"The first file. {TEXT}", 460)]
    assert fate(pdf(column(bitmap_font, font="Unmapped"))) == f"The first file. {TEXT}"


@pytest.mark.parametrize(
    ("font", "change"),
    [
        ("Unmapped", lambda code: code - 29),  # the glyphs' numbers in a TrueType font
        ("Unmapped", lambda code: code % 31 + 1),
        ("Prose", lambda code: max(code - 29, 33)),
        ("Prose", lambda code: code + 3),
        ("Prose", lambda code: code + 127),
        ("Prose", lambda code: 33 + " etaoinsrlhdcupmfgybvwx".find(chr(code)) % 24),
        ("Mapped", lambda code: code),
    ],
)
def test_garbage_is_never_kept(font, change):
    mapping = {code: chr(0xE000 + code) for code in range(33, 127)}
    assert fate(pdf(column(recoded(TEXT, change), font=font), mapping=mapping)) == "garbled"
    some = column(recoded(TEXT[:300], change), y=500, font=font)
    assert (
        fate(pdf([*page_of(f"{TEXT} {OTHER}"[:2000]), *some], mapping=mapping))
        == f"{TEXT} {OTHER}"[:2000].strip()
    )


def test_limits(monkeypatch):
    for limit, value in ("MAX_PAGES", 1), ("MAX_PAGE_CHARACTERS", 100), ("MAX_CHARACTERS", len(TEXT) + 100):
        with monkeypatch.context() as patch:
            patch.setattr(document, limit, value)
            assert fate(pdf(page_of(TEXT), page_of(TEXT))) == "page_past_limit"


def test_a_title_and_a_date_count_only_if_the_pages_bear_them_out():
    page = [show("On Tea", 70, 80, size=20), show("Spring 2019", 70, 100), *page_of(TEXT)]
    _, declared = read_pdf(pdf(page, info="/Title(On tea)/CreationDate(D:20190304120000Z)"))
    assert declared == {"title": "On tea", "published": datetime(2019, 3, 4, tzinfo=UTC)}
    for info in (
        "/Title(Microsoft Word - tea3.doc)/CreationDate(D:20240101)",
        "/CreationDate(D:20191399)",
        "/Title<feffd800>",
    ):
        assert read_pdf(pdf(page, info=info)) == (fate(pdf(page)), {"title": None, "published": None})


@pytest.mark.parametrize("seed", range(8))
def test_damage_and_odd_geometry_give_text_or_a_reason(seed):
    draw = random.Random(seed)
    numbers = [0, 0, 1, 1, 1, -1, 0.001, 10, 10, 300, 1e5]
    words = [*TEXT.split()[:30], "-", "•", "1", "....", "´", "\x0c", "a-"]
    for _ in range(20):
        page = [
            show(
                " ".join(draw.choices(words, k=draw.choice([1, 1, 9]))),
                draw.randrange(0, 600, 50),
                draw.randrange(0, 800, 12),
                draw.choice(numbers),
                draw.choice(["Prose", "Code", "Unmapped"]),
                draw.choice(["1 0 0 1", " ".join(map(str, draw.choices(numbers, k=4)))]),
            )
            for _ in range(draw.choice([1, 5, 150]))
        ]
        for body, read in (pdf(page, page[::2]), read_pdf), (epub({"a": TEXT}), read_epub):
            damaged = bytearray(body)
            for _ in range(draw.choice([0, 3])):
                damaged[draw.randrange(len(body))] = draw.randrange(256)
            assert not set(fate(bytes(damaged), read)) & set("\0\ufdd0\ufdd1\ufdd2\ufdd3")


def test_an_epub_is_its_spine_in_order():
    chapters = {
        "nav": "<ol><li>One</li></ol>",
        "two": '<h1>Two</h1><p>It <span epub:type="pagebreak">17</span>ends.</p><ul><li>a<li>b</ul>',
        "one": '<a id="top"/><script src="a.js"/><h1>One</h1><p>It <![CDATA[begins]]> in a café.</p>',
        "unlisted": "<p>Not in the spine.</p>",
    }
    metadata = "<dc:title>A  Tale</dc:title><dc:date>1999-05-06</dc:date>"
    assert read_epub(epub(chapters, ["nav", "one", "two", "one"], metadata)) == (
        "One\n\nIt begins in a café.\n\nTwo\n\nIt ends.\n\n- a\n- b",
        {"title": "A Tale", "published": datetime(1999, 5, 6, tzinfo=UTC)},
    )


def repacked(book, change=bytes, compression=ZIP_STORED):
    with ZipFile(io.BytesIO(book)) as original, ZipFile(out := io.BytesIO(), "w", compression) as copy:
        for name in original.namelist():
            copy.writestr(name, change(original.read(name)))
    return out.getvalue()


def test_an_epub_may_declare_any_charset():
    book = epub({"a": TEXT}, metadata="<dc:title>故事</dc:title>")
    book = repacked(book, lambda xml: b'<?xml version="1.0" encoding="GBK"?>' + xml.decode().encode("gbk"))
    assert read_epub(book) == (TEXT, {"title": "故事", "published": None})


def test_each_kind_of_unreadable_epub_has_its_reason(monkeypatch):
    locked = '<encryption><CipherReference URI="{}"/></encryption>'.format
    assert fate(epub({"a": TEXT}, encryption=locked("book/text/a%20.xhtml")), read_epub) == "encrypted"
    assert fate(epub({"a": TEXT}, encryption=locked("book/font.otf")), read_epub) == TEXT
    assert fate(epub({"a": TEXT})[:-200], read_epub) == "cut_short"
    assert fate(epub({"a": TEXT, "lost": None}), read_epub) == "malformed"
    assert fate(repacked(epub({"a": TEXT}), compression=ZIP_BZIP2), read_epub) == "malformed"
    monkeypatch.setattr(epub_reader, "MAX_UNPACKED_BYTES", len(TEXT))
    assert fate(epub({"a": TEXT}), read_epub) == "page_past_limit"


def fates(state, key):
    found = rows(state, "extract") + rows(state, "extract", "ledger")
    return {row[key].rpartition("/")[2]: row.get("reason") or row["text"] for row in found}


def test_files(tmp_path, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_DOCUMENT_BYTES", 50_000)
    files = {"a.pdf": GOOD, "b.epub": epub({"a": OTHER}), "c.PDF": GOOD[:999], "d.pdf": GOOD + bytes(50_000)}
    found = fates(run_on_files(EXTRACT, tmp_path, text=files), "source_id")
    assert found == {"a.pdf": TEXT, "b.epub": OTHER, "c.PDF": "cut_short", "d.pdf": "page_past_limit"}


def test_pdfs_in_an_archive_get_every_check(tmp_path, monkeypatch):
    def response(name, body, kind="application/pdf", header="Server: a", **fields):
        block = f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\n{header}\r\n\r\n".encode() + body
        return warc_record(block, "response", WARC_Target_URI=f"http://a.example/{name}", **fields)

    monkeypatch.setattr(bodies, "MAX_DOCUMENT_BYTES", 50_000)
    records = [
        response("plain", GOOD),
        response("download", GOOD, "application/octet-stream"),
        response("mislabelled", GOOD, "text/html"),
        response("packed", gzip.compress(GOOD), header="Content-Encoding: gzip"),
        response("marked", GOOD[:2000], WARC_Truncated="length"),
        response("unmarked", GOOD[:2000]),
        response("header", GOOD, header="X-Robots-Tag: noai"),
        response("xmp", pdf(page_of(TEXT), xmp="<tdm:reservation>1</tdm:reservation>")),
        response("large", GOOD + bytes(50_000)),
        response("bomb", gzip.compress(GOOD + bytes(50_000)), header="Content-Encoding: gzip"),
        response("login", b"<p>Sign in"),
        response("scan", pdf(SCAN)),
    ]
    archive = {"a.warc": b"".join(records)}
    assert fates(run_on_files(EXTRACT, tmp_path, warc=archive), "url") == {
        **dict.fromkeys(["plain", "download", "mislabelled", "packed"], TEXT),
        **dict.fromkeys(["marked", "unmarked"], "cut_short"),
        **dict.fromkeys(["header", "xmp"], "opt_out"),
        **dict.fromkeys(["large", "bomb"], "too_large"),
        "login": "not_text",
        "scan": "scanned",
    }
    without = fates(run_on_files(EXTRACT, tmp_path, {"extract": {"pdf": False}}, warc=archive), "url")
    assert set(without.values()) == {"not_text", "opt_out", "too_large"}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's memory")
def test_a_pdf_that_unpacks_to_gigabytes_costs_one_row(tmp_path):
    """The limit is lowered, so that the test is quick."""
    (tmp_path / "sitecustomize.py").write_text(
        "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "from webtext.pipeline.stages.extract.pdf import memory; memory.MAX_MEMORY_BYTES = 100 << 20"
    )
    bomb = pdf(zlib.compress(b"0 0 1 1 re f\n" * 2_000_000), filters="/Filter/FlateDecode")
    records = (
        warc_record(
            body, "resource", WARC_Target_URI=f"http://a.example/{name}", Content_Type="application/pdf"
        )
        for name, body in zip("abc", [GOOD, bomb, pdf(page_of(OTHER))], strict=True)
    )
    (tmp_path / "a.warc").write_bytes(b"".join(records))
    command = [
        sys.executable,
        "-m",
        "webtext",
        "build",
        "--warc",
        "a.warc",
        "-o",
        "out",
        "--until",
        "extract",
    ]
    path = os.pathsep.join([str(tmp_path), *sys.path])
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, check=True)
    reasons = {row["url"][-1]: row["reason"] for row in published(tmp_path / "out", "ledger")}
    assert reasons == {"a": "kept", "b": "parser_crash", "c": "kept"}
