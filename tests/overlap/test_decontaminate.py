import csv
import gzip
import json
import random
import textwrap
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from dedup import plain_words

from webtext.pipeline.stages.filter.overlap import index
from webtext.pipeline.stages.filter.overlap.decontaminate import load_benchmarks
from webtext.schemas.errors import InputError, UsageError

QUESTION = 'A ferry leaves Åland at 9:15, "on time", and crosses 40 km of calm water; when does it dock?'
PASSAGE = "a ferry leaves åland at 9 15 on time and crosses 40 km"
RECORDS = [{"question": QUESTION, "choices": ["soon", "late"]}, {"question": "Why?", "choices": []}]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def load(folder, name, content):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_benchmarks([str(folder / name)])


def as_parquet():
    sink = pa.BufferOutputStream()
    saved = pa.scalar(1, pa.timestamp("ns"))
    pq.write_table(
        pa.Table.from_pylist([{"item": record | {"saved": saved}, "n": 1} for record in RECORDS]), sink
    )
    return sink.getvalue().to_pybytes()


def as_csv(delimiter):
    quoted = QUESTION.replace('"', '""')
    return f'\ufeff"{quoted}"{delimiter}soon\r\n\r\nWhy?{delimiter}\r\n'


FILES = {
    "plain.txt": f"{QUESTION}\n\nWhy?\n",
    "windows.txt": f"{QUESTION}\r\nWhy?".encode("utf-16"),
    "lines.jsonl": JSON_LINES,
    "lines.jsonl.gz": gzip.compress(JSON_LINES.encode()),
    "unnamed": JSON_LINES,
    "array.json": json.dumps(RECORDS, indent=2),
    "half-emoji.jsonl": JSON_LINES.replace("Why", r"Why\ud83d"),
    "commas.csv": as_csv(","),
    "semicolons.csv": as_csv(";"),
    "tabs.tsv": as_csv("\t"),
    "nested.parquet": as_parquet(),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format(tmp_path, name):
    benchmarks = load(tmp_path, name, FILES[name])
    texts = ["Why?", f"Quiz!\n{QUESTION.upper().replace(' ', ' -- ')}", None, PASSAGE.removesuffix(" km")]
    assert benchmarks.find(pa.array(texts)) == [None, f"{name}: {PASSAGE}", None, None]
    assert benchmarks.notes == [
        f"{name}: 1 of 2 items are too short to match safely (no line or field of 13 words)"
    ]


def test_accents_match_however_they_are_saved(tmp_path):
    forms = [unicodedata.normalize(form, QUESTION) for form in ("NFC", "NFD")]
    for number, form in enumerate(forms):
        assert load(tmp_path, f"{number}.txt", form).find(forms) == [f"{number}.txt: {PASSAGE}"] * 2


def test_passages_run_on_through_wrapped_lines_and_a_records_fields(tmp_path):
    assert load(tmp_path, "wrapped.txt", textwrap.fill(QUESTION, 30)).find([QUESTION]) != [None]
    start, end = QUESTION.split(" and")
    assert load(tmp_path, "fields.jsonl", json.dumps({"q": start, "a": f"and{end}"})).find([QUESTION]) != [
        None
    ]
    with pytest.raises(UsageError, match="no 13-gram"):
        load(tmp_path, "records.jsonl", f"{json.dumps({'q': start})}\n{json.dumps({'q': f'and{end}'})}")


@pytest.mark.parametrize(
    ("item", "too_little"),
    [
        ("小明有五个苹果，吃了两个，还剩下几个苹果？", 13),
        ("りんごがいつつあります。ふたつたべると、のこりはいくつになるでしょうか。", 26),
        ("สมชายมีแอปเปิ้ลห้าผลกินไปสองผลเขาจะเหลือแอปเปิ้ลกี่ผล", 38),
    ],
)
def test_scripts_without_spaces(tmp_path, item, too_little):
    found = load(tmp_path, "quiz.txt", item).find([f"Q: {item.replace('，', ' ')} A:", item[:too_little]])
    assert found[0].startswith(f"quiz.txt: {item[:5]}") and found[1] is None


ASKED, CHOICES = "Which gas do green plants take in?", ["carbon dioxide", "a little oxygen", "argon", "neon"]


def lettered(labels, joint="\n"):
    return joint.join([ASKED, *map("".join, zip(labels, CHOICES, strict=True))])


@pytest.mark.parametrize(
    "record",
    [
        {"question": ASKED, "choices": CHOICES, "answer": "A"},
        {"choices": CHOICES, "question": ASKED, "subject": "plant biology"},
        {"question": ASKED, "id": "q7", "choices": {"label": list("ABCD"), "text": CHOICES}},
        {
            "question": ASKED,
            "choices": [{"label": label, "text": CHOICES[n]} for n, label in enumerate("ABCD")],
        },
        {"question": ASKED, **dict(zip("abcd", CHOICES, strict=True))},
        {"question": lettered(["(A) ", "(B) ", "(C) ", "(D) "], " ")},
    ],
)
def test_choices_match_however_they_are_labelled(tmp_path, record):
    forms = ["", "{}. ", "{}.", "({}) ", "{}) ", "[{}] ", "- **{}:** ", "Option {}: ", "{}、"]
    forms += ["Choice {} - ", "Option ({}) ", "Answer #{} ", "{} – ", "{}- ", "| {} | ", "Alternative {} = "]
    series = ["ABCD", "abcd", "1234", "0123", ["i", "ii", "iii", "iv"], ["VII", "VIII", "IX", "X"]]
    pages = [
        lettered(map(form.format, labels), joint)
        for form in forms
        for labels in series
        for joint in "\n "
        if form != "{}." or labels == "ABCD"  # as "1.5" and "a.m." hold no label
    ]
    pages += [
        lettered(["Options:\nA) ", "B) ", "C) ", "D) "]),
        lettered(["A ", "B ", "C ", "D "]),
        lettered("①②③④"),
        lettered("ⒶⒷⒸⒹ"),
        lettered(["1 ", "2 ", "3 ", "4 "]),
        lettered(["Possible answers\nOption one: ", "Option two: ", "Option three: ", "Option four: "]),
    ]
    benchmarks = load(tmp_path, "quiz.jsonl", json.dumps(record))
    assert [page for page, found in zip(pages, benchmarks.find(pages), strict=True) if not found] == []
    assert benchmarks.find([page.replace("dioxide", "black") for page in pages]) == [None] * len(pages)


@pytest.mark.parametrize(
    "run",
    [
        ", ".join(map(str, range(1, 16))),
        " ".join(map(str, range(1990, 2010))),
        "0 1 0 0 1 1 0 1 0 0 0 1 1 1 0",
        "a b c d e f g h i j k l m n",
    ],
)
def test_a_run_that_any_page_may_hold_is_no_match(tmp_path, run):
    question = f"What is the median of the list {run}?"
    benchmarks = load(
        tmp_path, "quiz.jsonl", "\n".join(json.dumps({"q": each}) for each in ("Why?", question))
    )
    harmless, leak = benchmarks.find([f"The pegs are marked {run} in turn.", question])
    assert (harmless, leak[:30]) == (None, "quiz.jsonl: what is the median")


def test_an_item_that_is_nearly_all_numbers_is_still_found(tmp_path):
    item = "Sort: " + " ".join(map(str, random.Random(0).sample(range(999), 20)))
    assert load(tmp_path, "quiz.txt", item).find([item]) != [None]


def test_ligatures_hide_no_match(tmp_path):
    plain = "The officer finds five different flags on the first floor and fifty fine files."
    forms = [plain, plain.replace("ffi", "ﬃ").replace("fi", "ﬁ").replace("fl", "ﬂ")]
    for number, form in enumerate(forms):
        assert None not in load(tmp_path, f"{number}.txt", form).find(forms)


def test_matches_are_those_of_plain_python(tmp_path):
    rng = random.Random(0)
    items, texts = ([" ".join(rng.choices("ab", k=rng.randint(0, 40))) for _ in range(n)] for n in (40, 400))
    with open(tmp_path / "items.csv", "w", newline="") as file:
        csv.writer(file).writerows([item] for item in items)
    banned = {ngram for item in items for ngram in plain_words.ngrams(item, 13)}
    firsts = [
        next((ngram for ngram in plain_words.ngrams(text, 13) if ngram in banned), None) for text in texts
    ]
    assert 50 < firsts.count(None) < 350
    found = load_benchmarks([str(tmp_path / "items.csv")]).find(texts)
    assert found == [ngram and f"items.csv: {' '.join(ngram)}" for ngram in firsts]


def test_files_of_one_name_are_told_apart_without_their_whole_paths(tmp_path):
    other = " ".join(plain_words.fresh(random.Random(0), 13))
    load(tmp_path, "gsm/test.txt", QUESTION), load(tmp_path, "arc/test.txt", other)
    found = load_benchmarks([f"{tmp_path}/{name}/test.txt" for name in ("gsm", "arc", "gsm")]).find(
        [other, QUESTION]
    )
    assert found == [f"arc/test.txt: {other}", f"gsm/test.txt: {PASSAGE}"]


def test_a_file_is_read_again_only_when_it_changes(tmp_path):
    first = load(tmp_path, "quiz.txt", QUESTION)
    assert load_benchmarks([str(tmp_path / "quiz.txt")]).ngrams is first.ngrams
    assert load(tmp_path, "quiz.txt", "other " * 13).find([QUESTION]) == [None]


def test_no_benchmarks():
    assert load_benchmarks([]).find([QUESTION]) == [None]


@pytest.mark.parametrize(
    ("name", "content", "error", "message"),
    [
        ("empty.txt", "", UsageError, "yields no 13-gram"),
        ("short.jsonl", '{"q": "Why?"}\n' * 20, UsageError, "yields no 13-gram"),
        ("numbers.csv", "1,2\n3,4\n", UsageError, "yields no 13-gram"),
        ("cut.jsonl", JSON_LINES[:-9], InputError, "not valid JSON.*line 2"),
        ("cut.jsonl.gz", FILES["lines.jsonl.gz"][:-9], InputError, "truncated"),
        ("cut.parquet", FILES["nested.parquet"][:-9], InputError, "is damaged"),
        ("page.parquet", b"PAR1" + b"\xff" * 30 + FILES["nested.parquet"][34:], InputError, "is damaged"),
        ("latin.txt", QUESTION.encode("latin-1"), InputError, "not UTF-8"),
        ("archive.tar", f"quiz.txt\0\0\0{QUESTION}", InputError, "not a benchmark"),
    ],
)
def test_a_useless_file_is_refused(tmp_path, name, content, error, message):
    with pytest.raises(error, match=f"{name}.*{message}"):
        load(tmp_path, name, content)


def test_missing_and_oversized_files_are_refused(tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="there is no benchmark file"):
        load_benchmarks([str(tmp_path / "absent.txt")])
    monkeypatch.setattr(index, "MAX_TEXT_BYTES", 50)
    with pytest.raises(UsageError, match="the limit"):
        load(tmp_path, "quiz.txt", QUESTION)
