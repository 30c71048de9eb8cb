import gzip
import io
import random
import subprocess
import sys
from contextlib import ExitStack

import brotli
import pytest
from input_files import CODECS, run_on_files, use_small_pieces, warc_record
from support import make_build, rows, run_stages
from warcio.archiveiterator import ArchiveIterator

from webtext.pipeline.engine.build import Inputs
from webtext.pipeline.engine.task import Task
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import warc
from webtext.pipeline.io.readers.streams import zstd
from webtext.pipeline.stages.extract import main_text, pages
from webtext.pipeline.stages.extract.stage import EXTRACT
from webtext.schemas.errors import InputError

PROSE = "The ferry leaves at dawn, and it reaches the island before the café opens for the day. " * 4
HTML = f"<html><head></head><body><article><p>{PROSE}</p></article></body></html>".encode()


def record(name, block, kind="response", content_type="application/http; msgtype=response"):
    return warc_record(
        block,
        kind,
        WARC_Record_ID=f"<urn:{name}>",
        WARC_Date="2020-01-02T03:04:05Z",
        WARC_Target_URI=f"<http://me:secret@a.com/{name}>",
        Content_Type=content_type,
    )


def response(name, body=HTML, *headers, status=200, content_type="text/html"):
    head = "\r\n".join([f"HTTP/1.1 {status} Status", f"Content-Type: {content_type}", *headers, "\r\n"])
    return record(name, head.encode() + body)


def fates(state):
    """The text of each page by its name, or else the reason why it has none."""
    found = rows(state, "extract") + rows(state, "extract", "ledger")
    assert len({row["id"] for row in found}) == len(found)
    return {
        row["url"].removeprefix("http://a.com/"): row.get("reason") or row["text"].strip() for row in found
    }


def test_each_kind_of_record(tmp_path):
    packed = gzip.compress(HTML)
    chunks = b"5\r\n%s\r\n%x\r\n%s\r\n0\r\n\r\n" % (packed[:5], len(packed) - 5, packed[5:])
    archive = [
        record("info", b"software: x", "warcinfo", "application/warc-fields"),
        record("request", b"GET / HTTP/1.1\r\n\r\n", "request"),
        response("plain"),
        response("chunks", chunks, "Transfer-Encoding: chunked", "content-encoding: gzip"),
        response("joined", HTML, "Transfer-Encoding: chunked"),
        response("brotli", brotli.compress(HTML), "Content-Encoding: br"),
        response("latin", HTML.decode().encode("cp1252"), content_type="text/html; charset=windows-1252"),
        record("resource", HTML, "resource", "text/html"),
        record("wet", PROSE.encode(), "conversion", "text/plain"),
        response("gone", status=404),
        response("picture", content_type="image/png"),
        response("mislabelled", b"\x89PNG" + bytes(99)),
        response("damaged", packed[:40], "Content-Encoding: gzip"),
        record("garbage", b"no response at all"),
        response("bomb", gzip.compress(bytes(40 << 20), 1), "Content-Encoding: gzip"),
        response("header", HTML, "X-Robots-Tag: noindex", "X-Robots-Tag: noai"),
        response("meta", HTML.replace(b"<head>", b'<head><meta name="tdm-reservation" content="1">')),
        response("blank", b""),
    ]
    readable = ["plain", "chunks", "joined", "brotli", "latin", "resource", "wet"]
    assert fates(run_on_files(EXTRACT, tmp_path, warc={"a.warc": b"".join(archive)})) == {
        **dict.fromkeys(readable, PROSE.strip()),
        **dict.fromkeys(["picture", "mislabelled"], "not_text"),
        **dict.fromkeys(["damaged", "garbage"], "bad_response"),
        **dict.fromkeys(["header", "meta"], "opt_out"),
        "gone": "http_error",
        "bomb": "too_large",
        "blank": "no_text",
    }


def marked(field, content):
    return content.replace(b"\r\n", b"\r\n" + field + b"\r\n", 1)


def test_the_liberties_that_other_writers_take(tmp_path):
    identified, cut = b"WARC-Identified-Payload-Type: application/xhtml+xml", b"WARC-Truncated: length"
    longer = HTML.replace(b"</p>", b"</p><p>It comes back " + random.Random(0).randbytes(900).hex().encode())
    latin = HTML.decode().encode("cp1252")
    pages = [
        *(response(name, HTML, f"Content-Encoding: {name}") for name in ("gzip", "deflate", "br", "zstd")),
        marked(identified, response("as-text", latin, content_type="text/plain; charset=cp1252")),
        marked(identified, response("as-xml", content_type="application/xml")),
        response("proxied", status=203),
        record("hints", b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\nHTTP/1.1 200 OK\r\n\r\n" + HTML),
        marked(cut, response("cut", longer[:-500])),
        marked(cut, response("cut-gzip", gzip.compress(longer)[:-300], "Content-Encoding: gzip")),
        marked(
            cut, response("cut-chunk", b"%x\r\n" % len(longer) + longer[:-500], "Transfer-Encoding: chunked")
        ),
        marked(cut, record("cut-wet", PROSE.encode() + b"\nIt comes ba", "conversion", "text/plain")),
    ]
    robots = response("robots.txt", b"User-agent: *", content_type="text/plain")
    found = fates(run_on_files(EXTRACT, tmp_path, warc={"a.warc": b"".join([robots, *pages])}))
    assert found.pop("robots.txt") == "not_text"
    assert found == dict.fromkeys(found, PROSE.strip()) and len(found) == len(pages)


@pytest.mark.parametrize("pack_dictionary", [bytes, zstd.compress])
def test_zstd_with_a_dictionary(tmp_path, pack_dictionary):
    records = text_records()
    dictionary = zstd.train_dict(records, 2000)
    frame = pack_dictionary(dictionary.dict_content)
    content = b"\x5d\x2a\x4d\x18" + len(frame).to_bytes(4, "little") + frame
    content += b"".join(zstd.compress(record, zstd_dict=dictionary) for record in records)
    expected = fates(run_on_files(EXTRACT, tmp_path, warc={"a.warc": b"".join(records)}))
    assert fates(run_on_files(EXTRACT, tmp_path, warc={"a.warc.zst": content})) == expected


def test_a_bad_page_costs_that_page_alone(tmp_path, monkeypatch):
    def extract(body, **options):
        if body == b"raises":
            raise RecursionError(body)
        if body == b"refused":
            raise main_text.PageRefused("too deep")
        return body.decode()

    def with_failed_items(task, *arguments, start=Task.__init__):
        start(task, *arguments)
        task.failed_items = {0: "timeout", 2: "crash"}

    monkeypatch.setattr(pages, "extract", extract)
    monkeypatch.setattr("webtext.pipeline.stages.extract.pages._warm_up", lambda engine: None)
    monkeypatch.setattr(Task, "__init__", with_failed_items)
    expected = {"hangs": "parser_timeout", "raises": "parser_crash", "crashes": "parser_crash"}
    expected |= {"refused": "page_past_limit", "fine": "fine"}
    archive = b"".join(response(name, name.encode()) for name in expected)
    assert fates(run_on_files(EXTRACT, tmp_path, warc={"a.warc": archive})) == expected


# Under each limit, the parser runs short at another point: it raises, or it returns nothing.
SHORT_OF_MEMORY = """
import collections, re, resource, types
from contextlib import nullcontext
from webtext.pipeline.stages.extract import pages
from webtext.schemas.settings import Settings

task = types.SimpleNamespace(failed_items={}, settings=Settings(), guard=lambda *_: nullcontext())
fate = lambda origin, *more: print(more[0][:7])
collector = types.SimpleNamespace(page_numbers=iter(range(99)), add=fate, drop=fate)
pages.add_page(task, collector, {}, b"<p>Section one.")
page = b"<p>Section <b>one</b> of this act <i>applies</i> to every person who is named in it.</p>" * 20_000
for megabytes in range(2, 60, 6):
    used = int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
    resource.setrlimit(resource.RLIMIT_DATA, (used + (megabytes << 20), resource.RLIM_INFINITY))
    try:
        pages.add_page(task, collector, {}, page)
    except MemoryError:
        print("short")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux applies the limit to all memory")
def test_a_shortage_of_memory_is_never_the_fate_of_a_page():
    done = subprocess.run([sys.executable, "-c", SHORT_OF_MEMORY], capture_output=True, text=True)
    assert set(done.stdout.split()) == {"Section", "short"}, done.stderr


def text_records(count=60):
    generator = random.Random(0)
    texts = (generator.randbytes(generator.randrange(1, 4000)).hex().encode() for _ in range(count))
    return [record(str(number), text, "conversion", "text/plain") for number, text in enumerate(texts)]


def members(records):
    return b"".join(map(gzip.compress, records))


@pytest.mark.parametrize("pack", [members, b"".join, lambda records: gzip.compress(b"".join(records))])
def test_no_packing_or_split_changes_the_rows(tmp_path, monkeypatch, pack):
    records = text_records() * 2
    whole = rows(
        run_on_files(EXTRACT, tmp_path, warc={"a.wet.zst": CODECS["zst"](b"".join(records))}), "extract"
    )
    assert len({row["id"] for row in whole}) == 120
    use_small_pieces(monkeypatch, "webtext.pipeline.stages.extract.planning", 40_000)
    assert rows(run_on_files(EXTRACT, tmp_path, warc={"b": pack(records)}), "extract") == whole


@pytest.mark.parametrize("pack", [lambda records: b"".join(gzip.compress(r, 0) for r in records), b"".join])
def test_an_archive_inside_a_record_is_never_taken_for_records(tmp_path, pack):
    inner = text_records(100)
    nested = [response("inner", body, content_type="application/warc") for body in (members(inner), inner[0])]
    content = pack([*inner[:9], *nested, *inner[:9]])
    (tmp_path / "a").write_bytes(content)
    spans = warc.split(storage.describe(f"{tmp_path}/a"), 3000)
    found = [[record.record_id for record, _, _ in warc.records(span, 0)] for span in spans]
    assert sum(map(bool, found)) > 8
    expected = [record.rec_headers["WARC-Record-ID"] for record in ArchiveIterator(io.BytesIO(content))]
    assert [name for names in found for name in names] == expected


@pytest.mark.parametrize("pack", [members, b"".join])
def test_a_cut_anywhere_in_a_record_is_an_error(tmp_path, monkeypatch, pack):
    use_small_pieces(monkeypatch, "webtext.pipeline.stages.extract.planning", 9000)
    records = text_records(8)
    start, content = len(pack(records[:-1])), pack(records)
    for cut in (
        0,
        3,
        start + records[-1].index(b"Length: ") + 8,
        start + 1,
        start + 3,
        start + 30,
        start + 190,
        len(content) - 10,
    ):
        with pytest.raises(InputError, match=r"a\.warc (is truncated|is not a WARC|holds damaged)"):
            run_on_files(EXTRACT, tmp_path, warc={"a.warc": content[:cut]})


def test_html_files(tmp_path):
    unix = HTML.replace(b"<p>", b'\n<meta name="robots" content="noai"><p>')
    (document,) = rows(run_on_files(EXTRACT, tmp_path, html={"a.html": unix}), "extract")
    assert (document["source_id"], document["text"]) == ("a.html", PROSE.strip())
    windows = gzip.compress(b"\xef\xbb\xbf" + unix.replace(b"\n", b"\r\n"))
    assert rows(run_on_files(EXTRACT, tmp_path, html={"a.html.gz": windows}), "extract") == [document]


def test_archives_of_other_programs(tmp_path, shared_data):
    files = storage.match(f"{shared_data}/archives/*")
    state = run_stages(make_build(tmp_path, inputs=Inputs(warc=tuple(files))), EXTRACT)
    with ExitStack() as stack:
        records = (r for file in files for r in ArchiveIterator(stack.enter_context(open(file.path, "rb"))))
        expected = [
            r.rec_headers["WARC-Record-ID"] for r in records if r.rec_type in ("response", "conversion")
        ]
    ledger = rows(state, "extract", "ledger")
    assert sorted(row["source_id"] for row in rows(state, "extract") + ledger) == sorted(expected)
    assert {row["reason"] for row in ledger} <= {"no_text"}
