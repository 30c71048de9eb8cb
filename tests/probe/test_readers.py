"""A real build and its exports, opened by other people's readers."""

import shutil
from itertools import chain

import duckdb
import pytest

from webtext import Loader
from webtext.cli import main

REASON = "needs the environment of scripts/test-probe.sh"
datasets = pytest.importorskip("datasets", reason=REASON)
polars = pytest.importorskip("polars", reason=REASON)
torch = pytest.importorskip("torch", reason=REASON)

SPLITS = ("train", "validation")


@pytest.fixture
def load(tmp_path):
    return lambda folder, *name, **options: datasets.load_dataset(
        str(folder), *name, cache_dir=str(tmp_path / "cache"), **options
    )


@pytest.fixture
def export(corpus, tmp_path):
    def run(format, *options):
        assert main(["export", str(corpus), "--format", format, "-o", str(tmp_path / format), *options]) == 0
        return tmp_path / format

    return run


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(("configuration", "field"), [((), "input_ids"), (("text",), "text")])
def test_datasets_reads_both_configurations(corpus, column, load, configuration, field, streaming):
    splits = load(corpus, *configuration, streaming=streaming)
    assert tuple(splits) == SPLITS
    for split, rows in splits.items():
        assert [row[field] for row in rows] == column(field, split)


def test_datasets_does_not_answer_for_a_rebuilt_folder_from_its_cache(
    corpus, make_build, column, load, tmp_path
):
    folder = shutil.copytree(corpus, tmp_path / "rebuilt")
    before = list(load(folder, split="train")["input_ids"])
    make_build(folder, seed=1)
    assert list(load(folder, split="train")["input_ids"]) == column("input_ids", folder=folder) != before


@pytest.mark.parametrize(("folder", "field"), [("tokens", "input_ids"), ("text", "text")])
def test_polars_and_duckdb_read_the_shards(corpus, column, folder, field):
    pattern = f"{corpus}/{folder}/train-*.parquet"
    assert polars.read_parquet(pattern)[field].to_list() == column(field)
    assert duckdb.read_parquet(pattern).to_arrow_table()[field].to_pylist() == column(field)


def test_polars_reads_the_ledger(corpus, column):
    kept = polars.read_parquet(f"{corpus}/ledger/*.parquet").filter(reason="kept")
    assert sorted(kept["id"]) == sorted(column("id") + column("id", "validation"))


def test_datasets_gives_packed_rows_as_tensors_that_a_model_takes(export, column, load):
    folder = export("packed", "--context", "64")
    splits = load(folder).with_format("torch")
    for split in SPLITS:
        stream, rows = list(chain(*column("input_ids", split))), splits[split][:]["input_ids"]
        assert (rows.dtype, rows.shape) == (torch.int64, (len(stream) // 64, 64))
        assert rows.flatten().tolist() == stream[: rows.numel()]
        assert polars.read_parquet(f"{folder}/{split}-*")["input_ids"].to_list() == rows.tolist()
        assert [ids for (ids,) in duckdb.read_parquet(f"{folder}/{split}-*").fetchall()] == rows.tolist()


def test_datasets_reads_json_lines(export, column, load):
    splits = load(export("jsonl"))
    assert {split: list(rows["text"]) for split, rows in splits.items()} == {
        split: column("text", split) for split in SPLITS
    }


@pytest.mark.filterwarnings("ignore")  # about the GPU libraries that Megatron would like
def test_megatron_reads_its_export(export, column):
    from megatron.core.datasets.indexed_dataset import IndexedDataset

    folder = export("megatron")
    for split in SPLITS:
        documents = IndexedDataset(f"{folder}/{split}_text_document")
        assert [documents[row].tolist() for row in range(len(documents))] == column("input_ids", split)
        assert documents.document_indices.tolist() == list(range(len(documents) + 1))


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.parametrize(("workers", "start_method"), [(0, None), (3, "fork"), (1, "spawn")])
def test_a_data_loader_gives_the_same_batches_with_any_workers(corpus, workers, start_method):
    options = {"context": 64, "batch_size": 4, "rank": 1, "world_size": 2}
    expected = [[part.tolist() for part in batch] for batch in Loader(corpus, **options)]
    batches = torch.utils.data.DataLoader(
        Loader(corpus, start=5, **options),
        batch_size=None,
        num_workers=workers,
        multiprocessing_context=start_method,
    )
    assert len(batches) == len(expected) - 5 > 20
    assert [[part.tolist() for part in batch] for batch in batches] == expected[5:]
