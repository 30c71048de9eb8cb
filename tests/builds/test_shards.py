import json
import random

import duckdb
import pyarrow as pa
import pytest
from support import prose, published, write_jsonl

import webtext
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.verify import problems
from webtext.pipeline.engine import parts
from webtext.pipeline.stages.shards import layout, parquet, stage
from webtext.pipeline.stages.shards.splicing import Splicer

pytestmark = pytest.mark.usefixtures("in_process")


def build(output, text, **settings):
    return webtext.build(output, text=text, settings={"vocab.size": 300, "shards": settings})


def test_shards_are_even_and_do_not_depend_on_partitions_or_input_order(tmp_path, monkeypatch):
    corpus = write_jsonl(tmp_path / "corpus.jsonl", prose(200))
    manifest = build(tmp_path / "one", corpus, tokens=10_000, validation_fraction=0.1)
    rows = published(tmp_path / "one", "tokens")
    sizes = [file.tokens for file in manifest.files_in("tokens", "train")]
    assert len(sizes) == -(-sum(sizes) // 10_000) > 5
    assert max(sizes) - min(sizes) <= 2 * max(len(row["input_ids"]) for row in rows)

    corpus.write_text("".join(reversed(corpus.read_text().splitlines(keepends=True))))
    for module in (parts, stage):
        monkeypatch.setattr(module, "piece_bytes", lambda total: 20_000)
    assert build(tmp_path / "many", corpus, tokens=10_000, validation_fraction=0.1).kept == 200
    assert published(tmp_path / "many", "tokens") == rows


def test_the_seed_changes_the_order_and_not_the_split(tmp_path, corpus):
    orders = []
    for seed in (0, 1):
        build(tmp_path / "out", corpus, seed=seed, validation_fraction=0.001)
        orders.append([int(row["source_id"]) for row in published(tmp_path / "out", "text")])
    assert orders[0] != orders[1] and orders[0][-1] == orders[1][-1]
    assert sorted(orders[0]) == sorted(orders[1]) == list(range(60)) != orders[0]


@pytest.mark.parametrize(
    ("documents", "fraction", "expected"),
    [(1, 0.9, [1]), (2, 0.001, [1, 1]), (2, 0.999, [1, 1]), (5, 0, [5])],
)
def test_each_split_gets_one_of_two_documents(tmp_path, documents, fraction, expected):
    corpus = write_jsonl(tmp_path / "corpus.jsonl", prose(documents))
    manifest = build(tmp_path / "out", corpus, validation_fraction=fraction)
    assert [file.rows for file in manifest.files_in("tokens")] == expected
    assert manifest.files_in("tokens", "train")


@pytest.mark.parametrize("seed", range(20))
def test_row_groups_keep_every_row_and_stay_within_both_limits(seed):
    rng = random.Random(seed)
    lengths = [
        [rng.choice([1, 1, 1, 3_000_000, 9_000_000]) for _ in range(rng.randint(1, 9))] for _ in range(5)
    ]
    groups = layout.row_groups((pa.table({layout.TOKENS: part}) for part in lengths), 4)
    groups = [group[layout.TOKENS].to_pylist() for group in groups]
    assert [length for group in groups for length in group] == [length for part in lengths for length in part]
    assert all(len(group) == 1 or (1 < len(group) <= 4 and sum(group) <= 8_000_000) for group in groups)


def test_copied_row_groups_give_the_rows_of_encoded_ones(tmp_path, monkeypatch, in_process):
    corpus = write_jsonl(tmp_path / "in.jsonl", prose(400))
    settings = {"vocab.size": 300, "shards.tokens": 60_000, "shards.validation_fraction": 0.1}
    webtext.build(tmp_path / "encoded", text=corpus, settings=settings)
    copied, copy = [], Splicer.copy
    monkeypatch.setattr(Splicer, "copy", lambda *arguments: copied.append(copy(*arguments)))
    monkeypatch.setattr(parquet, "ROWS_PER_GROUP", 6)
    monkeypatch.setattr(stage, "piece_bytes", lambda total: 60_000)
    webtext.build(
        tmp_path / "copied", text=corpus, settings=settings, reuse=tmp_path / "encoded", redo="shards"
    )
    assert len(copied) > 80 and problems(Dataset.open(tmp_path / "copied")) == []
    for folder in ("text", "tokens", "ledger"):
        assert published(tmp_path / "copied", folder) == published(tmp_path / "encoded", folder)
    count = f"SELECT count(*), sum(len(input_ids)) FROM '{tmp_path}/copied/tokens/*.parquet'"
    assert duckdb.sql(count).fetchall() == [(400, Dataset.open(tmp_path / "copied").manifest.tokens())]


def test_a_list_of_nothing_but_nulls_is_published(tmp_path, in_process, without_charts):
    records = ({"text": text, "tags": [None], "meta": {"tags": [None]}} for text in prose(12))
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    webtext.build(tmp_path / "out", text=tmp_path / "in.jsonl", until="filter")
    rows = published(tmp_path / "out", "text")
    assert [(row["tags"], row["meta"]) for row in rows] == [([None], {"tags": [None]})] * 12
