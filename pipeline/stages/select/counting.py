"""Counts what choosing must know of each document. No setting changes it, so no new choice reads text."""

import numpy as np
import pyarrow as pa
import xxhash

from webtext.kernels.compiling import lean_kernel
from webtext.kernels.strings import Strings, as_strings
from webtext.kernels.unicode import MARK, SPACE, decode_utf8, flags_of
from webtext.pipeline.common import ids
from webtext.pipeline.engine.layers import COLUMNS
from webtext.pipeline.engine.parts import Part, bundle, read
from webtext.pipeline.engine.stage import Phase, Stage, State, if_sent, input_parts, partitions
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.dedup.pieces import KEEPERS
from webtext.pipeline.stages.select import attributes
from webtext.schemas import tables


def _pieces_and_keepers(state: State) -> list[list[Part]]:
    keepers = state.output(KEEPERS)
    return [*input_parts(state), *bundle(keepers)] if keepers and state.input else []


def send_ids(task: Task[list[Part]]) -> None:
    """A document meets, in its id's partition, a row for each duplicate that dedup dropped in its favour."""
    rows = read(task.piece, ["id"])
    if task.piece[0].output == KEEPERS:
        task.send(ids.partition(rows["id"], task.partitions), rows, KEEPERS)
    else:
        places = pa.table(
            {"id": rows["id"], "piece": np.full(len(rows), task.index), "row": np.arange(len(rows))}
        )
        task.send(ids.partition(rows["id"], task.partitions), places)


def count_duplicates(task: Task[int]) -> None:
    places, keepers = list(task.receive_batches()), list(task.receive_batches(KEEPERS))
    if places and keepers:
        counts = pa.concat_tables(keepers).group_by("id", use_threads=False).aggregate([([], "count_all")])
        found = pa.concat_tables(places).join(counts, "id", join_type="inner", use_threads=False)
        task.send(found["piece"].to_numpy(), found.select(["row", "count_all"]))


def add_attributes(task: Task[list[Part]]) -> None:
    duplicates, start = np.zeros(sum(part.rows for part in task.piece), np.int64), 0
    for found in task.receive_batches():
        duplicates[found["row"].to_numpy()] = found["count_all"].to_numpy()
    for part in task.piece:
        added = pa.concat_tables(text_counts(batch["text"]) for batch in part.batches(["text"]))
        added = added.append_column(tables.DUPLICATES, [duplicates[start : start + part.rows]])
        added = added.append_column(tables.SITE_HASH, _site_hashes(read([part], attributes.URLS)))
        task.keep_part(part, changes=added, output=COLUMNS)
        task.advance(part.rows)
        start += part.rows


def _site_hashes(documents: pa.Table) -> pa.Array:
    sites = attributes.sites(documents).dictionary_encode()
    hashes = [xxhash.xxh3_64_intdigest(name.encode()) for name in sites.dictionary.to_pylist()]
    return pa.array(hashes, pa.uint64()).take(sites.indices).fill_null(0)


def text_counts(texts: pa.Array | pa.ChunkedArray) -> pa.Table:
    """Words are what `str.split` gives.

    >>> text_counts(pa.array(["two  words", "हिंदी"])).to_pydict()
    {'webtext.bytes': [10, 15], 'webtext.words': [2, 1], 'webtext.marks': [0, 3]}
    """
    strings, words, marks = as_strings(texts), np.zeros(len(texts), np.int64), np.zeros(len(texts), np.int64)
    _count(strings, words, marks)
    return pa.table({tables.BYTES: np.diff(strings.offsets), tables.WORDS: words, tables.MARKS: marks})


@lean_kernel
def _count(strings: Strings, words: np.ndarray, marks: np.ndarray) -> None:
    for row in range(len(words)):
        position, end = strings.offsets[row], strings.offsets[row + 1]
        follows_space, word_count, mark_count = True, 0, 0
        while position < end:
            code_point, position = decode_utf8(strings.data, position)
            flags = flags_of(code_point)
            is_space = (flags & SPACE != 0) | (code_point >> 2 == 7)  # Python splits at 0x1C to 0x1F too
            word_count += follows_space & (not is_space)
            mark_count += flags & MARK != 0
            follows_space = is_space
        words[row], marks[row] = word_count, mark_count


ATTRIBUTES = Stage(
    "select",
    variant="attributes",
    needs=("documents",),
    optional_needs=(KEEPERS,),
    gives=(tables.BYTES, tables.WORDS, tables.MARKS, tables.DUPLICATES, tables.SITE_HASH),
    adds_columns=True,
    input_bytes=lambda state: 100 * sum(part.rows for part in state.input),  # of ids and places
    phases=(
        Phase(send_ids, over=_pieces_and_keepers, weight=0.1),
        Phase(count_duplicates, over=if_sent(partitions), weight=0.1),
        Phase(add_attributes, over=input_parts),
    ),
)
