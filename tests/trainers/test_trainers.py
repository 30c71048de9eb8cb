"""Each trainer reads an ordinary build, given what the export says to set."""

import re
import shutil

import pytest
from support import prose, published, write_jsonl

import webtext
from webtext.export.exporting import export
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.remove import remove
from webtext.pipeline.corpus.verify import problems

from . import readers


def build(folder, documents, **settings):
    text = write_jsonl(folder / "in.jsonl", prose(documents))
    webtext.build(folder / "corpus", text=text, preset="as-is", settings={"vocab.size": 300} | settings)
    return folder / "corpus"


def advice(corpus, format, output):
    return "\n".join(export(corpus, output, format))


def number(pattern, said):
    found = re.search(pattern.replace("N", r"(\d[\d,]*)"), said)
    return found and int(found[1].replace(",", ""))


def run_modded_nanogpt(said, steps):
    settings = {
        "bos_id": number("BOS_ID = N", said),
        "batch_size": number("batch_size to at most N", said),
        "val_batch_size": number("val_batch_size = N", said),
        "val_tokens": number("val_tokens = N", said),
        "tokens_per_document": number("replace 300 with N", said),
        "cycles": "itertools.cycle" in said,
    }
    files = re.findall(r"Set \w+_files to '(.*)'", said)
    readers.modded_nanogpt(*files, steps=steps, **{name: value for name, value in settings.items() if value})


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return build(tmp_path_factory.mktemp("trainers"), 1500)


def test_nanogpt_runs_with_its_defaults(corpus, tmp_path):
    said = advice(corpus, "nanogpt", tmp_path)
    assert "300 tokens, and end-of-text is 299" in said and f"decode -t {tmp_path}/tokenizer" in said
    assert f"--dataset={tmp_path} --block_size=1024" in said
    readers.nanogpt(tmp_path)
    readers.nanogpt(tmp_path, largest := number("block_size that fits is N", said))
    with pytest.raises(ValueError):
        readers.nanogpt(tmp_path, largest + 1)


def test_llmc_runs_with_its_defaults(corpus, tmp_path):
    said = advice(corpus, "llmc", tmp_path)
    train, validation = re.search(r"-i '(.*)' -j '(.*)' -t 1024 -b 4\n", said).groups()
    assert readers.llmc(train) > readers.llmc(validation) > 0
    for ranks, largest in ((8, number("-b that fits is N", said)), (1, number("N on one GPU", said))):
        readers.llmc(validation, largest, ranks=ranks)
        with pytest.raises(AssertionError):
            readers.llmc(validation, largest + 1, ranks=ranks)


def test_modded_nanogpt_runs_as_advised(corpus, tmp_path):
    run_modded_nanogpt(advice(corpus, "llmc", tmp_path), steps=1555)


def test_modded_nanogpt_runs_with_its_defaults_on_enough_tokens(make_shards, tmp_path):
    shards = make_shards([2000], [17_500], vocab_size=50257, group_rows=1024, longest=3000)
    said = advice(shards.folder, "llmc", tmp_path / "export")
    assert not re.search("not fit|BOS_ID|Lower|vocab_size", said) and "val_tokens = 10485760" in said
    files = (f"{tmp_path}/export/webtext_{split}_*.bin" for split in ("train", "val"))
    readers.modded_nanogpt(*files, steps=20, cycles=True)


@pytest.mark.parametrize(("longest", "validation"), [(10, 4000), (300, 200), (40_000, 3)])
def test_the_advice_holds_for_documents_of_any_length(make_shards, tmp_path, longest, validation):
    shards = make_shards([12 * validation], [validation], group_rows=1024, longest=longest)
    said = advice(shards.folder, "llmc", tmp_path / "an export")
    *files, context, batch = re.search(r"-i '(.*)' -j '(.*)' -t (\d+) -b (\d+)", said).groups()
    assert all(readers.llmc(pattern, int(batch), int(context)) for pattern in files)
    assert "set vocab_size to 65536" in said
    run_modded_nanogpt(said, steps=100)


def test_the_fraction_that_is_advised_mends_a_short_validation(tmp_path):
    said = advice(build(tmp_path, 600, **{"shards.validation_fraction": 0}), "llmc", tmp_path / "export")
    assert "can't run" in said
    fraction = float(re.search(r"shards.validation_fraction=([\d.]+)", said)[1])
    corpus = build(tmp_path, 600, **{"shards.validation_fraction": fraction})
    assert "-t 1024 -b 4" in advice(corpus, "llmc", tmp_path / "export")
    assert readers.llmc(f"{tmp_path}/export/webtext_val_*.bin")


@pytest.mark.parametrize("format", ["nanogpt", "llmc"])
def test_a_corpus_that_no_setting_can_mend(make_shards, tmp_path, format):
    said = advice(make_shards([3], []).folder, format, tmp_path / "export")
    assert "can't run" in said and "build from more text" in said


def test_megatron_is_given_its_files(corpus, tmp_path):
    prefixes = re.findall(r"-data-path (\S+)", advice(corpus, "megatron", tmp_path))
    assert sorted(f"{prefix}.idx" for prefix in prefixes) == sorted(map(str, tmp_path.glob("*.idx"))) != []


def test_each_of_nanochats_ranks_has_documents_even_after_a_takedown(corpus, tmp_path):
    corpus = shutil.copytree(corpus, tmp_path / "corpus")
    rows, train = published(corpus, "text"), sum(map(len, readers.nanochat(corpus / "text", "train")))
    assert train == Dataset.open(corpus).manifest.files_in("text", "train")[0].rows
    assert train + sum(map(len, readers.nanochat(corpus / "text", "validation"))) == len(rows)
    remove(corpus, ids=[row["id"] for row in rows[train:-8]], force=True)
    assert readers.nanochat(corpus / "text", "validation") == [[row["text"]] for row in rows[-8:]]
    assert not problems(Dataset.open(corpus))
