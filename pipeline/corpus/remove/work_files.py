"""Takes documents out of private/work. Only the files that hold one are written again.

A part keeps its old checksum in its record, so that no later run takes it for what its stage would make.
"""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from webtext.pipeline.corpus import takedowns
from webtext.pipeline.corpus.work import stored_records
from webtext.pipeline.engine import layers, records
from webtext.pipeline.engine.build import work_folder
from webtext.pipeline.engine.lifecycle import RECORD
from webtext.pipeline.engine.parts import WRITE_OPTIONS, Part, read
from webtext.pipeline.engine.records import KEPT
from webtext.pipeline.engine.task import RECEIPT
from webtext.pipeline.io import storage
from webtext.pipeline.stages.dedup.pieces import FINGERPRINTS
from webtext.pipeline.stages.score.cache import is_cache_file
from webtext.pipeline.stages.vocab.encoder import TOKENIZER
from webtext.schemas.manifest import Takedowns

_UNREADABLE = FileNotFoundError, pa.ArrowInvalid


class _Contents(NamedTuple):
    size: int
    rows: int


def clean(output: str, listed: Takedowns) -> None:
    """Finished stages' files and stored scores lose those rows. Whatever can't be searched for them goes."""
    folder, done = work_folder(output), list(stored_records(output))
    own = [part for record in done for part in record.parts if part.folder.startswith(f"{folder}/")]
    found = (
        each for part in own if part.output in (KEPT, records.LEDGER) for each in _matching(part, listed)
    )
    gone = pa.array({*listed.ids, *found}, pa.string())
    files = {file.path: file for part in own for file in (part, *part.layers)}
    wanted = {path for path, file in files.items() if file.output == TOKENIZER}
    paths = [*files.keys() - wanted, *filter(is_cache_file, storage.walk(folder))]
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        results = zip(paths, threads.map(partial(_clean_file, gone), paths), strict=True)
        left = {path: result for path, result in results if result}
    wanted |= left.keys()

    def as_it_is(part: Part) -> Part:
        as_recorded = _Contents(part.size, part.rows)
        own, top = (left.get(file.path, as_recorded) for file in (part, (part, *part.layers)[-1]))
        return replace(part, size=own.size, rows=top.rows, layers=tuple(map(as_it_is, part.layers)))

    for record in done:
        records.save(replace(record, parts=list(map(as_it_is, record.parts))), record.folder, RECORD)
        wanted.add(records.path_of(record.folder, RECORD))
        wanted |= {records.path_of(f"{folder}/{name}", RECEIPT) for name in record.caches}
    storage.remove(path for path in storage.walk(folder) if path not in wanted)
    storage.remove_empty_folders(folder)


def _matching(part: Part, listed: Takedowns) -> Iterator[str]:
    """The ids of its rows that are taken down. A repeated record has two: one in its file, one in a layer."""
    with suppress(*_UNREADABLE):
        names = [name for name in ("id", "source", "url", "final_url") if name in part.schema().names]
        versions = [read([each], names) for each in {part, replace(part, layers=())}] if "id" in names else []
        goes = sum(takedowns.matching(rows, listed) for rows in versions) > 0
        yield from (row_id for rows in versions for row_id in rows["id"].filter(goes).to_pylist())


def _clean_file(gone: pa.Array, path: str) -> _Contents | None:
    """What is left of the file, or None if it can't be searched."""
    with suppress(*_UNREADABLE):
        return _remove_rows(path, gone) if path.endswith(".arrow") else None
    return None


def _remove_rows(path: str, gone: pa.Array) -> _Contents | None:
    with storage.open_file(path) as old:
        schema = pa.ipc.open_file(old).schema
        has_ids = "id" in schema.names
        if not has_ids and schema.names not in (["record"], [FINGERPRINTS]):  # dedup's hashes
            return None
        one_column = pa.ipc.IpcReadOptions(included_fields=[schema.names.index("id") if has_ids else 0])
        column = pa.ipc.open_file(old, options=one_column).read_all()[0]
        if not has_ids or not pc.any(goes := pc.is_in(column, gone)).as_py():
            return _Contents(old.seek(0, os.SEEK_END), len(column))
        rows = pa.ipc.open_file(old).read_all()
    if layers.ROW not in schema.names and "text" in schema.names:  # so that its layers still fit
        rows = rows.append_column(layers.ROW, pa.array(layers.positions(rows)))
    rows = rows.filter(pc.invert(goes))
    with storage.create(path) as new:
        with pa.ipc.new_file(new, rows.schema, options=WRITE_OPTIONS) as writer:
            writer.write_table(rows)
        return _Contents(new.tell(), len(rows))
