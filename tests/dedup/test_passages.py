import random
import re
import unicodedata
from collections import defaultdict

import pytest
from dedup.plain_words import fresh, ngrams, words
from dedup.published import publish
from support import documents, given, make_build, rows, run_stages

from webtext.pipeline.stages.dedup.passages import rounds
from webtext.pipeline.stages.dedup.stage import DEDUP, SIGN


def run(folder, texts, length, parts=1, least=0, **dedup):
    """What is left of each text, or None, where the first text ranks best. Also the ledger's details."""
    table = documents(texts, karma=[*range(len(texts), 0, -1)])
    source = given(
        "filter",
        *(
            table.take(list(range(part, len(texts), parts)))
            for part in reversed(range(min(parts, len(texts))))
        ),
    )
    settings = {"dedup": {"threshold": None, "passage_words": length} | dedup}
    state = run_stages(
        make_build(folder, settings | {"filter": {"rules": [], "min_words": least}}), source, SIGN, DEDUP
    )
    kept = {row["id"]: row for row in rows(state, "dedup")}
    dropped = {row["id"]: row for row in rows(state, "dedup", "ledger")}
    ids = table["id"].to_pylist()
    assert sorted([*kept, *dropped]) == sorted(ids)
    return (
        [kept[id]["text"] if id in kept else None for id in ids],
        [kept[id].get("webtext.detail") if id in kept else dropped[id]["detail"] for id in ids],
    )


def sentence(rng, count):
    return " ".join(fresh(rng, count)) + "."


def shared_passages(texts, length):
    holders = defaultdict(set)
    for row, text in enumerate(texts):
        for passage in ngrams(unicodedata.normalize("NFC", text or ""), length):
            holders[passage].add(row)
    return {passage for passage, own in holders.items() if len(own) > 1}


def brute_force(by_document, length, least):
    """The same rounds on lists of sentences, with tuples of words for passages."""
    for number in range(rounds.ROUNDS):
        seen, after = set(), []
        for sentences in by_document:
            places = [place for place, each in enumerate(sentences) for _ in words(each)]
            passages = ngrams(" ".join(sentences), length)
            covered = {
                at
                for first, each in enumerate(passages)
                if each in seen
                for at in range(first, first + length)
            }
            seen.update(passages)
            counts = [sum(places[at] == place for at in covered) for place in range(len(sentences))]
            goes = [
                2 * count >= min(len(words(each)), length)
                for count, each in zip(counts, sentences, strict=True)
            ]
            if number == rounds.ROUNDS - 1:
                goes = [any(goes[: place + 1]) for place in range(len(goes))]
            left = [each for each, is_cut in zip(sentences, goes, strict=True) if not is_cut]
            after.append([] if covered and len(words(" ".join(left))) < least else left)
        by_document = after
    return [" ".join(sentences) or None for sentences in by_document]


@pytest.mark.parametrize(("seed", "length"), [(0, 5), (1, 8), (2, 13), (3, 16), (4, 50), (5, 50)])
def test_against_brute_force(tmp_path, monkeypatch, seed, length):
    rng = random.Random(seed)
    for module in ("engine.parts", "engine.stage"):
        monkeypatch.setattr(f"webtext.pipeline.{module}.piece_bytes", lambda total: total // 3 + 1)
    monkeypatch.setattr("webtext.pipeline.common.matching.words.BATCH_BYTES", 5000)
    monkeypatch.setattr(rounds, "ROUNDS", 2 + seed % 3)
    common = [" ".join(rng.choices(["aa", "bb", "cc"], k=rng.randint(1, length))) + "." for _ in range(9)]
    by_document = [
        [rng.choice(common) if rng.random() < 0.7 else sentence(rng, 9) for _ in range(rng.randint(1, 25))]
        for _ in range(80)
    ]
    texts = [" ".join(sentences) for sentences in by_document]
    left, details = run(tmp_path, texts, length, parts=1 + seed % 2 * 6, least=12)
    assert left == brute_force(by_document, length, 12)
    assert shared_passages(texts, length) and not shared_passages(left, length)
    for text, kept, detail in zip(texts, left, details, strict=True):
        if kept is None:
            assert re.fullmatch(r"words left: (\d|10|11), below 12 \(dedup.passage_words\)", detail)
        else:
            cut = len(text) - len(kept)
            assert detail == (f"cut {cut:,} of {len(text):,} bytes as repeated passages" if cut else None)


def test_one_word_short_of_a_passage_stays(tmp_path):
    rng = random.Random(0)
    short, long = sentence(rng, 49), sentence(rng, 50)
    texts = [f"{sentence(rng, 60)} {each} {sentence(rng, 5)}" for each in (short, short, long, long)]
    assert run(tmp_path, texts, 50)[0] == [*texts[:3], texts[3].replace(f"{long} ", "")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("My own start. {}\n\nThe end is mine too.", "My own start.\n\nThe end is mine too."),
        ("My own start\r\n{}\r\n  and my own end\r\n", "My own start\r\n  and my own end\r\n"),
        ("{} The rest is all my own.", "The rest is all my own."),
        ("All this is my own work! {}\n}}\n", "All this is my own work!"),
        ("Cafe\u0301 か\u3099 is mine. {} So is this.", "Cafe\u0301 か\u3099 is mine. So is this."),
        ("As Dr. Lee says, {} All the rest is mine.", "All the rest is mine."),
        ("Too little. {}", None),
    ],
)
def test_cuts_fall_on_line_and_sentence_ends(tmp_path, text, expected):
    best = "One two three four five six. Seven eight nine ten. The first has it."
    copy = "ONE two, three four five six! Seven eight nine ten."
    assert run(tmp_path, [best, text.format(copy)], 8, least=5)[0] == [best, expected]


@pytest.mark.parametrize("letters", [(0x4E00, 0x9000), (0x3041, 0x3096), (0xE01, 0xE2E), (0x430, 0x44F)])
def test_other_scripts(tmp_path, letters):
    rng = random.Random(0)

    def line():
        return "，".join("".join(chr(rng.randint(*letters)) for _ in range(4)) for _ in range(20)) + "。"

    copied, own = line(), [line() for _ in range(4)]
    texts = [own[0] + copied + own[1], own[2] + copied + own[3]]
    assert run(tmp_path, texts, 20)[0] == [texts[0], own[2] + own[3]]


def test_a_passage_that_a_cut_makes_goes_too(tmp_path):
    rng = random.Random(0)
    notice, before, after, own = sentence(rng, 20), sentence(rng, 6), sentence(rng, 6), sentence(rng, 30)
    texts = [notice, f"{before} {after}", f"{before} {notice} {after} {own}"]
    assert run(tmp_path, texts, 10)[0] == [*texts[:2], own]


def test_a_passage_that_one_document_repeats_stays(tmp_path):
    chorus = sentence(random.Random(0), 20)
    assert run(tmp_path, [f"{chorus} {chorus}", "Short.", ""], 10)[0] == [f"{chorus} {chorus}", "Short.", ""]


def test_a_removed_duplicate_owns_nothing_and_an_earlier_build_owns_all(tmp_path):
    rng = random.Random(0)
    body, old, extra, own = sentence(rng, 300), sentence(rng, 20), sentence(rng, 20), sentence(rng, 99)
    earlier = publish(tmp_path / "earlier", train=documents([f"{old} {sentence(rng, 99)}"] * 2))
    texts = [body, f"{body} {extra}", f"{extra} {old} {own}"]
    left, _ = run(tmp_path, texts, 10, threshold=0.7, against=[earlier])
    assert left == [body, None, f"{extra} {own}"]
