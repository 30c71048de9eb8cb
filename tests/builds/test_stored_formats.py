"""What users have stored opens whole. stored/ has a small build, less card and report, in each format.

Never regenerate one. A new format version adds a folder.
"""

import json
import shutil
from pathlib import Path

import pytest
from support import published

import webtext
from webtext.schemas.manifest import FORMAT_VERSION

pytestmark = pytest.mark.usefixtures("without_charts")

STORED = Path(__file__).with_name("stored")
FATES = {"bread": "kept", "kites": "kept", "gone": "not_found", "private": "robots"}


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path):
    return shutil.copytree(STORED / f"format-{request.param}", tmp_path / "stored")


def links_of(folder):
    """The ledger, less what was taken down."""
    return [row for row in published(folder, "ledger") if row["url"]]


def test_shards_tokenizer_and_ledger_are_read(stored, command, tmp_path):
    assert command("verify", stored)[0] == 0
    texts, tokens = published(stored, "text"), published(stored, "tokens")
    tokenizer = webtext.Tokenizer.load(stored / "tokenizer")
    assert [tokenizer.decode(row["input_ids"][:-1]) for row in tokens] == [row["text"] for row in texts]
    inputs, _ = webtext.Loader(stored, context=16, batch_size=1, shuffle=False)[0]
    assert inputs.tolist() == [tokens[0]["input_ids"][:16]]
    for row in links_of(stored):
        status, story, _ = command("explain", stored, row["url"])
        assert status == 0 and row["id"] in story and row["reason"] in story
    assert command("export", stored, "--format", "jsonl", "-o", tmp_path / "lines")[0] == 0
    [exported] = (tmp_path / "lines").glob("train-*.jsonl")
    assert json.loads(exported.read_text().splitlines()[0])["text"] == texts[0]["text"]


def test_its_crawl_is_built_again_without_the_site(stored, in_process, tmp_path):
    """Loopback is not allowed here, so a link that was fetched again would end as `private_address`."""
    before = links_of(stored)
    (tmp_path / "urls.txt").write_text("\n".join(row["url"] for row in before))
    webtext.build(stored, urls=tmp_path / "urls.txt", settings={"filter.rules": [], "vocab.size": 270})
    after = links_of(stored)
    assert [(row["id"], row["fetched"]) for row in after] == [(row["id"], row["fetched"]) for row in before]
    assert {row["url"].rpartition("/")[2]: row["reason"] for row in after}.items() >= FATES.items()


def test_another_build_reuses_its_crawl(stored, in_process, tmp_path):
    before = links_of(stored)
    (tmp_path / "urls.txt").write_text("\n".join(row["url"] for row in before))
    other = tmp_path / "other"
    webtext.build(
        other, urls=tmp_path / "urls.txt", reuse=stored, until="filter", settings={"filter.rules": []}
    )
    assert {row["id"]: row["fetched"] for row in links_of(other)} == {
        row["id"]: row["fetched"] for row in before
    }


def test_a_document_is_taken_down(stored, command):
    first, *others = published(stored, "tokens")
    assert command("remove", stored, "--url", first["url"])[0] == 0
    assert published(stored, "tokens") == [row for row in others if row["id"] != first["id"]]
    assert command("verify", stored)[0] == 0


def test_a_later_build_is_deduplicated_against_it(stored, in_process, tmp_path):
    old = [row["text"] for row in published(stored, "text")]
    new = "Nothing in the earlier build says anything about how to mend a bicycle in the rain."
    (tmp_path / "in.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in (*old, new)))
    settings = {"filter.rules": [], "dedup.against": [str(stored)]}
    webtext.build(tmp_path / "later", text=tmp_path / "in.jsonl", until="dedup", settings=settings)
    assert [row["text"] for row in published(tmp_path / "later", "text")] == [new]


def test_the_sketches_of_format_3_still_match(in_process, tmp_path):
    """They hold only while words and shingles are hashed as they were."""
    owls = (
        "ABOUT OWLS! An owl hears a mouse under the snow from across a field. Its ears are set at different "
        "heights, and its face gathers the sound as a dish does. Read more."
    )
    (tmp_path / "in.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in (owls, "Other")))
    settings = {"filter.rules": [], "filter.languages": [], "filter.min_words": 0}
    settings["dedup.against"] = [STORED / "format-3"]
    webtext.build(tmp_path / "later", text=tmp_path / "in.jsonl", until="dedup", settings=settings)
    assert sorted(row["reason"] for row in published(tmp_path / "later", "ledger")) == ["kept", "removed"]
