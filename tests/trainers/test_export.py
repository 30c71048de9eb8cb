"""Each reader here is written from its format's description, and shares no code with the writer."""

import datetime
import decimal
import errno
import json
import re
import struct

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from webtext.cli import main
from webtext.export import folder, formats
from webtext.export.formats import jsonl, llmc, packed


@pytest.fixture(autouse=True)
def small_files(monkeypatch):
    for module in (llmc, packed):
        monkeypatch.setattr(module, "FILE_TOKENS", 300)
    monkeypatch.setattr(packed, "GROUP_TOKENS", 50)


@pytest.fixture
def output(tmp_path):
    return tmp_path / "export"


def export(shards, format, output, *options):
    return main(["export", str(shards.folder), "--format", format, "-o", str(output), *options])


def unpack(code, data):
    return [value for (value,) in struct.iter_unpack(f"<{code}", data)]


def contents(path):
    return {str(file.relative_to(path)): file.read_bytes() for file in path.rglob("*") if file.is_file()}


def test_nanogpt(shards, output, capsys):
    assert export(shards, "nanogpt", output) == 0
    assert unpack("H", (output / "train.bin").read_bytes()) == shards.stream("train")
    assert unpack("H", (output / "val.bin").read_bytes()) == shards.stream("validation")
    assert (output / "tokenizer/merges.txt").read_text() == "#\n"
    said = capsys.readouterr().out
    assert f"train: {len(shards.stream()):,} tokens in 54 documents" in said
    assert "set its vocab_size to 65536" in said


def test_llmc(shards, output):
    assert export(shards, "llmc", output) == 0
    for split, name in (("train", "train"), ("validation", "val")):
        files = []
        for path in sorted(output.glob(f"webtext_{name}_??????.bin")):
            files.append(unpack("H", path.read_bytes()[1024:]))
            assert unpack("i", path.read_bytes()[:1024]) == [20240520, 1, len(files[-1])] + [0] * 253
        expected = [token for ids in shards.documents[split] for token in [shards.end_of_text, *ids[:-1]]]
        assert [token for tokens in files for token in tokens] == expected
        assert max(map(len, files)) <= min(300, min(map(len, files)) + 1)


@pytest.mark.parametrize(("vocab_size", "type_code"), [(65536, 8), (65537, 4)])
def test_megatron(make_shards, output, vocab_size, type_code):
    shards = make_shards(vocab_size=vocab_size)
    assert export(shards, "megatron", output) == 0
    for split, documents in shards.documents.items():
        index, data = ((output / f"{split}_text_document.{end}").read_bytes() for end in ("idx", "bin"))
        count = len(documents)
        assert struct.unpack_from("<9sQBQQ", index) == (b"MMIDIDX\0\0", 1, type_code, count, count + 1)
        lengths, rest = unpack("i", index[34 : 34 + 4 * count]), unpack("q", index[34 + 4 * count :])
        code = {8: "H", 4: "i"}[type_code]
        spans = zip(lengths, rest[:count], strict=True)
        assert [list(struct.unpack_from(f"<{size}{code}", data, start)) for size, start in spans] == documents
        assert rest[count:] == list(range(count + 1))
        assert len(data) == sum(lengths) * struct.calcsize(code)


@pytest.mark.parametrize(("vocab_size", "context"), [(65536, 1), (65536, 17), (100_000, 64), (65536, 400)])
def test_packed_says_what_it_leaves_out(make_shards, output, capsys, vocab_size, context):
    shards = make_shards(vocab_size=vocab_size)
    assert export(shards, "packed", output, "--context", str(context)) == 0
    for split, said in zip(shards.documents, capsys.readouterr().out.splitlines(), strict=True):
        stream, paths = shards.stream(split), sorted(output.glob(f"{split}-*.parquet"))
        rows = [ids for path in paths for (ids,) in duckdb.read_parquet(str(path)).fetchall()]
        assert rows == [stream[end - context : end] for end in range(context, len(stream) + 1, context)]
        for path in paths:  # DuckDB 1.5 refuses byte-stream-split
            assert set(pq.read_metadata(path).row_group(0).column(0).encodings) == {"PLAIN", "RLE"}
        rest = len(stream) % context
        assert f"left out the last {rest}," in said if rest else "left out" not in said


def test_jsonl(shards, output):
    assert export(shards, "jsonl", output) == 0
    for path in (shards.folder / "text").iterdir():
        with open(output / f"{path.stem}.jsonl", encoding="utf-8") as lines:
            rows = [json.loads(line) for line in lines]
        assert rows == [
            row | {"created": "2017-12-31T23:59:59.000Z"} for row in pq.read_table(path).to_pylist()
        ]


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        (pa.large_string(), "".join(map(chr, range(130))), "".join(map(chr, range(130)))),
        (pa.dictionary(pa.int32(), pa.string()), "é", "é"),
        (pa.uint64(), 2**64 - 1, 2**64 - 1),
        (pa.float16(), 0.5, 0.5),
        (pa.float64(), float("nan"), None),
        (pa.bool_(), True, True),
        (pa.null(), None, None),
        (pa.binary(), b"\xff", "/w=="),
        (pa.decimal128(5, 2), decimal.Decimal("1.50"), "1.50"),
        (pa.date32(), datetime.date(2020, 2, 29), "2020-02-29"),
        (pa.time64("ns"), 1, "00:00:00.000000001"),
        (pa.duration("ns"), 1, 1),
        (pa.timestamp("ms"), 0, "1970-01-01T00:00:00.000"),
        (pa.timestamp("ms", "Asia/Tokyo"), 0, "1970-01-01T00:00:00.000Z"),
        (pa.list_(pa.timestamp("ns", "UTC")), [1, None], ["1970-01-01T00:00:00.000000001Z", None]),
        (pa.list_(pa.int8(), 2), [1, 2], [1, 2]),
        (pa.struct({"a b": pa.large_list(pa.string())}), {"a b": ["c"]}, {"a b": ["c"]}),
        (pa.map_(pa.int8(), pa.date32()), [(1, 0)], [{"key": 1, "value": "1970-01-01"}]),
        (pa.json_(), "[1]", "[1]"),
    ],
)
def test_jsonl_carries_any_column(tmp_path, kind, value, expected):
    pq.write_table(pa.table({"my column": pa.array([value, value, value], kind)}), tmp_path / "text")
    table = pq.read_table(tmp_path / "text").take([0, 1, None] * 100)
    rows = [json.loads(line) for line in b"".join(jsonl.encode(table)).splitlines()]
    assert rows == [{"my column": each} for each in (expected, expected, None)] * 100


@pytest.mark.parametrize("format", formats.FORMATS)
def test_workers_change_no_byte(shards, tmp_path, format):
    for workers in "15":
        assert export(shards, format, tmp_path / workers, "--workers", workers) == 0
    assert contents(tmp_path / "1") == contents(tmp_path / "5")


@pytest.mark.parametrize(
    ("format", "options", "message"),
    [
        ("nanogpt", [], "16-bit ids"),
        ("llmc", [], "16-bit ids"),
        ("packed", ["--context", "5000"], "lower --context"),
        ("packed", ["--context", "10000000000000"], "lower --context"),
        ("packed", ["--context", "0"], "at least 1"),
        ("megatron", ["--split", "anneal"], "no anneal split, only train and validation"),
        ("hub", ["--split", "train"], "every split"),
        ("megatron", ["--context", "8"], "is for --format packed"),
    ],
)
def test_refuses_before_writing(make_shards, output, capsys, format, options, message):
    assert export(make_shards(vocab_size=65537), format, output, *options) == 2
    assert message in capsys.readouterr().err
    assert not output.exists()


def test_another_split_takes_the_place_of_train(make_shards, output, capsys):
    shards = make_shards(train2=(9, 4))
    assert export(shards, "nanogpt", output) == 0
    assert unpack("H", (output / "train.bin").read_bytes()) == shards.stream("train")
    assert "--split train2" in capsys.readouterr().out
    assert export(shards, "nanogpt", output, "--split", "train2") == 0
    assert unpack("H", (output / "train.bin").read_bytes()) == shards.stream("train2")
    assert unpack("H", (output / "val.bin").read_bytes()) == shards.stream("validation")
    for format in ("llmc", "megatron", "packed", "jsonl"):
        options = ["--context", "8"] if format == "packed" else []
        assert export(shards, format, output, "--split", "train2", *options) == 0
        names = {re.sub(r"^webtext_|[-_](\d{5}|text).*", "", path.name) for path in output.glob("[!.]*.*")}
        assert names == {"train2", "val" if format == "llmc" else "validation"}


def test_the_hub_gets_the_published_files_and_no_others(make_shards, output):
    shards = make_shards(anneal=(3,))
    expected = contents(shards.folder)
    (shards.folder / "private").mkdir()
    for name in ("private/report.html", "notes.txt"):
        (shards.folder / name).write_text("not for others")
    assert export(shards, "hub", output) == export(shards, "hub", output) == 0
    assert {name: data for name, data in contents(output).items() if name != folder.RECORD} == expected


def test_says_when_there_is_no_validation_split(make_shards, output, capsys):
    assert export(make_shards(validation=()), "nanogpt", output) == 0
    assert "validation: the build has no such split" in capsys.readouterr().out
    assert not (output / "val.bin").exists()


def test_leaves_nothing_of_an_earlier_export_and_all_of_other_files(make_shards, output, tmp_path):
    assert export(make_shards(), "llmc", output) == 0
    (output / "notes.txt").write_bytes(b"mine")
    (output / folder.STAGING).mkdir()
    (output / folder.STAGING / "left-by-a-killed-run").touch()
    smaller = make_shards(train=(3,))
    assert export(smaller, "llmc", output) == export(smaller, "llmc", tmp_path / "fresh") == 0
    assert contents(output) == contents(tmp_path / "fresh") | {"notes.txt": b"mine"}


@pytest.mark.parametrize("after_an_export", [False, True])
def test_never_overwrites_another_file(shards, output, capsys, after_an_export):
    output.mkdir()
    if after_an_export:
        export(shards, "nanogpt", output)
    (output / "val.bin").write_bytes(b"mine")
    before = contents(output)
    assert export(shards, "nanogpt", output) == 2
    assert "val.bin is not as webtext wrote it" in capsys.readouterr().err
    assert contents(output) == before
    assert export(shards, "jsonl", output) == 0
    assert (output / "val.bin").read_bytes() == b"mine"


@pytest.mark.parametrize("place", ["", "tokens", "text/../text", "tokens/packed", "manifest.json"])
def test_keeps_out_of_the_build(shards, place):
    before = contents(shards.folder)
    assert export(shards, "packed", shards.folder / place) == 2
    assert contents(shards.folder) == before


def test_an_empty_name_is_not_the_working_folder(shards, output, monkeypatch):
    output.mkdir()
    monkeypatch.chdir(output)
    assert export(shards, "nanogpt", "") == 2
    assert not contents(output)


def test_a_record_cannot_name_a_file_outside_its_folder(shards, output, tmp_path):
    output.mkdir()
    (tmp_path / "mine").touch()
    (output / folder.RECORD).write_text('{"version": 1, "files": [{"name": "../mine", "size": 0}]}')
    assert export(shards, "nanogpt", output) == 1
    assert (tmp_path / "mine").exists()


@pytest.mark.parametrize("format", formats.FORMATS)
def test_a_damaged_shard_leaves_the_earlier_export_whole(make_shards, output, capsys, format):
    export(make_shards(seed=1), format, output)
    before, shards = contents(output), make_shards(train=(60, 60))
    for path in shards.folder.glob("*/train-00001-*"):
        path.write_bytes(path.read_bytes()[:-9])
    assert export(shards, format, output) == 1
    assert "train-00001-of-00002.parquet is damaged" in capsys.readouterr().err
    assert contents(output) == before


def test_a_rerun_mends_an_export_that_failed_while_renaming(make_shards, output, tmp_path, monkeypatch):
    export(make_shards(seed=1), "llmc", output)
    shards, move = make_shards(), folder.storage.move

    def fail_at_validation(source, target):
        if target == f"{output}/webtext_val_000000.bin":
            raise OSError(errno.EIO, "Input/output error")
        move(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(folder.storage, "move", fail_at_validation)
        assert export(shards, "llmc", output) == 1
    assert export(shards, "llmc", output) == export(shards, "llmc", tmp_path / "fresh") == 0
    assert contents(output) == contents(tmp_path / "fresh")
