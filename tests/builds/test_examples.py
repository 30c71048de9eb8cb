"""The recipes in examples/, as they stand there, on small inputs and a local stand-in for Common Crawl."""

import gzip
import random
import re
import shlex
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from file_server import serve
from input_files import json_lines, warc_record
from support import prose, published

import webtext

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, content):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(content)


def commands_of(script):
    return [
        shlex.split(line) for line in re.findall(r"^webtext (.*)", script.replace("\\\n", ""), re.MULTILINE)
    ]


def warc(texts):
    """Pages of the hosts 0.example.org to 3.example.org, in turn."""
    records = b""
    for n, text in enumerate(texts):
        answer = f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<p>{text}"
        url = f"https://{n % 4}.example.org/{n}"
        records += gzip.compress(warc_record(answer, "response", WARC_Target_URI=url))
    return records


def test_the_best_fifth_of_common_crawl(command):
    files = {f"crawl-data/CC-MAIN-2024-22/{n}.warc.gz": warc(prose(40, seed=n)) for n in range(3)}
    files["crawl-data/CC-MAIN-2024-22/warc.paths.gz"] = gzip.compress("\n".join(files).encode())
    write("blocked.txt", b"0.0.0.0 3.example.org\n")
    with serve(files) as site:
        script = (EXAMPLES / "best_fifth.sh").read_text()
        [build] = commands_of(re.sub(r"https://[^/]*", site.url, script))
        assert command(*build)[0] == 0
    reasons = Counter(row["reason"] for row in published("best-fifth", "ledger"))
    assert reasons == {"blocked_domain": 10, "select_top": 24, "kept": 6}


def test_a_mix_to_a_budget(command):
    write("crawl/a.warc.gz", warc(prose(200)))
    rng = random.Random(0)
    for number in range(150):
        lines = (f"x{rng.randrange(99)} = f({rng.randrange(10**6)})\n" for _ in range(8))
        write(f"code/{number}.py", "".join(lines).encode())
    Path("papers").mkdir()
    pq.write_table(pa.table({"body": prose(12, seed=1)}), "papers/a.parquet")
    small = "--set", "select.tokens=20000", "--set", "vocab.size=1000"
    assert command("build", "--config", EXAMPLES / "mix.toml", "-o", "mix", *small)[0] == 0
    sources = {row["id"]: row["source"] for row in published("mix", "text")}
    tokens = Counter()
    for row in pq.read_table("mix/tokens/train-00000-of-00001.parquet").to_pylist():
        tokens[sources[row["id"]]] += len(row["input_ids"])
    assert tokens == pytest.approx({"web": 12000, "code": 4000, "papers": 4000}, abs=300)  # a document
    assert len(webtext.Tokenizer.load("mix/tokenizer").encode("1234567")) >= 3


def test_a_classifier_then_another_threshold_then_a_takedown(command):
    texts = prose(150)
    wanted = [text.replace(" the ", " the tidal ").replace(" a ", " a sandy ") for text in texts[:60]]
    write("good/a.jsonl", json_lines({"text": text} for text in wanted[:50]))
    urls = ("https://example.com/", *(f"https://example.org/{number}" for number in range(200)))
    pool = [{"text": text, "url": url} for text, url in zip([*wanted[50:], *texts[60:]], urls, strict=False)]
    write("texts/a.jsonl", json_lines(pool))
    results = [command(*each) for each in commands_of((EXAMPLES / "own_classifier.sh").read_text())]
    assert [status for status, _, _ in results] == [0] * 5
    assert not re.search("score.*done", results[2][2])
    assert sorted(row["text"] for row in published("corpus", "text")) == sorted(wanted[51:])


def build_with(command, example, texts):
    """How often text/ has each text, and one row of each."""
    write("texts/a.jsonl", json_lines({"id": number, "text": text} for number, text in enumerate(texts)))
    options = "--config", EXAMPLES / example, "--set", "shards.validation_fraction=0", "--until", "select"
    assert command("build", "--text", "texts/*.jsonl", *options, "-o", "corpus")[0] == 0
    rows = published("corpus", "text")
    return Counter(row["text"] for row in rows), {row["text"]: row for row in rows}


def test_upsampling_by_quality(command):
    uses, rows = build_with(command, "upsample_by_quality.toml", prose(300))
    topic = Counter(row["topic"] for row in rows.values()).most_common(1)[0][0]
    kept = sorted((row for row in rows.values() if row["topic"] == topic), key=lambda row: -row["quality"])
    counts = [uses[row["text"]] for row in kept]
    assert counts[:8] == [7] * 8 and max(counts) == 7 and counts[-10:] == [1] * 10
    assert 0.35 < len(rows) / 300 < 0.6 and sum(counts[: len(kept) // 2]) > 2 * sum(counts[len(kept) // 2 :])


def test_upsampling_by_duplicates(command):
    sizes = dict(zip(prose(9), [1, 2, 3, 4, 5, 99, 100, 999, 1000], strict=True))
    uses, _ = build_with(command, "upsample_by_duplicates.toml", Counter(sizes).elements())
    assert [uses[text] for text in sizes] == [1, 2, 3, 3, 5, 5, 8, 8, 1]
