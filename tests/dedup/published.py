"""A finished build's manifest and text/, without the stages that would make them."""

import hashlib

import msgspec
import pyarrow.parquet as pq

from webtext.schemas import tables
from webtext.schemas.manifest import FileEntry, Manifest, StageEntry


def publish(folder, **splits):
    """Each split is a table of documents."""
    (folder / "text").mkdir(parents=True, exist_ok=True)
    files = []
    for split, table in splits.items():
        name = f"text/{split}-00000-of-00001.parquet"
        pq.write_table(tables.conform(table, tables.TEXT), folder / name, row_group_size=100)
        data = (folder / name).read_bytes()
        files.append(FileEntry(name, len(data), hashlib.sha256(data).hexdigest(), len(table)))
    stage = StageEntry("dedup", sum(map(len, splits.values())), {}, {}, {}, [], 0, 0, 0, 0, False)
    blank = dict.fromkeys(("key", "vocab_size", "end_of_text"))
    manifest = Manifest(
        webtext_version="0",
        until="dedup",
        sample=1,
        settings={},
        inputs=[],
        stages=[stage],
        files=files,
        **blank,
    )
    (folder / "manifest.json").write_bytes(msgspec.json.encode(manifest))
    return str(folder)


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
