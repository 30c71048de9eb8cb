"""Random mixes of a random corpus, against the plain version and against their previews."""

import json
import random
from collections import Counter

import numpy as np
import plain_selection
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import prose, published

import webtext
from webtext.pipeline.common import ids
from webtext.pipeline.corpus.preview import preview
from webtext.pipeline.stages.select import sorting

pytestmark = pytest.mark.slow

FRACTION = 0.15
SITES = {"a.com": "www.a.com", "b.co.uk": "news.b.co.uk:8080", "c.org": "me@C.org", None: None}
EXPRESSIONS = {
    "where": {
        "stars > 1": lambda d: (d["stars"] or 0) > 1,
        "words > 25 or site = 'a.com'": lambda d: d["words"] > 25 or d["site"] == "a.com",
        "duplicates > 0 or text like '%the%'": lambda d: d["duplicates"] > 0 or "the" in d["text"],
    },
    "by": {"merit": lambda d: d["merit"], "stars": lambda d: d["stars"], "-words": lambda d: -d["words"]},
    "group": {
        "genre": lambda d: d["genre"],
        "site": lambda d: d["site"],
        "words // 30": lambda d: d["words"] // 30,
    },
    "copies": {
        "case when rank > 0.9 then 4 when rank > 0.4 then 1 else 0 end": (
            lambda d, rank: 4 if rank > 0.9 else int(rank > 0.4)
        ),
        "2 * rank": lambda d, rank: 2 * rank,
        "stars / 2": lambda d, rank: d["stars"] and d["stars"] / 2,
        "1 + duplicates + (text like 'The%')::int": (
            lambda d, rank: 1 + d["duplicates"] + d["text"].startswith("The")
        ),
    },
}
WEIGHTS = {
    "genre": {"news": 3, "poem": 1},
    "site": {"a.com": 1, "*": 2},
    "words // 30": {"0": 1, "1": 2, "*": 1},
}
NOTHING = dict.fromkeys(["where", "by", "group", "copies", "per_site", "tokens", "weights", "smoothing"])
NOTHING |= {"top": 1, "epochs": 1}


def random_rule(rng):
    rule = NOTHING | {name: rng.choice([None, *choices]) for name, choices in EXPRESSIONS.items()}
    rule |= {"per_site": rng.choice([None, None, 40]), "top": rng.choice([1, 0.7])}
    rule |= {"tokens": rng.choice([None, 12_000, 50_000]), "epochs": rng.choice([1, 3])}
    if "rank" in (rule["copies"] or ""):
        rule["by"] = rule["by"] or "merit"
    if rule["group"] and rule["tokens"]:
        rule |= rng.choice([{"weights": WEIGHTS[rule["group"]]}, {"smoothing": rng.choice([0, 0.5])}, {}])
    return rule


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """A folder with two inputs and a tokenizer, and the records by id."""
    folder, rng, records = tmp_path_factory.mktemp("mixes"), random.Random(0), {}
    words = " ".join(prose(20)).split()
    for source, count in ("a", 220), ("b", 90):
        lines = []
        for number in range(count):
            # Shuffled words, so that no text lies inside others, which would keep it out of validation.
            text = " ".join([rng.choice(["The", "A"]), *rng.sample(words, 100)])
            site, id = rng.choice([*SITES]), f"{source}{number}"
            record = {
                "id": id,
                "text": f"{text[: rng.randint(40, 500)]} {id}",
                "url": site and f"http://{SITES[site]}/{id}",
            }
            record |= {
                "merit": rng.choice([None, *[rng.gauss()] * 9]),
                "stars": rng.choice([None, *range(6)]),
            }
            record["genre"] = rng.choice(["news", "news", "poem", "shop", None])
            duplicates = rng.choice([0, 0, 0, 2])
            lines += [record | {"id": f"{id}-{copy}"} for copy in range(duplicates + 1)]
            records[id] = record | {
                "site": site,
                "duplicates": duplicates,
                "words": len(record["text"].split()),
            }
        (folder / f"{source}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    webtext.Tokenizer.train(prose(50), 400).save(folder / "tokenizer")
    return folder, records


def described(folder, records):
    """The documents that dedup leaves, with the hashes that decide ties, rounding and validation."""
    tokenizer = webtext.Tokenizer.load(folder / "tokenizer")
    for row in published(folder / "out", "ledger"):
        if row["stage"] != "dedup":
            record, id = records[row["source_id"].partition("-")[0]], pa.array([row["id"]])
            yield record | {
                "id": row["id"],
                "source": row["source"],
                "tokens": len(tokenizer.encode(record["text"])) + 1,
                "tie": int(ids.hashes(id, ids.Purpose.SELECTION)[0]),
                "uniform": int(ids.hashes(id, ids.Purpose.SELECTION, 1)[0]) / 2**64,
                "draw": int(ids.hashes(ids.in_source(id, row["source"]), ids.Purpose.VALIDATION)[0]),
            }


def rows_by_split(folder, manifest):
    found = {}
    for path in (folder / file.path for file in manifest.files_in("text")):
        found.setdefault(path.name.partition("-")[0], []).extend(pq.read_table(path).to_pylist())
    return found


@pytest.mark.parametrize("seed", range(6))
def test_a_random_mix_is_that_of_the_plain_version(corpus, monkeypatch, seed):
    (folder, records), rng = corpus, random.Random(seed)
    monkeypatch.setattr(sorting, "RECORDS_HELD", rng.choice([50, 10**6]))
    monkeypatch.setattr("webtext.pipeline.corpus.preview.SLICE_ROWS", 10**6 if seed % 3 == 0 else 37)
    monkeypatch.setattr("webtext.pipeline.engine.parts.piece_bytes", lambda total: 1)
    rules = {name: random_rule(rng) for name in ["train", "anneal", "train2"][: rng.randint(1, 3)]}
    sources = {"a": {"weight": 2}, "b": rng.choice([{"weight": 1}, {"weight": 3, "epochs": 2}])}
    choice = {"select": rules["train"], "splits": {name: rules[name] for name in [*rules][1:]}}
    choice |= {f"sources.{name}.{key}": value for name in sources for key, value in sources[name].items()}
    fixed = {f"sources.{name}.text": [folder / f"{name}.jsonl"] for name in sources}
    fixed |= {"vocab.pretrained": folder / "tokenizer", "shards.validation_fraction": FRACTION}
    fixed |= {"filter.rules": [], "filter.languages": [], "select.max_spam": 1, "select.max_adult": 1}
    fixed |= {"dedup.threshold": 1}
    today = webtext.build(folder / "out", settings=fixed, progress=False, replace=True)
    selection = preview(folder / "out", choice)
    summary = selection.summary()
    manifest = webtext.build(folder / "out", settings=fixed | choice, progress=False, replace=True)

    documents = list(described(folder, records))
    plain = {
        name: rule | {key: choices.get(rule[key]) for key, choices in EXPRESSIONS.items()}
        for name, rule in rules.items()
    }
    expected, reasons = plain_selection.mix(documents, plain, sources, FRACTION)
    found = rows_by_split(folder / "out", manifest)
    assert {name: Counter(row["id"] for row in rows) for name, rows in found.items()} == expected
    for name, rows in found.items():
        numbered = {(row["id"], row.get("copy_number", 0)) for row in rows}
        assert numbered == {(id, copy) for id, count in expected[name].items() for copy in range(count)}
    ledger = {row["id"]: row for row in published(folder / "out", "ledger") if row["stage"] != "dedup"}
    assert len(ledger) == len(documents) == len(records)
    for id, row in ledger.items():
        first = next((name for name in expected if id in expected[name]), None)
        assert (row["reason"], (row["shard"] or "").partition("-")[0]) == (
            ("kept", first) if first else (reasons[id], "")
        )

    assert (summary.today_documents, summary.today_tokens) == (today.kept, today.tokens())
    assert (summary.documents, summary.tokens) == (manifest.kept, manifest.tokens())
    assert summary.dropped == Counter(row["reason"] for row in ledger.values() if row["reason"] != "kept")
    by_source = Counter()
    for count in summary.groups:
        by_source[count.split, count.source] += count.documents
    assert +by_source == Counter((name, ledger[id]["source"]) for name in expected for id in expected[name])
    assert set(selection.changes(10**6).dropped) == {id for id, row in ledger.items() if not row["shard"]}


@pytest.mark.parametrize("seed", range(10))
def test_the_external_sort_is_a_sort(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(sorting, "RECORDS_HELD", held := int(rng.integers(20, 200)))
    records = np.zeros(rng.integers(0, 1000), [("group", np.int32), *sorting.BEST_FIRST])
    scores = rng.choice([np.nan, -np.inf, np.inf, 0.0, -0.0, 5e-324, *rng.normal(size=9)], len(records))
    records["group"], records["sort_key"] = (
        rng.integers(0, 1 + seed, len(records)),
        sorting.sort_key_of(scores),
    )
    records["hash"], records["address"] = rng.integers(0, 2**64, len(records), np.uint64), range(len(records))
    batches = sorting.external_sort(np.array_split(records, 100), sorting.BY_GROUP)
    found = list(sorting.with_positions(batches, "group"))
    expected = sorted(
        records.tolist(),
        key=lambda row: (row[0], np.isnan(scores[row[3]]), np.nan_to_num(-scores[row[3]]), row[2]),
    )
    assert [row for batch, _ in found for row in batch.tolist()] == expected
    sizes = Counter(row[0] for row in expected).values()
    assert [each for _, positions in found for each in positions] == [
        each for size in sizes for each in range(size)
    ]
    assert all(len(batch) <= 2 * held for batch, _ in found)
