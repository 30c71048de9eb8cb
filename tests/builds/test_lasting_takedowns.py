"""What was taken down stays out: as a copy, in the next month's build, and after a kill."""

import json
import random
import re
import shutil

import pyarrow as pa
import pytest
from support import everything_in, prose, published

import webtext
from webtext.pipeline.common.ids import in_source, make_id
from webtext.pipeline.corpus import answers, takedowns
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.remove import published as amending
from webtext.pipeline.corpus.remove import remove
from webtext.pipeline.corpus.verify import problems
from webtext.schemas.manifest import Takedowns

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_charts")]

GONE, *OTHERS = prose(21)
GONE = f"zzgone wrote to jo@uni.edu about it. {GONE}"
PAGE = {"url": "https://gone.org/a", "text": GONE}
MIRROR = {"url": "https://mirror.net/a", "text": GONE}
NEAR_COPY = {"url": "https://near.net/a", "text": f"From our archive. {GONE.upper()} Share this page.\n"}


@pytest.fixture
def build(tmp_path, in_process):
    def run(name, *rows, others=OTHERS[:10], **options):
        path = tmp_path / f"{name}.jsonl"
        content = "\n".join(map(json.dumps, [*rows, *({"text": text} for text in others)]))
        if not path.exists() or path.read_text() != content:
            path.write_text(content)
        webtext.build(tmp_path / name, text=path, until="dedup", **options)
        assert problems(Dataset.open(tmp_path / name)) == []
        return tmp_path / name

    return run


def urls_in(folder):
    return {row["url"] for row in published(folder, "text")} - {None}


def holds_it(folder):
    return "zzgone" in everything_in(folder).lower()


@pytest.mark.parametrize(("preset", "deleted"), [(None, None), (None, "private/work"), ("as-is", "private")])
def test_copies_and_near_copies_go_and_stay_out(build, preset, deleted):
    out = build("out", PAGE, MIRROR, NEAR_COPY, preset=preset)
    if deleted:
        shutil.rmtree(out / deleted)
    remove(out, urls=[PAGE["url"]])
    assert not holds_it(out) and len(published(out, "text")) == 10
    if deleted:
        shutil.rmtree(out / deleted, ignore_errors=True)
    moved = [
        {"url": f"https://new.net/{n}", "text": text} for n, text in enumerate([GONE + "\n", GONE[:-60]])
    ]
    build("out", *moved, NEAR_COPY | {"id": "again"}, preset=preset)
    assert not holds_it(out) and len(published(out, "text")) == 10
    removed = [row for row in published(out, "ledger") if row["reason"] == "removed"]
    assert [{name for name in row if row[name]} for row in removed] == [
        {"id", "source", "stage", "reason"}
    ] * 3


def test_a_domain_is_banned_and_its_texts_are_not(build, command):
    out = build("out", PAGE, MIRROR)
    [winner] = urls_in(out)
    assert "1 duplicate of them" in command("remove", out, "--domain", winner.split("/")[2])[1]
    assert urls_in(build("out", PAGE, MIRROR)) == {PAGE["url"], MIRROR["url"]} - {winner}


@pytest.mark.parametrize(
    ("group", "label"), [("site", "gone.org"), ("writer", "Zz Writer"), ("language", "en")]
)
def test_no_label_of_a_group_outlasts_the_document_that_it_may_identify(tmp_path, in_process, group, label):
    pages = [PAGE | {"writer": "Zz Writer"}]
    pages += [{"url": f"https://site{n}.net/", "text": text} for n, text in enumerate(OTHERS[:5])]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, pages)))
    settings = {"vocab.size": 300, "select.group": group, "select.top": 0.99, "select.tokens": 10**6}
    out = tmp_path / "out"
    budget = webtext.build(out, text=tmp_path / "in.jsonl", settings=settings).stages[-2]
    assert repr(label) in str(budget.notes) and repr(label) in str(budget.facts)
    remove(out, urls=[PAGE["url"]])
    assert not re.search("gone.org|Zz Writer", everything_in(out))
    budget = next(stage for stage in Dataset.open(out).manifest.stages if stage.name == "budget")
    assert "tokens short" in budget.notes[0]
    assert ("'en'" in str(budget.notes)) == ("'en'" in str(budget.facts)) == (group == "language")


@pytest.mark.parametrize("by", [{"domains": ["gone.org"]}, {"urls": [PAGE["url"]]}])
def test_takedowns_follow_dedup_against(build, by):
    january = build("january", PAGE)
    month = {"others": OTHERS[10:], "settings": {"dedup.against": [january]}}
    february = build("february", PAGE, **month)
    remove(january, **by)
    shutil.rmtree(january / "private")
    assert not holds_it(build("march", PAGE | {"id": "again"}, **month))
    assert not holds_it(build("february", PAGE, **month))
    assert "gone.org" not in everything_in(february, private=False)


@pytest.mark.parametrize("link", ["dedup.against", "reuse"])
def test_an_export_waits_for_the_takedowns_of_the_builds_that_it_drew_on(build, command, tmp_path, link):
    january = build("january", {"url": "https://gone.org/b", "text": OTHERS[10]})
    options = {"reuse": january} if link == "reuse" else {"settings": {link: [january]}}
    february = build("february", PAGE, others=OTHERS[11:], **options)
    export = "export", february, "--format", "hub", "-o", tmp_path / "hub"
    remove(january, domains=["elsewhere.org"])
    assert command(*export)[0] == 0 and holds_it(tmp_path / "hub")
    remove(january, domains=["gone.org"])
    status, _, message = command(*export)
    assert status == 2 and f"1 document that {january}" in message and f"webtext remove {february}" in message
    assert "Removed 1 document" in command("remove", february)[1]
    assert command(*export)[0] == 0 and not holds_it(tmp_path / "hub") and not holds_it(february)


def test_it_says_when_an_earlier_build_still_holds_the_document(build, command):
    january = build("january", MIRROR)
    february = build("february", PAGE, others=OTHERS[10:], settings={"dedup.against": [january]})
    assert f"{january} still holds" in command("remove", february, "--url", PAGE["url"])[1]
    assert "still holds" not in command("remove", february, "--id", published(february, "text")[0]["id"])[1]


def test_every_reader_refuses_a_takedown_that_was_killed(build, command, monkeypatch, tmp_path):
    out = build("out", PAGE)
    with monkeypatch.context() as patch:
        patch.setattr(amending, "amendment", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        assert command("remove", out, "--url", PAGE["url"])[0] == 130
    for name, *more in (["verify"], ["explain", "x"], ["export", "--format", "jsonl", "-o", tmp_path / "x"]):
        status, _, message = command(name, out, *more)
        assert status == 2 and f"webtext remove {out}" in message
    with pytest.raises(webtext.UsageError, match="takedown"):
        build("later", PAGE, settings={"dedup.against": [out]})
    assert command("remove", out)[0] == command("verify", out)[0] == 0
    assert not holds_it(out)


@pytest.mark.parametrize(
    ("domain", "why"), [("org", "public suffix"), ("github.io", "public suffix"), ("big.net", "6 of 11")]
)
def test_a_sweeping_takedown_needs_force(build, command, domain, why):
    pages = [{"url": f"https://big.net/{number}", "text": text} for number, text in enumerate(OTHERS[:6])]
    out = build("out", PAGE, *pages, others=OTHERS[6:10])
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    status, _, message = command("remove", out, "--domain", domain)
    assert status == 2 and why in message and "--force" in message
    status, said, _ = command("remove", out, "--domain", domain, "--dry-run")
    assert status == 0 and "Would remove" in said and why in said
    assert {path: path.read_bytes() for path in out.rglob("*") if path.is_file()} == before
    assert command("remove", out, "--domain", domain, "--force")[0] == 0
    assert said.split()[2] == str(11 - Dataset.open(out).manifest.kept)


def test_exactly_half_of_the_documents_go_without_force(build):
    assert len(remove(build("out", PAGE, others=OTHERS[:1]), domains=["gone.org"]).scope.kept) == 1


def test_an_id_stays_down_when_its_source_is_renamed():
    plain = pa.array([make_id("gone"), make_id("other")])
    old, new = (pa.table({"id": in_source(plain, name), "source": [name] * 2}) for name in ("old", "new"))
    assert takedowns.matching(new, takedowns.of_rows(old[:1])).tolist() == [True, False]


def test_rewrites_answers_and_marks_go_with_their_original(build):
    [original] = (row for row in published(build("out", PAGE), "text") if row["url"])
    rewrite = {"original_id": original["id"], "text": f"zzgone again. {OTHERS[11]}"}
    out = build("out", PAGE, rewrite)
    marks = [
        {"id": original["id"], "url": None, "text": "zzgone", "label": "good"},
        {"id": "an older one", "url": None, "text": GONE, "label": "good"},
        {"id": "another", "url": "https://a.org/", "text": OTHERS[0], "label": "bad"},
    ]
    (out / "private/marks.jsonl").write_text("\n".join(map(json.dumps, marks)))
    key = answers.Key(original["id"], make_id(original["text"]), make_id("request"))
    answers.AnswerStore(str(out)).save(key, answers.Answer(rewrite["text"], "stop", None, 100))
    remove(out, urls=[PAGE["url"]])
    assert not holds_it(out) and json.loads((out / "private/marks.jsonl").read_text()) == marks[-1]
    assert not holds_it(build("out", PAGE, rewrite | {"text": f"zzgone once more. {OTHERS[12]}"}))


def test_the_hashes_that_format_2_stored_still_match():
    rows = pa.table({"id": ["0" * 24] * 2, "text": [GONE, OTHERS[0]]})
    for stored in (GONE, GONE.replace("jo@uni.edu", "email@example.com")):
        assert takedowns.matching(rows, Takedowns(texts=(make_id(stored),))).tolist() == [True, False]


def test_sketches_agree_with_exact_similarity():
    rng = random.Random(0)
    originals = [[f"w{rng.randrange(10**6)}" for _ in range(rng.randrange(20, 400))] for _ in range(400)]
    edited = [[*words[: round(len(words) * rng.uniform(0.2, 1))], "and", "more"] for words in originals]
    listed = takedowns.of_texts(["👍", *map(" ".join, originals)])
    texts = [*map(" ".join, edited), "👍", "👎"]
    *found, same, other = takedowns.matching(pa.table({"id": ["0" * 24] * 402, "text": texts}), listed)
    similarities = []
    for pair in zip(originals, edited, strict=True):
        left, right = ({tuple(words[at : at + 5]) for at in range(len(words) - 4)} for words in pair)
        similarities.append(len(left & right) / len(left | right))
    assert all(hit for hit, similarity in zip(found, similarities, strict=True) if similarity >= 0.72)
    assert not any(hit for hit, similarity in zip(found, similarities, strict=True) if similarity < 0.5)
    assert (same, other) == (True, False)
