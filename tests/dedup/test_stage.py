import datetime
import itertools
import random
import unicodedata

import pytest
from dedup.plain_words import fresh, jaccard, shingles
from support import documents, given, make_build, rows, run_stages

from webtext.pipeline.common.matching import minhash
from webtext.pipeline.engine.task import run_task
from webtext.pipeline.stages.dedup import buckets, containment, pieces, short, verdicts, verify
from webtext.pipeline.stages.dedup.stage import DEDUP, SIGN


class Result:
    """A run of the stage, by the documents' places in `texts`. Checks what must hold for every run."""

    def __init__(self, folder, texts, threshold=0.7, parts=1, shuffle=None, check_every=1, **columns):
        table = documents(texts, **columns)
        place = {id: row for row, id in enumerate(table["id"].to_pylist())}
        order = list(range(len(texts)))
        if shuffle is not None:
            random.Random(shuffle).shuffle(order)
        source = given("filter", *(table.take(order[part::parts]) for part in range(min(parts, len(texts)))))
        state = run_stages(make_build(folder, {"dedup": {"threshold": threshold}}), source, SIGN, DEDUP)
        kept, ledger = rows(state, "dedup"), rows(state, "dedup", "ledger")
        self.counts, self.pieces = state.current.counts, len(pieces.pieces(state))
        self.kept = {place[row["id"]] for row in kept}
        self.train_only = {place[row["id"]] for row in kept if row["train_only"]}
        self.keepers = {place[row["id"]]: place[row["duplicate_of"]] for row in ledger}
        self.reasons = {place[row["id"]]: row["reason"] for row in ledger}
        assert sorted(place[row["id"]] for row in kept + ledger) == sorted(order)
        assert all(row["text"] == texts[place[row["id"]]] for row in kept)
        assert set(self.keepers.values()) <= self.kept
        for row in ledger[::check_every]:
            similarity = jaccard(texts[place[row["id"]]], texts[place[row["duplicate_of"]]])
            assert similarity >= threshold and row["detail"] == f"Jaccard {similarity:.4f}"


@pytest.fixture
def dedup(tmp_path):
    folders = (tmp_path / str(number) for number in itertools.count())
    return lambda texts, **options: Result(next(folders), texts, **options)


def chain(length):
    """Each text resembles its neighbours (0.82) and no other (0.67)."""
    words = fresh(random.Random(0), 16 * length + 200)
    return [" ".join(words[16 * link : 16 * link + 164]) for link in range(length)]


def falling(count):
    return list(range(count, 0, -1))


def edited(rng, words, edits):
    words = list(words)
    for place in rng.sample(range(len(words)), edits):
        words[place] = fresh(rng, 1)[0]
    return words


def test_no_documents(dedup):
    assert dedup([]).kept == set()


def test_short_texts_are_compared_whole(dedup):
    result = dedup(["cat", "dog", "Cat!", "cat dog", "👍", "👎", "👍", ""], karma=falling(8))
    assert result.keepers == {2: 0, 6: 4}
    assert set(result.reasons.values()) == {"exact_duplicate"}


@pytest.mark.parametrize("text", ["Tiếng Việt rất đẹp", "한국어로 쓴 글입니다", "がぎぐげご、パピプペポ"])
def test_accents_saved_apart_make_no_difference(dedup, text):
    result = dedup([text, unicodedata.normalize("NFD", text)], karma=falling(2))
    assert result.reasons == {1: "exact_duplicate"}


def test_steps_with_nothing_to_do_have_no_tasks(dedup, monkeypatch):
    steps = []
    monkeypatch.setattr("support.run_task", lambda order, _: steps.append(order.work) or run_task(order, _))
    dedup(["one text", "another text"])
    assert steps[2:] == [
        buckets.count_buckets,
        buckets.add_up_buckets,
        verdicts.drop_duplicates,
        containment.write_layers,
    ]


def test_the_limit_on_rivals_hides_little_and_none_of_it_reaches_validation(dedup):
    rng = random.Random(0)
    family = [fresh(rng, 200)]
    for _ in range(600):
        family.append(edited(rng, rng.choice(family[:40]), rng.randint(1, 4)))
    texts = [" ".join(words) for words in family]
    result = dedup(texts, check_every=50)
    numbers = {}
    sets = [sum(1 << numbers.setdefault(each, len(numbers)) for each in shingles(text)) for text in texts]
    similarities = {
        frozenset((a, b)): (sets[a] & sets[b]).bit_count() / (sets[a] | sets[b]).bit_count()
        for a, b in itertools.combinations(range(len(texts)), 2)
    }
    hidden = [pair for pair, similarity in similarities.items() if similarity >= 0.7 and pair <= result.kept]
    assert hidden and all(pair <= result.train_only for pair in hidden)
    close = [pair for pair, similarity in similarities.items() if similarity >= 0.8]
    assert sum(pair <= result.kept for pair in close) < 0.01 * len(close)


def test_the_same_source_id_does_not_make_a_copy(dedup):
    assert dedup(["one text", "another text"], source_id=["7", "7"]).kept == {0, 1}


@pytest.mark.parametrize("exact", [True, False])
def test_karma_then_date_then_id_chooses_the_copy(dedup, exact):
    base = " ".join(fresh(random.Random(0), 100))
    texts = [base if exact else f"{base} {number}" for number in range(3)]
    old, new = (datetime.datetime(year, 1, 1, tzinfo=datetime.UTC) for year in (1960, 2020))
    ids = ["b" * 24, "a" * 22 + "00", "c" * 24]
    assert dedup(texts, id=ids, karma=[256, -1, 257], created=[old, old, new]).kept == {2}
    assert dedup(texts, id=ids, karma=[-5, None, None], created=[new, old, old]).kept == {0}
    assert dedup(texts, id=ids, karma=[3, 3, 3], created=[new, None, old]).kept == {2}
    assert dedup(texts, id=ids, fetched=[old, new, old]).kept == {1}


def test_a_chain_does_not_lose_its_far_end(dedup, monkeypatch):
    monkeypatch.setattr(containment, "SHARE", 1)  # which would mark all of a chain
    result = dedup(chain(3), karma=falling(3))
    assert (result.keepers, result.reasons, result.train_only) == ({1: 0}, {1: "near_duplicate"}, set())


def test_an_exact_copy_follows_its_removed_original(dedup):
    first, second = chain(2)
    result = dedup([first, second, second.upper()], karma=falling(3))
    assert (result.keepers, result.reasons[2]) == ({1: 0, 2: 0}, "near_duplicate")


def test_what_the_rounds_leave_undecided_stays_out_of_validation(dedup, monkeypatch):
    monkeypatch.setattr(containment, "SHARE", 1)  # which would mark all of a chain
    texts = chain(12)
    result = dedup([*texts, texts[-1]], karma=falling(13))
    assert result.keepers == {link: link - 1 for link in range(1, verdicts.ROUNDS, 2)} | {12: 11}
    assert result.train_only == set(range(verdicts.ROUNDS, 12))
    assert result.counts["undecided"] == len(result.train_only)


def test_a_similarity_equal_to_the_threshold_counts(dedup):
    words = fresh(random.Random(1), 104)
    texts = [" ".join(words), " ".join(words[:74])]
    assert len(dedup(texts, threshold=0.7).kept) == 1
    assert len(dedup(texts, threshold=0.701).kept) == 2


@pytest.mark.parametrize(("threshold", "kept"), [(0.01, 1), (1.0, 3)])
def test_extreme_thresholds(dedup, threshold, kept):
    assert len(dedup(chain(3) * 2, threshold=threshold).kept) == kept


@pytest.mark.parametrize(
    "letters", ["的一是不了人我在有他这中大来上国个到说们为", "あいうえおかきくけこ日本語", "กขคงจฉชซญดตถทนบ"]
)
def test_scripts_without_spaces(dedup, letters):
    rng = random.Random(0)
    text, other = ("".join(rng.choices(letters, k=600)) for _ in range(2))
    assert dedup([text, f"{text[:300]}。{other[:5]}{text[305:]}", other], karma=falling(3)).keepers == {1: 0}


@pytest.fixture(scope="module")
def real_passages():
    """English prose that comes with Python: its language reference."""
    from pydoc_data.topics import topics

    words = " ".join(dict.fromkeys("\n\n".join(topics.values()).split("\n\n"))).split()
    return [words[start : start + 120] for start in range(0, len(words) - 120, 120)]


@pytest.mark.parametrize("threshold", [0.5, 0.7, 0.85])
def test_recall_and_precision_on_real_text(dedup, real_passages, threshold):
    rng = random.Random(0)
    texts = []
    for words in real_passages:
        edits = rng.randint(1, round(32 * (1 - threshold) / (1 + threshold)))
        copy = words[edits:] if rng.random() < 0.3 else edited(rng, words, edits)
        texts += [" ".join(words), " ".join(copy)]
    result = dedup(texts, threshold=threshold, parts=3)
    similarities = {row: jaccard(*texts[row : row + 2]) for row in range(0, len(texts), 2)}
    above = [row for row, similarity in similarities.items() if similarity >= threshold + 0.1]
    below = [row for row, similarity in similarities.items() if similarity < threshold]
    assert len(above) > 80 and len(below) > 30
    assert sum({row, row + 1} <= result.kept for row in above) <= 0.01 * len(above)
    assert not any(result.keepers.get(row) == row + 1 or result.keepers.get(row + 1) == row for row in below)


def test_near_copies_of_a_template_cost_a_few_comparisons_each(dedup):
    rng = random.Random(0)
    template = fresh(rng, 200)
    result = dedup([" ".join(edited(rng, template, 1)) for _ in range(4000)], parts=4, check_every=100)
    assert len(result.kept) == 1 and result.pieces > 1
    assert result.train_only == result.kept  # among so many, MinHash may miss a copy
    assert result.counts["pairs_compared"] <= 4000 * (verify.BEST_RANKED + verify.MOST_ALIKE)


def test_pairs_are_found_in_a_crowd_that_is_just_under_the_threshold(dedup):
    rng = random.Random(0)
    template, texts = fresh(rng, 204), []
    for _ in range(600):
        own = fresh(rng, 46)
        texts += [" ".join(template + own), " ".join(template + own[:19] + fresh(rng, 27))]
    assert 0.68 < jaccard(texts[0], texts[2]) < 0.7 and 0.8 < jaccard(texts[0], texts[1]) < 0.81
    result = dedup(texts, check_every=20)
    assert len(result.keepers) >= 594
    assert all(removed // 2 == keeper // 2 for removed, keeper in result.keepers.items())


def test_verdicts_do_not_depend_on_the_layout(dedup, monkeypatch):
    rng = random.Random(0)
    family = [fresh(rng, 200)]
    for _ in range(700):
        family.append(edited(rng, rng.choice(family), rng.randint(0, 3)))
    texts = [" ".join(words) for words in family] + chain(12)
    karma = [rng.randint(0, 3) for _ in family] + falling(12)
    outcomes = []
    for limit, parts in [(1 << 30, 1), (1 << 20, 7), (1 << 18, 20)]:
        for module in ("engine.parts", "engine.stage"):
            monkeypatch.setattr(f"webtext.pipeline.{module}.piece_bytes", lambda total, limit=limit: limit)
        result = dedup(texts, karma=karma, parts=parts, shuffle=parts, check_every=10)
        outcomes.append((result.pieces, (result.keepers, result.reasons, result.train_only, result.counts)))
    assert len({count for count, _ in outcomes}) == 3
    assert outcomes[0][1] == outcomes[1][1] == outcomes[2][1]
    assert result.train_only and len(result.keepers) > 400


def one_by_one(texts, threshold):
    """What stays if each text, best first, is compared with all that stay before it."""
    sets, kept = [shingles(text) for text in texts], []
    for row, ours in enumerate(sets):
        if all(len(ours & sets[other]) / len(ours | sets[other]) < threshold for other in kept):
            kept.append(row)
    return set(kept)


@pytest.mark.parametrize("threshold", [0.3, 0.7, 0.9])
def test_short_texts_are_matched_as_by_brute_force(dedup, threshold):
    rng, texts = random.Random(0), []
    for _ in range(40):
        stem = fresh(rng, rng.randint(3, 12))
        endings = [fresh(rng, rng.randint(0, 3)) for _ in range(3)]
        texts += [" ".join(stem + rng.choice(endings) + fresh(rng, rng.randint(0, 2))) for _ in range(15)]
    rng.shuffle(texts)
    result = dedup(texts, threshold=threshold, karma=falling(len(texts)), parts=3)
    assert result.kept == one_by_one(texts, threshold) and 40 < len(result.kept) < 550


def test_a_short_text_meets_a_long_one(dedup):
    rng = random.Random(0)
    stems = [fresh(rng, minhash.FEW_SHINGLES + 5) for _ in range(20)]
    texts = [" ".join(words) for stem in stems for words in (stem, stem[:-3])]
    texts += ["a b c " * 500, "a b c a b c a b x"]  # three shingles, and those and a fourth
    assert dedup(texts, karma=falling(42)).keepers == {row + 1: row for row in range(0, 42, 2)}


def test_short_texts_without_a_rare_shingle_are_left_to_minhash(dedup, monkeypatch):
    monkeypatch.setattr(short, "TOO_COMMON", 20)
    rng = random.Random(0)
    stem = fresh(rng, 16)
    result = dedup([" ".join(stem + fresh(rng, 1)) for _ in range(100)])
    assert len(result.kept) == 1 and result.counts["pairs_compared"]


@pytest.mark.parametrize(("words", "kept"), [(7, 6600), (9, 200)])
def test_families_of_short_texts_take_little_scratch(dedup, monkeypatch, words, kept):
    sizes = []

    def run_and_weigh(order, supervisor):
        outcome = run_task(order, supervisor)
        sizes.extend(part.size for part in outcome.parts if order.stage == "dedup")
        return outcome

    monkeypatch.setattr("support.run_task", run_and_weigh)
    stems = [" ".join(fresh(random.Random(family), words)) for family in range(200)]
    result = dedup([f"{stems[row % 200]} {row}" for row in range(6600)], parts=4, check_every=50)
    assert (len(result.kept), result.train_only) == (kept, set())
    assert result.pieces > 3 and sum(sizes) < 6600 * 900
