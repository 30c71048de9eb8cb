import re

import duckdb
import tokenizers
from support import published


def fates(folder):
    return {re.sub(r"http://[^/]*", "", row["url"]): row for row in published(folder, "ledger")}


def test_each_link_meets_its_fate_once(demo):
    ledger = fates(demo[0])
    assert len(ledger) == len(published(demo[0], "ledger"))
    expected = {
        "/blog/overlooked": "low_karma",
        "/cat.jpg": "file_type",
        "/gone": "not_found",
        "/members/notes": "robots",
        "/essays/reserved": "opt_out",
        "/de/am-see": "language",
        "/mirror/execmodel": "near_duplicate",
        "/reference/execmodel": "kept",
    }
    assert {path: ledger[path]["reason"] for path in expected} == expected
    assert ledger["/deals/hoses"]["reason"].startswith("gopher")
    assert ledger["/mirror/execmodel"]["duplicate_of"] == ledger["/reference/execmodel"]["id"]
    assert ledger["/reference/execmodel"]["karma"] == 57
    assert any(row["reason"] == "select_top" and "quality" in row["detail"] for row in ledger.values())


def test_hugging_face_encodes_every_text_to_its_row(demo):
    oracle = tokenizers.Tokenizer.from_file(str(demo[0] / "tokenizer" / "tokenizer.json"))
    texts, tokens = published(demo[0], "text"), published(demo[0], "tokens")
    assert len(texts) > 20
    for text, row in zip(texts, tokens, strict=True):
        assert (text["id"], [*oracle.encode(text["text"]).ids, 2047]) == (row["id"], row["input_ids"])


def test_the_ledger_names_each_kept_row(demo):
    joined = duckdb.sql(f"""
        select count(*) from '{demo[0]}/ledger/*.parquet' as ledger
        join read_parquet('{demo[0]}/tokens/*.parquet', filename = true, file_row_number = true) as tokens
        on ledger.id = tokens.id and ledger.row = tokens.file_row_number
        and ends_with(tokens.filename, ledger.shard)
    """)
    assert joined.fetchall() == [(len(published(demo[0], "tokens")),)]


def test_progress_is_plain_and_the_funnel_closes_the_run(demo):
    _, done = demo
    finished = re.findall(r"^(\w+): done in", done.stderr, re.MULTILINE)
    assert finished == [
        "links",
        "crawl",
        "extract",
        "filter",
        "dedup",
        "score",
        "select",
        "vocab",
        "shards",
        "publish",
    ]
    assert not re.search(r"\x1b|WARNING|Warning|apache_beam", done.stderr)
    assert re.search(r"-1 +robots", done.stdout)
    assert " \n" not in done.stdout
    assert "Output in demo-output" in done.stdout


def test_explain_takes_any_spelling_or_an_id(demo, command):
    copy, original = (fates(demo[0])[path] for path in ("/mirror/execmodel", "/reference/execmodel"))
    respelt = copy["url"].replace("http://", "HTTPS://") + "?utm_medium=x#top"
    status, story, _ = command("explain", demo[0], respelt)
    assert (status, story) == command("explain", demo[0], copy["id"])[:2]
    for fact in ("r/demo", "karma 4", "near_duplicate", original["url"], f"row {original['row']} of tokens/"):
        assert fact in story
    assert command("explain", demo[0], "caf\udce9")[0] == 1
    status, _, error = command("explain", demo[0], "http://me:secret@example.com/absent")
    assert (status, "no row for http://example.com/absent" in error) == (1, True)
