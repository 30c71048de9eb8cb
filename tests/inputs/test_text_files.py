import csv
import io
import json
import random
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from input_files import CODECS, json_lines, run_on_files, use_small_pieces
from support import rows

from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import documents, lines
from webtext.pipeline.io.readers.text_formats.base import WholeFile
from webtext.pipeline.stages.extract.stage import EXTRACT
from webtext.schemas.errors import InputError

STAGE = "webtext.pipeline.stages.extract.planning"
RECORDS = [
    {"id": n % 7, "url": f"http://a.com/{n % 90}", "text": f"Text {n % 90}: é 日本語\u2028\r\n" * 5}
    for n in range(700)
]  # the last 70 repeat the first


def parquet(table, **options):
    pq.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


def arrow(new_writer, table):
    with new_writer(file := io.BytesIO(), table.schema) as writer:
        writer.write_table(table, 300)
    return file.getvalue()


def tar(content):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        entry = tarfile.TarInfo("a.jsonl")
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    return file.getvalue()


def zipped(name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, json_lines(RECORDS))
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
    "array.json": json.dumps(RECORDS).encode(),
    "indented.json": json.dumps(RECORDS, indent=2, ensure_ascii=False).encode("utf-16"),
    "wrapped.json": json.dumps({"result": {"data": RECORDS}, "tags": [{"a": 1}]}).encode(),
    "wrapped and indented.json": json.dumps({"data": RECORDS}, indent=1).encode(),
    "jq.json": "".join(json.dumps(record, indent=2) for record in RECORDS).encode(),
    "stream.arrow": arrow(pa.ipc.new_stream, pa.Table.from_pylist(RECORDS)),
    "stream.arrow.gz": CODECS["gz"](arrow(pa.ipc.new_stream, pa.Table.from_pylist(RECORDS))),
    "file.feather": arrow(pa.ipc.new_file, pa.Table.from_pylist(RECORDS)),
    "unnamed": parquet(pa.Table.from_pylist(RECORDS)),
} | {f"b.jsonl.{suffix}": compress(json_lines(RECORDS)) for suffix, compress in CODECS.items()}


@pytest.mark.parametrize("name", FORMS)
def test_no_format_or_split_changes_the_rows(tmp_path, monkeypatch, clean, name):
    use_small_pieces(monkeypatch, STAGE, 30_000)
    monkeypatch.setattr(lines, "BLOCK_BYTES", 9001)
    assert rows(run_text(tmp_path, name, FORMS[name]), "extract") == clean


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("breaks", ["", "\n"])
def test_tables_as_the_csv_module_writes_them(tmp_path, delimiter, breaks):
    generator = random.Random(0)
    texts = [
        "x" + "".join(generator.choices(f'ab é,;|"{breaks}', k=generator.randrange(20))) for _ in range(200)
    ]
    writer = csv.writer(file := io.StringIO(), delimiter=delimiter)
    writer.writerows(
        [
            ["My table"],
            ["", "ID", "Text", "zip"],
            *([n, n, text, "007" * (n % 2)] for n, text in enumerate(texts)),
        ]
    )
    found = rows(run_text(tmp_path, "a.csv", file.getvalue().encode("utf-8-sig")), "extract")
    assert [(row["source_id"], row["text"], row["zip"]) for row in found] == [
        (str(n), text, "007" if n % 2 else None) for n, text in enumerate(texts)
    ]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("style", [{}, {"doublequote": False, "escapechar": "\\"}])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_quotes_are_escaped_in_either_way(tmp_path, delimiter, style, quoting):
    generator = random.Random(0)
    texts = ["plain"] * 1500  # so that the start does not tell
    texts += ["x" + "".join(generator.choices('a ,;"\\', k=generator.randrange(12))) for _ in range(200)]
    texts[0] = "two\nlines"
    writer = csv.writer(file := io.StringIO(), delimiter=delimiter, quoting=quoting, **style)
    writer.writerows([["text", "n"], *([text, 1] for text in texts)])
    assert [
        row["text"] for row in rows(run_text(tmp_path, "a.csv", file.getvalue().encode()), "extract")
    ] == texts


@pytest.mark.parametrize(
    ("cell", "text"),
    [(r'"6\", or so"', '6", or so'), (r'"C:\dir is \"it\""', r'C:\dir is "it"'), (r'"C:\dir\"', "C:\\dir\\")],
)
@pytest.mark.parametrize("delimiter", ",\t")
def test_one_cell_with_a_backslash_before_a_quote(tmp_path, cell, text, delimiter):
    content = f'text|n\n{cell}|1\n"next"|2\n'.replace("|", delimiter)
    assert [row["text"] for row in rows(run_text(tmp_path, "a.csv", content.encode()), "extract")] == [
        text,
        "next",
    ]


def test_the_end_marker_separates_the_documents_of_a_text_file(tmp_path):
    content = b"One.\n<|endoftext|>\nTwo.<|endoftext|>"
    content += b"It is spelt `<|endoftext|>` or <|endoftext|> here.<|endoftext|>\n"
    found = [row["text"] for row in rows(run_text(tmp_path, "a.txt", content), "extract")]
    assert found == ["One.", "Two.", "It is spelt `<|endoftext|>` or <|endoftext|> here."]
    assert len(rows(run_text(tmp_path, "a.py", content), "extract")) == 1


@pytest.mark.parametrize(
    ("text", "charset"),
    [
        ("The café is shut", "cp1252"),
        ("It doesn’t open", "latin-1"),
        ("Привет, как дела у вас", "cp1251"),
        ("The café is shut", "mac-roman"),
    ],
)
def test_mojibake_is_mended_and_ids_stay(tmp_path, text, charset):
    broken = text.encode().decode(charset)
    content = json_lines([{"text": "Déjà là"}, {"text": broken}])
    mended = rows(run_text(tmp_path, "a.jsonl", content), "extract")
    as_is = rows(
        run_text(tmp_path, "a.jsonl", content, settings={"extract": {"mend_encoding": False}}), "extract"
    )
    assert [row["text"] for row in mended + as_is] == ["Déjà là", text, "Déjà là", broken]
    assert mended[1]["id"] == as_is[1]["id"]
    assert rows(run_text(tmp_path, "a.txt", broken.encode()), "extract")[0]["text"] == text
    assert rows(run_text(tmp_path, "a.py", broken.encode()), "extract")[0]["text"] == broken


def test_blank_is_what_python_calls_blank(tmp_path):
    texts = [
        "",
        *(chr(code) for code in [*range(0x100), 0x1680, 0x180E, *range(0x2000, 0x2070), 0x3000, 0xFEFF]),
    ]
    kept = rows(run_text(tmp_path, "a.parquet", parquet(pa.table({"text": texts}))), "extract")
    assert [row["text"] for row in kept] == [text for text in texts if text.strip()]


class Sayings(WholeFile):
    endings = ("sayings",)
    check = staticmethod(lambda file, fields: [])

    def batches(self, fields, send):
        records = [{"text": text} for text in lines.read_text(self.file).split("%")]
        yield fields.from_records(records, self.file.path, self.partition), 1.0


def test_a_new_format_is_one_class_and_one_line(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "RECORD_READERS", [*documents.RECORD_READERS, Sayings])
    assert [row["text"] for row in rows(run_text(tmp_path, "a.sayings", b"a%b"), "extract")] == ["a", "b"]


def test_odd_rows_of_tables(tmp_path):
    state = run_text(tmp_path, "a.tsv", b'id\ttext\n1\t"Yes," he said\n2\t"Unclosed\n3\tcaf\xe9\n4\t\n')
    assert [row["text"] for row in rows(state, "extract")] == ['"Yes," he said', '"Unclosed']
    assert sorted(row["reason"] for row in rows(state, "extract", "ledger")) == ["malformed", "no_text"]
    state = run_text(tmp_path, "a.csv", b"id,text\n1,one\n2,two, unquoted\nid,text\n3,three\n")
    assert [row["text"] for row in rows(state, "extract")] == ["one", "three"]
    assert "line 3: misplaced quotes, or more cells" in state.current.notes[0]


def test_a_file_that_cannot_be_split_still_gives_small_parts(tmp_path, monkeypatch):
    monkeypatch.setattr("webtext.pipeline.stages.extract.planning.MAX_PART_BYTES", 2 << 20)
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
    "cut.json": (FORMS["array.json"][:-40], "truncated"),
    "open.json": (FORMS["array.json"][:-1], "truncated"),
    "invalid.json": (b'[{"text": "a"},\n{text: 1}]', "not valid JSON .line 2"),
    "two lists.json": (b'{\n "a": [{"text": "a"}], "b": [{"text": "b"}]\n}', "Its fields are `a`, `b`"),
    "post.json": (
        json_lines([{"body": "Words. " * 99, "comments": [{"text": "a"}]}]),
        "Its fields are `body`",
    ),
    "deep.jsonl": (b'{"text": "a", "b": ' + b"[" * 50_000 + b"]" * 50_000 + b"}\n", "nested too deeply"),
    "numbers.jsonl": (b'{"text": [1, 2]}\n', "neither a string nor a list of paragraphs"),
    "columns.csv": (b"id;body\n1;a\n", "Its fields are `id`, `body`"),
    "cut.csv": (b'id,text\n1,"a b', "never closed"),
    "cut.arrow": (FORMS["stream.arrow"][:-500], "truncated"),
    "data.tar.gz": (CODECS["gz"](tar(json_lines(RECORDS))), "tar archive: unpack"),
    "data.zip": (zipped("a.jsonl"), "zip file: unpack"),
    "data.xlsx": (zipped("xl/workbook.xml"), "Excel"),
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
