import io
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from input_files import CODECS, json_lines, run_on_files, use_small_pieces
from support import rows

from webtext.pipeline import storage
from webtext.pipeline.extract.stage import EXTRACT
from webtext.pipeline.readers import lines
from webtext.schemas.errors import InputError

STAGE = "webtext.pipeline.extract.stage"
RECORDS = [
    {"id": n % 7, "url": f"http://a.com/{n % 90}", "text": f"Text {n % 90}: é 日本語\u2028\r\n" * 5}
    for n in range(700)
]  # the last 70 repeat the first


def parquet(table, **options):
    pq.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


def run_text(folder, name, content, **options):
    return run_on_files(EXTRACT, folder, text={name: content}, **options)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return rows(run_text(tmp_path_factory.mktemp("clean"), "a.jsonl", json_lines(RECORDS)), "extract")


def test_every_record_is_a_document_with_an_id_of_its_own(clean):
    assert [(row["source_id"], row["url"], row["text"]) for row in clean] == [
        (str(record["id"]), record["url"], record["text"]) for record in RECORDS
    ]
    assert len({row["id"] for row in clean}) == len(RECORDS)


FORMS = {
    "plain.jsonl": json_lines(RECORDS),
    "windows.json": b"\xef\xbb\xbf" + json_lines(RECORDS).replace(b"\n", b"\r\n\r\n").rstrip(),
    "mac.jsonl": json_lines(RECORDS).replace(b"\n", b"\r"),
    "powershell.jsonl": json_lines(RECORDS).decode().encode("utf-16"),
    "groups.parquet": parquet(pa.Table.from_pylist(RECORDS), row_group_size=50, use_dictionary=False),
    "unnamed": parquet(pa.Table.from_pylist(RECORDS)),
} | {f"b.jsonl.{suffix}": compress(json_lines(RECORDS)) for suffix, compress in CODECS.items()}


@pytest.mark.parametrize("name", FORMS)
def test_no_format_or_split_changes_the_rows(tmp_path, monkeypatch, clean, name):
    use_small_pieces(monkeypatch, STAGE, 30_000)
    assert rows(run_text(tmp_path, name, FORMS[name]), "extract") == clean


def test_a_file_that_cannot_be_split_still_gives_small_parts(tmp_path):
    records = [{"text": f"{n} " * 2000} for n in range(1000)]
    parts = run_text(tmp_path, "a.jsonl.gz", CODECS["gz"](json_lines(records))).current.of("kept")
    assert len(parts) > 2 and max(part.nbytes for part in parts) < 4 << 20


def test_spans_hold_each_line_once(tmp_path):
    generator = random.Random(0)
    for _ in range(150):
        content = bytes(generator.choices(b"abc\n", k=generator.randrange(60)))
        (tmp_path / "a").write_bytes(content)
        spans = lines.split(storage.describe(f"{tmp_path}/a"), generator.randrange(1, 20))
        blocks = [block for span in spans for block, _ in lines.blocks(span, generator.randrange(1, 9))]
        assert [line for block in blocks for line in lines.of_block(block)] == content.splitlines(True)


def test_malformed_records_are_in_the_ledger_by_line(tmp_path, monkeypatch):
    use_small_pieces(monkeypatch, STAGE, 30_000)
    content = json_lines(RECORDS).splitlines(keepends=True)
    faults = {1: b"oops", 350: b"oops", 400: b'{"text": null}', 500: b'{"text": "\xe9"}', 700: b'{"id": 1}'}
    for number, line in faults.items():
        content[number - 1] = line + b"\n"
    state = run_text(tmp_path, "a.jsonl", b"".join(content))
    ledger = rows(state, "extract", "ledger")
    assert [row["detail"].partition(":")[0] for row in ledger] == [f"a.jsonl, line {n}" for n in faults]
    assert len({row["id"] for row in ledger + rows(state, "extract")}) == len(RECORDS)
    assert state.current.notes[0].startswith("a.jsonl: skipped 5 malformed records (line 1: not valid JSON;")


def test_odd_records(tmp_path):
    records = [
        {"text": "half \ud83d whole \U0001f600", "score": float("nan"), "url": "https://me:secret@a.com/@b"},
        {"text": "A", "id": "http://me:secret@a.com/", "url": "me:secret@a.com"},
        *[{"text": " \n", "id": "blank"}] * 2,
    ]
    state = run_text(tmp_path, "a.jsonl", json_lines(records))
    document, named_by_url = rows(state, "extract")
    assert (named_by_url["source_id"], named_by_url["url"]) == ("http://a.com/", "a.com")
    assert (document["text"], document["url"]) == ("half \ufffd whole \U0001f600", "https://a.com/@b")
    first, second = rows(state, "extract", "ledger")
    assert (first["source_id"], first["reason"]) == ("blank", "no_text") and first["id"] != second["id"]


def test_bad_rows_in_parquet(tmp_path):
    table = pa.table({"text": [b"one", None, b"\xff", b"four"]})
    state = run_text(tmp_path, "a.parquet", parquet(table, row_group_size=1))
    assert [row["text"] for row in rows(state, "extract")] == ["one", "four"]
    details = [row["detail"] for row in rows(state, "extract", "ledger")]
    assert details == ["a.parquet, row 2: `text` is null", "a.parquet, row 3: not UTF-8"]


def test_a_plain_file_is_one_document(tmp_path):
    text = "Café\n\nSecond paragraph.\n"
    (document,) = rows(run_text(tmp_path, "a.txt", text.encode()), "extract")
    assert (document["source_id"], document["text"]) == ("a.txt", text)
    windows = text.replace("\n", "\r\n")
    assert rows(run_text(tmp_path, "a.txt", windows.encode("utf-16")), "extract") == [document]
    assert rows(run_text(tmp_path, "a.txt.xz", CODECS["xz"](windows.encode("utf-8-sig"))), "extract") == [
        document
    ]


REFUSED = {
    "field.jsonl": (b'{"content": "a"}\n', "Its fields are `content`: .* extract.text_field"),
    "array.json": (b'[\n {"text": "a"},\n {"text": "b"}\n]', "JSON array"),
    "empty.jsonl": (b"", "empty"),
    "cut.jsonl": (json_lines(RECORDS)[:-20], "truncated"),
    "cut.jsonl.zst": (FORMS["b.jsonl.zst"][:-5], "truncated"),
    "cut.parquet": (FORMS["unnamed"][:-20], "truncated"),
    "columns.parquet": (parquet(pa.table({"body": ["a"]})), "body"),
    "numbers.parquet": (parquet(pa.table({"text": [1]})), "int64"),
    "latin.txt": ("one\ncafé".encode("latin-1"), r"not UTF-8 text \(line 2\)"),
    "unmarked.txt": ("UTF-16 with no mark".encode("utf-16-le"), "not UTF-8"),
    "crawl.warc": (b"WARC/1.0\r\n", "--warc"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_file_and_the_cause(tmp_path, name):
    content, message = REFUSED[name]
    with pytest.raises(InputError, match=f"{name} .*{message}") as refusal:
        run_text(tmp_path, name, content)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.txt.gz"])
def test_the_limit_on_one_document(tmp_path, monkeypatch, name):
    monkeypatch.setattr(lines, "MAX_RECORD_BYTES", 2 << 20)
    with pytest.raises(InputError, match="more than 2 MiB"):
        run_text(tmp_path, name, CODECS["gz"](json_lines([{"text": "a" * (3 << 20)}])))


def test_sampling(tmp_path, clean):
    small, large = (run_text(tmp_path, "a.jsonl", json_lines(RECORDS), sample=share) for share in (0.1, 0.5))
    small_ids, large_ids = ({row["id"] for row in rows(state, "extract")} for state in (small, large))
    assert set() < small_ids < large_ids < {row["id"] for row in clean}
    assert len(large_ids) + large.current.counts["unsampled"] == len(RECORDS)
