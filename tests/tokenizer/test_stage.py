import json
import os
from pathlib import Path

import pyarrow as pa
import pytest
from support import documents, given, make_build, run_stages

from webtext import Tokenizer, UsageError, WebtextError
from webtext.pipeline.common import ids, split
from webtext.pipeline.engine import machine
from webtext.pipeline.stages.holdout.stage import HOLDOUT
from webtext.pipeline.stages.select.counting import attributes_stage
from webtext.pipeline.stages.vocab.encoder import load_encoder
from webtext.pipeline.stages.vocab.stage import VOCAB
from webtext.tokenizer import training

from .oracles import prose, save_foreign


def run(folder, tables, validation_fraction=0.0, **vocab):
    settings = {"vocab": vocab, "shards": {"validation_fraction": validation_fraction}}
    build = make_build(folder, settings)
    state = run_stages(
        build, given("dedup", *tables), attributes_stage(recounts=True), HOLDOUT, VOCAB.prepared(build)
    )
    return state, os.path.dirname(state.records["vocab"].of("tokenizer")[0].path)


@pytest.fixture
def small_pieces(monkeypatch):
    for module in ("parts", "stage"):
        monkeypatch.setattr(f"webtext.pipeline.engine.{module}.piece_bytes", lambda total: 40_000)


@pytest.mark.parametrize("rows", [200, 37])
def test_any_division_gives_the_same_files(tmp_path, small_pieces, rows):
    table = documents(prose())
    state, folder = run(tmp_path, [table.slice(start, rows) for start in range(0, 200, rows)], size=2000)
    Tokenizer.train(prose(), 2000).save(tmp_path / "expected")
    assert state.partitions > 3
    for expected in (tmp_path / "expected").iterdir():
        assert Path(folder, expected.name).read_bytes() == expected.read_bytes()
    assert state.current.facts == {
        "vocab_size": 2000,
        "end_of_text": 1999,
        "sample_fraction": 1,
        "pattern": "gpt2",
    }
    assert not state.current.notes


def test_validation_documents_are_not_trained_on(tmp_path):
    table = documents(prose())
    state, folder = run(tmp_path, [table], validation_fraction=0.3, size=2000)
    held_out = split.is_validation(table, split.read_cutoff(state.records[HOLDOUT.label].of(split.CUTOFF)))
    assert 30 < held_out.sum() < 90
    assert load_encoder(folder).merges == Tokenizer.train(table["text"].filter(~held_out), 2000).merges


@pytest.mark.parametrize("rows", [200, 37])
def test_over_budget_it_trains_on_a_sample_and_says_so(tmp_path, small_pieces, rows):
    table = documents(prose())
    tables = [table.slice(start, rows) for start in range(0, 200, rows)]
    state, folder = run(tmp_path, tables, size=1000, memory_gb=0.0005)
    fraction = state.current.facts["sample_fraction"]
    sample = table["text"].filter(ids.sampled(table["id"], fraction, ids.Purpose.VOCABULARY))
    assert 1 / 32 < fraction < 1 / 2
    assert f"1 document in {1 / fraction:.0f}, chosen by hash" in state.current.notes[0]
    assert load_encoder(folder).merges == Tokenizer.train(sample, 1000).merges


def test_a_budget_that_the_pre_tokens_fit_changes_nothing(tmp_path, small_pieces):
    state, folder = run(tmp_path, [documents(prose())], size=1000, memory_gb=0.002)
    assert (state.current.facts["sample_fraction"], state.current.notes) == (1, [])
    assert load_encoder(folder).merges == Tokenizer.train(prose(), 1000).merges


def test_a_budget_too_small_for_any_sample(tmp_path):
    with pytest.raises(WebtextError, match="too little for even the smallest sample"):
        run(tmp_path, [documents(prose())], memory_gb=1e-9)


@pytest.mark.parametrize("is_foreseen", [True, False])
def test_a_machine_too_small_names_a_budget_that_fits(tmp_path, monkeypatch, is_foreseen):
    monkeypatch.setattr(machine, "memory_bytes", lambda: 500_000 if is_foreseen else 10**9)
    with monkeypatch.context() as patch, pytest.raises(WebtextError, match=r"vocab\.memory_gb=") as refusal:
        if not is_foreseen:
            patch.setattr(training, "_new_trainer", lambda *arguments: bytearray(2**62))
        run(tmp_path / "refused", [documents(prose())], size=300)
    budget = float(str(refusal.value).rpartition("=")[2])
    state, folder = run(tmp_path / "small", [documents(prose())], size=300, memory_gb=budget)
    assert state.current.facts["sample_fraction"] < 1
    monkeypatch.undo()
    _, on_a_large_one = run(tmp_path / "large", [documents(prose())], size=300, memory_gb=budget)
    assert load_encoder(folder).merges == load_encoder(on_a_large_one).merges


@pytest.mark.parametrize(("texts", "size"), [([], 257), (["abc"], 259)])
def test_too_little_text_is_noted(tmp_path, texts, size):
    state, folder = run(tmp_path, [documents(texts)] if texts else [])
    assert state.current.notes == [f"too little text for 50,257 tokens: the vocabulary has {size}"]
    assert load_encoder(folder).vocab_size == state.current.facts["vocab_size"] == size


def test_special_tokens(tmp_path):
    _, folder = run(tmp_path, [documents(prose())], size=300, special_tokens=["<pad>"])
    assert load_encoder(folder).special_tokens == {"<pad>": 298, "<|endoftext|>": 299}


def test_the_pattern_reaches_the_counts_and_the_files(tmp_path):
    _, folder = run(tmp_path, [documents(prose())], size=900, pattern="o200k", max_digits=1)
    expected = Tokenizer.train(prose(), 900, pattern="o200k", max_digits=1)
    assert load_encoder(folder).encode_batch(prose()) == expected.encode_batch(prose())
    expected.save(path := tmp_path / "ours.tiktoken")
    _, folder = run(tmp_path / "again", [], pretrained=str(path), pattern="o200k", max_digits=1)
    assert load_encoder(folder).pattern == expected.pattern


@pytest.mark.parametrize("is_foreign", [False, True])
def test_a_copy_keeps_the_chat_template(tmp_path, is_foreign):
    source = tmp_path / "chat"
    save_foreign(source, prose()) if is_foreign else Tokenizer.train(prose(), 300).save(source)
    (source / "chat_template.jinja").write_text("{{ messages }}")
    _, folder = run(tmp_path / "build", [], pretrained=str(source))
    assert Path(folder, "chat_template.jinja").read_text() == "{{ messages }}"


def test_a_pretrained_tokenizer_is_followed_when_it_changes(tmp_path):
    for size in (300, 400):
        Tokenizer.train(prose(), size).save(tmp_path / "mine")
        state, folder = run(tmp_path / "build", [], pretrained=str(tmp_path / "mine"))
        assert state.current.facts == {"vocab_size": size, "end_of_text": size - 1}
        assert load_encoder(folder).merges == load_encoder(str(tmp_path / "mine")).merges
        assert load_encoder(folder) is load_encoder(folder)


def test_a_foreign_tokenizer_is_copied(tmp_path):
    plain = save_foreign(tmp_path / "llama", prose(), eos_token=None)
    (tmp_path / "llama/config.json").write_text('{"eos_token_id": 2}')
    (tmp_path / "llama/tokenizer_config.json").write_text('{"tokenizer_class": "GPT2Tokenizer"}')
    state, folder = run(tmp_path / "build", [], pretrained=str(tmp_path / "llama"))
    assert state.current.facts == {"vocab_size": 400, "end_of_text": 2}
    assert Path(folder, "tokenizer.json").read_bytes() == (tmp_path / "llama/tokenizer.json").read_bytes()
    config = json.loads(Path(folder, "tokenizer_config.json").read_bytes())
    assert config == {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "</s>"}
    encoded = load_encoder(folder).encode_documents(pa.chunked_array([prose()[:2]]))
    assert encoded.type == pa.list_(pa.uint16())
    assert encoded.to_pylist() == [[*plain.encode(text).ids, 2] for text in prose()[:2]]


def test_a_bad_tokenizer_is_refused_before_any_work(tmp_path):
    (tmp_path / "tokenizer.json").write_text("{")
    with pytest.raises(UsageError, match=r"vocab\.pretrained: tokenizer\.json of .* is damaged"):
        VOCAB.prepared(make_build(tmp_path, {"vocab": {"pretrained": str(tmp_path)}}))
    with pytest.raises(UsageError, match="must be from 258"):
        VOCAB.prepared(make_build(tmp_path, {"vocab": {"size": 257, "special_tokens": ["<pad>"]}}))


HINDI = "सभी मनुष्यों को गौरव और अधिकारों के मामले में जन्मजात स्वतन्त्रता और समानता प्राप्त है। " * 20


@pytest.mark.parametrize(
    ("count", "pattern", "chosen"), [(1, "auto", "gpt2"), (30, "auto", "o200k"), (30, "gpt2", "gpt2")]
)
@pytest.mark.filterwarnings("ignore:too little text", "ignore:the pattern cuts")
def test_auto_keeps_words_with_vowel_signs_whole_where_there_are_many(tmp_path, count, pattern, chosen):
    texts = [*prose(), *[HINDI] * count]
    state, folder = run(tmp_path, [documents(texts)], size=50_000, pattern=pattern)
    assert state.current.facts["pattern"] == chosen
    assert load_encoder(folder).merges == Tokenizer.train(texts, 50_000, pattern=chosen).merges
    assert (len(load_encoder(folder).encode(" अधिकारों")) == 1) == (chosen == "o200k")
    [note] = state.current.notes
    assert note.startswith("vocab.pattern cuts words" if pattern == "gpt2" else "too little text")
