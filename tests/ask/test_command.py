import itertools
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from cluster.rig import MemoryStore
from model_server import answered_ids, completion, error, serve_model
from support import everything_in

from webtext.ask import asking
from webtext.pipeline.common.ids import make_id
from webtext.pipeline.corpus import answers
from webtext.pipeline.corpus.remove import remove
from webtext.pipeline.io import storage
from webtext.pipeline.io.storage import retries
from webtext.schemas import extras
from webtext.schemas.errors import WebtextError


def split(corpus, name="train"):
    return [row for path in corpus.glob(f"text/{name}-*") for row in pq.read_table(path).to_pylist()]


@pytest.fixture
def training(corpus):
    """By id."""
    return {row["id"]: row for row in split(corpus)}


def written():
    return pq.read_table("out.parquet").to_pylist()


def test_each_training_document_is_asked_about_once_masked_and_never_again(ask, model, corpus, training):
    assert split(corpus, "validation") and len(training) < len(split(corpus))
    sent = {id: row["text"].replace("jo@firm.com", "email@example.com") for id, row in training.items()}
    assert "jo@firm.com" in str(training)
    status, said = ask("--number", "--dry-run")
    tokens = sum(len(text.encode()) for text in sent.values()) // 4
    assert said.startswith(
        f"{len(sent)} requests with about {tokens:,} tokens to send to judge at {model.url}."
    )
    assert status == 0 and not model.asked and not Path("out.parquet").exists()
    assert ask("--number")[0] == 0
    assert sorted(model.paid) == sorted(sent.values())
    assert sorted(written(), key=lambda row: row["original_id"]) == [
        {"text": row["text"], "url": row["url"], "original_id": id, "answer": len(sent[id]) % 6}
        for id, row in sorted(training.items())
    ]
    first = Path("out.parquet").read_bytes()
    with serve_model(None) as moved:
        assert ask("--number", "--server", moved.url, "--max-tokens", 9)[1].startswith("0 requests")
    assert Path("out.parquet").read_bytes() == first
    assert ask()[0] == 0 and len(model.asked) == len(sent)
    assert written()[0].keys() == {"text", "url", "original_id"} and written()[0]["text"].startswith("Grade")


def test_a_sample_only_grows_and_another_model_prompt_or_temperature_is_asked_anew(ask, model, training):
    for limit in (2, 5):
        assert ask("--where", "n % 2 = 0", "--limit", limit)[0] == 0
        assert [training[row["original_id"]]["n"] % 2 for row in written()] == [0] * limit
        assert len(model.paid) == limit
    ask("--where", "n % 2 = 0", "--limit", 5, "--model", "another")
    Path("prompt.txt").write_text("Well? {text}")
    ask("--where", "n % 2 = 0", "--limit", 5)
    ask("--where", "n % 2 = 0", "--limit", 5, "--temperature", 0)
    assert len(model.paid) == 20


def test_where_sees_the_site_and_the_number_of_words(ask, training):
    longest = max(training.values(), key=lambda row: len(row["text"].split()))
    for where in (f"words >= {len(longest['text'].split())}", f"site = 'site{longest['n']}.example'"):
        assert ask("--where", where)[0] == 0 and [row["url"] for row in written()] == [longest["url"]]


def test_requests_run_side_by_side(ask, model):
    meeting = threading.Barrier(4, timeout=30)
    model.reply = lambda prompt: "Yes." if meeting.wait() else "no"
    assert ask("--limit", 8, "--concurrency", 4, "--choices", "yes, no")[0] == 0
    assert sorted(row["answer"] for row in written()) == ["no"] * 2 + ["yes"] * 6


def test_faults_are_ridden_out_and_nothing_is_paid_for_twice(ask, model, training):
    rng, faults = random.Random(0), [error(429), error(500), error(502), error(503), None]
    model.reply = lambda prompt: rng.choice(faults) if len(model.asked) < 60 or rng.random() < 0.3 else "4"
    assert ask("--number")[0] == 0
    assert len(written()) == len(model.paid) == len(training)


def test_retry_after_is_obeyed(ask, model):
    times = []
    model.reply = lambda _: (
        times.append(time.monotonic()) or ("4" if times[1:] else error(429, **{"Retry-After": 0.2}))
    )
    assert ask("--limit", 1)[0] == 0 and times[1] - times[0] >= 0.2


def test_a_long_outage_ends_the_run_and_the_next_goes_on(ask, model, training, monkeypatch):
    monkeypatch.setattr(retries, "PATIENCE_SECONDS", 0.02)
    model.reply = lambda prompt: "4" if len(model.paid) < 10 else error(503, "Loading")
    status, said = ask()
    assert status == 1 and "HTTP 503: Loading" in said and not Path("out.parquet").exists()
    model.reply = lambda prompt: "4"
    assert ask()[0] == 0 and len(model.paid) == len(training)


def test_bad_answers_are_counted_and_never_used(ask, model):
    replies = [
        *("2", completion("3", "length"), "I can't say.", completion(None)),
        *(error(400, "Against our policy"), (200, {"choices": []}, {})),
    ]
    model.reply = lambda prompt: replies.pop(0) if replies else "5"
    status, said = ask("--number", "--limit", 6, "--concurrency", 1, "--max-tokens", 5)
    assert status == 0 and [row["answer"] for row in written()] == [2]
    assert all(each in said for each in ("1 cut off", "2 unreadable", "2 unanswered", "Against our policy"))
    assert ask("--number", "--limit", 6, "--max-tokens", 5)[1].startswith("2 requests")
    assert ask("--number", "--limit", 6, "--max-tokens", 50)[1].startswith("1 request ")
    assert len(written()) == 4 and model.asked[-1][1]["max_tokens"] == 50
    status, said = ask("--choices", "a,b", "--limit", 6, "--max-tokens", 50)
    assert status == 1 and "no answer can be used" in said and len(written()) == 4


def test_a_document_on_which_the_server_always_fails_costs_no_other(ask, model, training):
    bad = next(row["text"] for row in training.values() if "@" not in row["text"])
    model.reply = lambda prompt: error(500) if prompt == bad else "4"
    status, said = ask("--number")
    assert status == 1 and "failed on 1 request" in said and len(written()) == len(training) - 1


def test_a_document_is_cut_until_it_fits(ask, model, training):
    model.reply = lambda prompt: "4" if len(prompt) < 400 else error(400, "The maximum context length is 100")
    status, said = ask("--number", "--limit", 3, "--max-characters", 600)
    assert status == 0 and "3 about a shortened document" in said
    assert all(len(request["messages"][0]["content"]) <= 600 for _, request in model.asked)
    assert all(prompt.endswith(".") for prompt in model.paid)
    assert all(row["text"] == training[row["original_id"]]["text"] for row in written())
    assert ask("--number", "--limit", 3, "--max-characters", 600)[1].startswith("0 requests")


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (error(401, "Wrong key sk-s3cret"), "HTTP 401: Wrong key [key]. Set OPENAI_API_KEY"),
        (error(404, "No such model"), "Check --model"),
        (error(429, "Pay up", "insufficient_quota"), "HTTP 429: Pay up"),
        (error(400, "No such parameter"), "3 requests in a row got no answer: HTTP 400: No such parameter"),
        (error(307, Location="/elsewhere"), "HTTP 307"),
    ],
)
def test_a_fault_that_would_meet_every_document_ends_the_run(ask, model, monkeypatch, reply, message):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-s3cret\n")
    monkeypatch.setattr(asking, "MOST_REFUSED_IN_A_ROW", 3)
    model.reply = lambda prompt: reply
    status, said = ask("--concurrency", 1)
    assert status == 1 and message in said and "s3cret" not in said and len(model.asked) <= 3


def test_the_key_reaches_the_server_and_no_file(ask, model, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-s3cret")
    assert ask("--limit", 2)[0] == 0
    assert model.asked[0][0]["Authorization"] == "Bearer sk-s3cret" and "s3cret" not in everything_in(
        tmp_path
    )


@pytest.mark.parametrize(("key", "text"), [("sk-0123456789abcdef", "Bad: [key]"), ("EMPTY", "Bad: EMPTY")])
def test_a_key_in_an_answer_is_not_stored(ask, model, tmp_path, monkeypatch, key, text):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    model.reply = lambda prompt: f"Bad: {key}"
    assert ask("--limit", 1)[0] == 0 and [row["text"] for row in written()] == [text]
    assert "sk-0123" not in everything_in(tmp_path)


def test_an_aborted_answer_is_asked_for_again_and_a_filtered_one_is_not(ask, model):
    replies = [completion("1", "abort"), completion("2", "content_filter"), "3", "4"]
    model.reply = lambda prompt: replies.pop(0)
    assert "2 cut off" in ask("--number", "--limit", 3, "--concurrency", 1)[1]
    assert "1 cut off" in ask("--number", "--limit", 3)[1]
    assert sorted(row["answer"] for row in written()) == [3, 4]


def test_a_server_that_is_not_there_is_named_at_once(ask):
    with serve_model(None) as gone:
        pass
    status, said = ask("--server", gone.url)
    assert status == 1 and "no answer from the server" in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--prompt", "corpus/README.md"], "has no {text}"),
        (["--prompt", "Grade {text}"], "--prompt names no file"),
        (["--server", "localhost:8000"], "must be an address such as"),
        (["--server", "http://me:s3cret@127.0.0.1/v1"], "put the key in OPENAI_API_KEY"),
        (["--where", "stars > 3"], "--where: there is no column `stars`"),
        (["--where", "source != 'wiki'"], "`source` is never 'wiki'"),
        (["--where", " "], "--where is empty"),
        (["--where", "n < 0"], "no training document that --where takes"),
        (["--choices", "yes,YES"], "two or more different words"),
        (["--limit", 0], "--limit must be at least 1"),
        (["-o", "out.jsonl"], "ends in .parquet"),
        (["-o", "corpus/text/more.parquet"], "among the build's own files"),
        (["-o", "mine.parquet"], "was not written by `webtext ask`"),
    ],
)
def test_what_is_refused_before_any_request(ask, model, arguments, message):
    Path("mine.parquet").write_text("precious")
    status, said = ask(*arguments)
    assert status == 2 and message in said and "s3cret" not in said and not model.asked


def test_a_missing_extra_is_named(ask, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    assert ask()[0] == 2 and '".[ask]"' in ask()[1]


def test_no_takedown_can_come_between_a_request_and_its_answer(ask, model, corpus):
    def reply(prompt):
        with pytest.raises(WebtextError, match="is running in"):
            remove(corpus, domains=["site1.example"])
        return "4"

    model.reply = reply
    assert ask("--limit", 1)[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_loses_at_most_the_requests_under_way(ask, model, corpus, training, ending):
    count, stalled, gate = itertools.count(), threading.Barrier(5, timeout=120), threading.Event()

    def stall_after_ten(prompt):
        if 10 <= next(count) < 14:
            stalled.wait()
            gate.wait(120)
        return "4"

    model.reply = stall_after_ten
    options = f"--prompt prompt.txt --server {model.url} --model judge -o out.parquet --concurrency 4"
    command = [sys.executable, "-m", "webtext", "ask", corpus, *options.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        stalled.wait()
        process.send_signal(ending)
        said = [process.stderr.readline() for _ in range(2)]
        gate.set()
    assert ("Waiting to store" in said[1]) == (ending == signal.SIGINT)
    stored = 14 if ending == signal.SIGINT else 10
    assert ask()[1].startswith(f"{len(training) - stored} requests") and len(written()) == len(training)


def test_deleting_reaches_copies_changed_ids_and_what_a_kill_left(tmp_path):
    folder, answer = str(tmp_path), answers.Answer("4", "stop", None, 9)
    ids, texts, requests = ([make_id(kind, str(n)) for n in range(5)] for kind in "abc")
    store = answers.AnswerStore(folder)
    for key in zip(ids[:4], texts, requests, strict=False):
        store.save(answers.Key(*key), answer)
    store.link(answers.Key(ids[4], texts[4], requests[1]))  # a document that starts as that one does
    [path] = tmp_path.rglob(f"{ids[0]}*")
    path.with_name(f".{path.name}.0a1b.unfinished").write_text("4")
    answers.delete(folder, [ids[0], ids[4]], [texts[2]])
    assert [path.name.split("-")[0] for path in tmp_path.rglob("*") if path.is_file()] == [ids[3]]
    assert answered_ids(folder) == {ids[3]}
    assert [answers.AnswerStore(folder).find(request) for request in requests[2:4]] == [None, answer]


def test_answers_are_found_by_their_documents_url(ask, corpus, training):
    assert ask()[0] == 0
    id, row = next(iter(training.items()))
    assert answers.ids_by_url(str(corpus), lambda url: url == row["url"]) == {id}


def test_a_build_on_an_object_store(command, corpus, model, monkeypatch):
    store = MemoryStore()
    monkeypatch.setattr(storage, "_connect", lambda *_: store)
    for path in storage.walk(str(corpus)):
        storage.copy(path, path.replace(str(corpus), "s3://bucket/corpus"))
    options = f"--prompt prompt.txt --server {model.url} --model judge --limit 3 -o s3://bucket/out.parquet"
    assert [command("ask", "s3://bucket/corpus", *options.split())[0] for _ in range(2)] == [0, 0]
    assert len(model.asked) == len(answered_ids("s3://bucket/corpus")) == 3
    assert storage.exists("s3://bucket/out.parquet")
