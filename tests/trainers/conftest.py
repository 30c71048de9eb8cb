import datetime
import hashlib
import itertools
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pytest

from webtext.pipeline.stages.shards.parquet import open_writer
from webtext.schemas import tables
from webtext.schemas.manifest import FileEntry, Manifest

TEXTS = ['a "quote"\\ and\ttab', "line\nbreaks\r\n\u2028", "日本語 🙂", "\x00\x1b[31m"]
ID_LISTS = pa.list_(pa.int32())
CREATED = datetime.datetime(2017, 12, 31, 23, 59, 59, tzinfo=datetime.UTC)


class Shards(NamedTuple):
    folder: Path
    rows: dict  # split -> each shard's ids
    end_of_text: int

    @property
    def documents(self):
        return {split: pa.chunked_array(rows, ID_LISTS).to_pylist() for split, rows in self.rows.items()}

    def stream(self, split="train"):
        return list(itertools.chain(*self.documents[split]))


@pytest.fixture
def make_shards(tmp_path):
    """Writes a build by hand. In a small one only end-of-text occurs twice, so a token tells its position."""
    numbers = itertools.count()

    def make(
        train=(23, 1, 30), validation=(5,), *, vocab_size=65536, group_rows=4, longest=40, seed=0, **others
    ):
        folder, random = tmp_path / f"build{next(numbers)}", np.random.default_rng(seed)
        end_of_text, written = vocab_size - 1, 0
        schema = tables.tokens_schema(pa.uint16() if vocab_size <= 65536 else pa.uint32())
        splits = {"train": train, **others, "validation": validation}
        files, documents = [], {split: [] for split in splits}

        def describe(path, *counts):
            data = (folder / path).read_bytes()
            files.append(FileEntry(path, len(data), hashlib.sha256(data).hexdigest(), *counts))

        def write(path, table, tokens=None):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with open(folder / path, "wb") as file, open_writer(file, table.schema) as writer:
                writer.write_table(table, row_group_size=group_rows)
            describe(path, len(table), tokens)

        for split, shards in splits.items():
            for index, count in enumerate(shards):
                ends = np.cumsum(random.integers(0, longest, count) + 1)
                ids = end_of_text - 1 - np.arange(written, written + ends[-1], dtype=np.int32) % end_of_text
                ids[ends - 1], written = end_of_text, written + len(ids)
                rows = pa.ListArray.from_arrays(np.append(0, ends), ids, ID_LISTS)
                names = [f"{split}{sum(shards[:index]) + row}" for row in range(count)]
                documents[split].append(rows)
                name = f"{split}-{index:05}-of-{len(shards):05}.parquet"
                tokens = pa.table({"id": names, "input_ids": rows})
                write(f"tokens/{name}", tables.conform(tokens, schema), len(ids))
                text = pa.table({"id": names, "text": (TEXTS * count)[:count], "created": [CREATED] * count})
                write(f"text/{name}", tables.conform(text, tables.TEXT))
        (folder / "tokenizer").mkdir()
        (folder / "tokenizer/merges.txt").write_text("#\n")
        describe("tokenizer/merges.txt")
        manifest = Manifest(
            webtext_version="0",
            key=None,
            until="shards",
            sample=1.0,
            settings={"splits": {name: {} for name in others}},
            inputs=[],
            stages=[],
            vocab_size=vocab_size,
            end_of_text=end_of_text,
            files=files,
        )
        (folder / "manifest.json").write_bytes(msgspec.json.encode(manifest))
        return Shards(folder, documents, end_of_text)

    return make


@pytest.fixture
def shards(make_shards):
    return make_shards()
