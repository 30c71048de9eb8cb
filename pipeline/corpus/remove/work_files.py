"""Takes documents out of private/work. Only the files that hold one are written again.

A part keeps its old checksum in its record, so that no later run takes it for what its stage would make.
"""

from collections.abc import Iterator
from contextlib import suppress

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


def clean(output: str, listed: Takedowns) -> None:
    """Finished stages' files and stored scores lose those rows. Whatever can't be searched for them goes."""
    folder, done = work_folder(output), list(stored_records(output))
    own = [part for record in done for part in record.parts if part.folder.startswith(f"{folder}/")]
    found = (
        row_id for part in own if part.output in (KEPT, records.LEDGER) for row_id in _matching(part, listed)
    )
    gone = pa.array({*listed.ids, *found}, pa.string())
    files = {file.path: file for part in own for file in (part, *part.layers)}
    wanted = {path for path, file in files.items() if file.output == TOKENIZER}
    changed: dict[str, int] = {}  # how many rows each has left
    for path in (*files.keys() - wanted, *filter(is_cache_file, storage.walk(folder))):
        with suppress(*_UNREADABLE):
            if path.endswith(".arrow") and _remove_rows(path, gone, changed):
                wanted.add(path)

    def as_it_is(part: Part) -> Part:
        size = storage.describe(part.path).size if part.path in changed else part.size
        rows = changed.get((part, *part.layers)[-1].path, part.rows)
        return replace(part, size=size, rows=rows, layers=tuple(map(as_it_is, part.layers)))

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


def _remove_rows(path: str, gone: pa.Array, changed: dict[str, int]) -> bool:
    """Whether the file is now free of them."""
    with storage.open_file(path) as old:
        schema = pa.ipc.open_file(old).schema
        if "id" not in schema.names:
            return schema.names in (["record"], [FINGERPRINTS])  # dedup's hashes
        only_ids = pa.ipc.IpcReadOptions(included_fields=[schema.get_field_index("id")], use_threads=False)
        goes = pc.is_in(pa.ipc.open_file(old, options=only_ids).read_all()["id"], gone)
        if not pc.any(goes).as_py():
            return True
        rows = pa.ipc.open_file(old).read_all()
    if layers.ROW not in schema.names and "text" in schema.names:  # so that its layers still fit
        rows = rows.append_column(layers.ROW, pa.array(layers.positions(rows)))
    rows = rows.filter(pc.invert(goes))
    with storage.create(path) as new, pa.ipc.new_file(new, rows.schema, options=WRITE_OPTIONS) as writer:
        writer.write_table(rows)
    changed[path] = len(rows)
    return True
