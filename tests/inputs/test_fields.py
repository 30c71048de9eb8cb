import csv
import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from input_files import json_lines, run_on_files, use_small_pieces

from webtext.pipeline.common.ids import make_id
from webtext.pipeline.engine import parts
from webtext.pipeline.io.readers.unread_urls import check_source
from webtext.pipeline.stages.extract.stage import EXTRACT
from webtext.schemas import columns, tables
from webtext.schemas.errors import InputError, UsageError
from webtext.schemas.mixed_values import parsed


def parquet(table):
    pq.write_table(table, file := io.BytesIO(), row_group_size=2)
    return file.getvalue()


WRITERS = {"a.jsonl": json_lines, "a.parquet": lambda records: parquet(pa.Table.from_pylist(records))}


def extracted(folder, files, **settings):
    """All kept rows."""
    record = run_on_files(EXTRACT, folder, {"extract": settings}, text=files).current
    return parts.read(record.of("kept"))


def open_columns(table):
    return table.drop_columns(tables.DOCUMENTS.names).to_pydict()


@pytest.mark.parametrize("name", WRITERS)
def test_fields_are_carried_under_their_own_names_unless_those_are_ours(tmp_path, name):
    record = {
        "id": 7,
        "text": "Words.",
        "url": "http://a.com/",
        "title": 1984,
        "license": ["MIT"],
        "stars": 3,
    }
    record |= {"meta": {"tags": ["a"], "score": 0.5}, "source": "x", "input_source": "y", "published": "May"}
    record |= {"reason": "r", "drop": True, "input_ids": [1], "webtext.x": 0}
    table = extracted(tmp_path, {name: WRITERS[name]([record])})
    (row,) = table.to_pylist()
    assert row["id"] == make_id("7", "http://a.com/", "Words.")
    assert [row[name] for name in ("title", "license", "published", "source")] == [
        "1984",
        '["MIT"]',
        None,
        "main",
    ]
    assert {name: value for name, (value,) in open_columns(table).items()} == {
        "stars": 3,
        "meta": {"tags": ["a"], "score": 0.5},
        "input_input_source": "x",
        "input_source": "y",
        "input_published": "May",
        "input_reason": "r",
        "input_drop": True,
        "input_input_ids": [1],
        "input_webtext.x": 0,
    }


@pytest.mark.parametrize("name", WRITERS)
def test_the_settings_reach_into_nested_fields(tmp_path, name):
    record = {"doc": {"body": "Words.", "n": 2}, "meta": {"url": "http://a.com/"}, "a.b": "k", "text": "t"}
    files = {name: WRITERS[name]([record, record | {"doc": {"body": None, "n": 3}}])}
    settings = {"text_field": "doc.body", "url_field": "meta.url", "id_field": "a.b"}
    table = extracted(tmp_path, files, **settings)
    assert table.select(["text", "url", "source_id"]).to_pylist() == [
        {"text": "Words.", "url": "http://a.com/", "source_id": "k"}
    ]
    assert open_columns(table) == {"doc": [{"n": 2}], "meta": [record["meta"]], "input_text": ["t"]}
    assert open_columns(extracted(tmp_path, files, columns=[], **settings)) == {}
    state = run_on_files(
        EXTRACT, tmp_path, {"extract": settings | {"columns": ["doc.n", "typo"]}}, text=files
    )
    assert open_columns(parts.read(state.current.of("kept"))) == {"doc.n": [2]}
    assert "extract.columns: no record has `typo`" in state.current.notes
    with pytest.raises(
        InputError, match=r"Its fields are `doc.body`, `doc.n`, `meta.url`.*extract.text_field"
    ):
        extracted(tmp_path, files, text_field="body")
    with pytest.raises(UsageError, match=r"extract.url_field: no file has `link`"):
        extracted(tmp_path, files, url_field="link")


def test_the_types_of_parquet_stay(tmp_path):
    given = pa.table(
        {
            "small": pa.array([1, None, 3], pa.int8()),
            "day": [date(2020, 1, 2)] * 3,
            "time": pa.array([datetime(2020, 1, 2, tzinfo=UTC)] * 3, pa.timestamp("us", "UTC")),
            "price": [Decimal("1.50")] * 3,
            "pairs": pa.array([[("a", 1)]] * 3, pa.map_(pa.string(), pa.int32())),
            "vector": pa.array([[0.5, 1]] * 3, pa.list_(pa.float32(), 2)),
        }
    )
    kinds = pa.array(["a", "b", "c"]).dictionary_encode()
    content = parquet(given.append_column("sort", kinds).append_column("text", kinds))
    table = extracted(tmp_path, {"a.parquet": content})
    assert table.select(given.column_names).equals(given)
    assert table["sort"].to_pylist() == ["a", "b", "c"]


@pytest.mark.parametrize("piece_bytes", [3000, 1 << 20])
def test_a_field_whose_type_varies_anywhere_is_mixed(tmp_path, monkeypatch, piece_bytes):
    use_small_pieces(monkeypatch, "webtext.pipeline.stages.extract.planning", piece_bytes)
    records = [
        {"text": "a", "year": n, "n": n, "inner": {f"k{n % 2}": n}, "flag": [True], "counts": {f"w{n}": 1}}
        | {"meta": {"a": n}, "big": 1}
        for n in range(300)
    ]
    records[-1] |= {"year": "c. 1850", "n": 0.5, "inner": "none", "flag": [1.5], "big": 2**70, "late": True}
    records[-1] |= {"meta": {"b": ["x"]}, "deep": json.loads("[" * 99 + "]" * 99)}
    table = extracted(tmp_path, {"a.jsonl": json_lines(records)})
    varying = [field.name for field in table.schema if columns.is_mixed(field)]
    assert varying == ["year", "inner", "counts", "big", "deep"]
    for name in varying:
        assert list(map(parsed, table[name].to_pylist())) == [record.get(name) for record in records]
    assert table["year"].to_pylist()[-2:] == ["298", "c. 1850"]
    assert table["flag"].to_pylist()[-2:] == [["true"], ["1.5"]]
    assert table["n"].to_pylist() == [record["n"] for record in records]
    assert table["late"].to_pylist() == [None] * 299 + [True]
    assert table["meta"].to_pylist()[-2:] == [{"a": 298, "b": None}, {"a": None, "b": ["x"]}]


@pytest.mark.parametrize("piece_bytes", [1000, 1 << 20])
def test_the_limit_on_width(tmp_path, monkeypatch, piece_bytes):
    use_small_pieces(monkeypatch, "webtext.pipeline.stages.extract.planning", piece_bytes)
    files = {"a.jsonl": json_lines({"text": "a", f"field {n}": n} for n in range(257))}
    with pytest.raises(InputError, match=r"more than 256 different fields.*extract\.columns"):
        extracted(tmp_path, files)
    assert len(extracted(tmp_path, files, columns=["field 9"])) == 257


def csv_table(records):
    writer = csv.DictWriter(file := io.StringIO(), records[0])
    writer.writeheader()
    writer.writerows(records)
    return file.getvalue().encode()


CHAT = [
    {"role": "user", "content": "Is it far?"},
    {"role": "assistant", "content": None},
    {"role": "assistant", "content": "No."},
]


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("chosen", [["all"], ["n"]])
@pytest.mark.parametrize(
    ("record", "text_field"),
    [
        ({"text": ["Is it far?", "", None, "No.\n"]}, "text"),
        ({"messages": CHAT}, "text"),
        ({"messages": CHAT}, "messages"),
        (
            {"a": {"turns": [{"from": "human", "value": "Is it far?"}, {"from": "gpt", "value": "No."}]}},
            "a.turns",
        ),
        (
            {
                "messages": [
                    {"role": "user", "content": [{"text": "Is it far?"}, {"image": "a.png"}, {"text": "No."}]}
                ]
            },
            "text",
        ),
    ],
)
def test_paragraphs_and_messages_are_joined(tmp_path, name, chosen, record, text_field):
    table = extracted(
        tmp_path, {name: WRITERS[name]([record | {"n": 1}])}, text_field=text_field, columns=chosen
    )
    assert (table["text"].to_pylist(), open_columns(table)) == (["Is it far?\n\nNo."], {"n": [1]})


@pytest.mark.parametrize("name", [*WRITERS, "a.csv"])
@pytest.mark.parametrize("field", ["messages", "text"])
def test_json_text_is_joined_only_in_a_field_that_is_named_for_chats(tmp_path, name, field):
    cells = [json.dumps(CHAT), '["no chat"]', "Plain."]
    files = {name: WRITERS.get(name, csv_table)([{field: cell} for cell in cells])}
    expected = cells if field == "text" else ["Is it far?\n\nNo.", *cells[1:]]
    assert extracted(tmp_path, files, text_field=field)["text"].to_pylist() == expected


@pytest.mark.parametrize("name", [*WRITERS, "a.csv"])
def test_a_dotted_path_reaches_into_json_text(tmp_path, name):
    inner = {"body": "Words.", "page": {"url": "http://a.com/"}, "n": 2}
    files = {name: WRITERS.get(name, csv_table)([{"meta": json.dumps(inner)}])}
    settings = {"text_field": "meta.body", "url_field": "meta.page.url"}
    table = extracted(tmp_path, files, **settings)
    assert table.select(["text", "url"]).to_pylist() == [{"text": "Words.", "url": "http://a.com/"}]
    assert open_columns(table) == {"meta": ['{"page":{"url":"http://a.com/"},"n":2}']}
    assert open_columns(extracted(tmp_path, files, columns=["meta.n"], **settings)) == {"meta.n": [2]}


def test_a_dotted_path_reaches_into_a_map(tmp_path):
    meta = pa.array([[("url", "http://a.com/")]], pa.map_(pa.string(), pa.string()))
    files = {"a.parquet": parquet(pa.table({"text": ["Words."], "meta": meta}))}
    assert extracted(tmp_path, files, url_field="meta.url")["url"].to_pylist() == ["http://a.com/"]


def test_a_json_column_holds_its_strings_as_they_are(tmp_path):
    label = pa.array(['"bad"', "7"], pa.json_())
    files = {"a.parquet": parquet(pa.table({"text": ["a", "b"], "label": label}))}
    files["b.jsonl"] = json_lines([{"text": "c", "label": '"q"'}])
    assert open_columns(extracted(tmp_path, files)) == {"label": ["bad", "7", '"q"']}


@pytest.mark.parametrize(("name", "depth"), [("a.jsonl", 500), ("a.parquet", 80)])
def test_a_deeply_nested_field_is_json_text(tmp_path, name, depth):
    deep = '{"a":' * depth + "1" + "}" * depth
    files = {name: WRITERS[name]([{"text": "a", "deep": json.loads(deep)}])}
    assert open_columns(extracted(tmp_path, files)) == {"deep": [deep]}


def with_blocked_domain(folder, files, **extract):
    settings = {"links": {"block_domains": ["a.com"]}, "extract": extract}
    return run_on_files(EXTRACT, folder, settings, text=files).current


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("chosen", [["all"], []])
@pytest.mark.parametrize("metadata", [{"url": "http://a.com/"}, '{"url": "a.com/page"}'])
def test_urls_in_an_unread_field_stop_a_build_with_domain_lists(tmp_path, name, chosen, metadata):
    files = {name: WRITERS[name]([{"text": "a", "url": None, "metadata": metadata}])}
    files["other.jsonl"] = json_lines([{"text": "b", "url": "http://b.com/", "homepage": "http://c.com/"}])
    with pytest.raises(UsageError, match=r'extract.url_field = "metadata.url"'):
        with_blocked_domain(tmp_path, files, columns=chosen)
    del files["other.jsonl"]
    assert with_blocked_domain(tmp_path, files, url_field="metadata.url").drops == {"blocked_domain": 1}
    assert with_blocked_domain(tmp_path, files, url_field="").drops == {}


def test_a_source_with_no_urls_is_told_from_one_whose_urls_come_late(tmp_path):
    records = [{"text": f"See http://a.com/{n}", "license": "http://a.com/"} for n in range(1500)]
    assert "no URLs" in check_source(with_blocked_domain(tmp_path, {"a.jsonl": json_lines(records)}).counts)
    files = {"a.jsonl": json_lines([*records, {"text": "a", "source": "http://a.com/"}])}
    with pytest.raises(UsageError, match="unread field `source`"):
        check_source(with_blocked_domain(tmp_path, files).counts)
    files["b.jsonl"] = json_lines([{"text": "b", "url": "http://b.com/"}])
    note = check_source(with_blocked_domain(tmp_path, files).counts)
    assert "1,501 records with no URL" in note and "unread field `source`" in note
    del files["a.jsonl"]
    assert check_source(with_blocked_domain(tmp_path, files).counts) is None


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("chosen", [["all"], []])
@pytest.mark.parametrize("url", [None, ""])
def test_one_late_record_with_its_url_in_another_field_stops_the_build(tmp_path, name, chosen, url):
    usual = {"text": "a", "url": "http://b.com/", "metadata": {"url": "http://c.com/"}}
    records = [usual] * (1100 if name == "a.jsonl" else 5)
    assert with_blocked_domain(tmp_path, {name: WRITERS[name](records)}, columns=chosen).drops == {}
    with pytest.raises(UsageError, match=r"unread field `metadata\.url`"):
        with_blocked_domain(tmp_path, {name: WRITERS[name]([*records, usual | {"url": url}])}, columns=chosen)


def test_lists_of_urls_are_refused_with_their_own_cause(tmp_path):
    with pytest.raises(UsageError, match="`url` holds lists of URLs"):
        with_blocked_domain(tmp_path, {"a.jsonl": json_lines([{"text": "a", "url": ["http://a.com/"]}])})


def test_many_small_files_give_what_one_file_of_their_records_gives(tmp_path, monkeypatch):
    monkeypatch.setattr("webtext.pipeline.io.readers.lines.BLOCK_BYTES", 4000)
    values = [1, "a", 0.5, {"b": [1]}, {"c": "d"}, [2]]
    records = [
        {"text": f"Text {n}.", f"f{n % 7}": values[n % 6], f"g{n % 6}": values[n % 6]} for n in range(140)
    ]
    files = {f"{n}.jsonl": json_lines(records[n : n + 2]) for n in range(0, 140, 2)}
    record = run_on_files(EXTRACT, tmp_path, text=files).current
    assert parts.read(record.of("kept")).equals(extracted(tmp_path, {"a.jsonl": json_lines(records)}))
    assert [count for name, count in record.counts.items() if name.startswith("read from")] == [2] * 70
