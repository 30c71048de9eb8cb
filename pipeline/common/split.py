"""Which splits a document is in.

select gives a document a count of copies for each training split, in a column, and budget changes it.
Documents without such columns are in `train`, once.

Every document has a split hash, which is a 64-bit hash of its id. It is held out for validation if `train`
takes it and that hash is below the cutoff, which the holdout stage chooses. It is then in no training split.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import ids
from webtext.pipeline.engine.parts import Part, read
from webtext.schemas.settings import MAIN, TRAIN, VALIDATION

# Prefixes of columns, which a split's name follows. The last two are there only if some split has a budget.
COPIES, SCORE, GROUP = "webtext.copies.", "webtext.score.", "webtext.group."
SAMPLED = "webtext.sampled"  # whether a budget takes it when tokens are estimated from bytes

CUTOFF = "validation_cutoff"  # the output that holds it
NEVER = np.iinfo(np.uint64).max  # the split hash of a document that can't be held out
ORIGINAL_ID = "original_id"  # of the document that `webtext ask` rewrote


def names_in(schema: pa.Schema) -> list[str]:
    """The names of the training splits, in order."""
    return [name.removeprefix(COPIES) for name in schema.names if name.startswith(COPIES)] or [TRAIN]


def columns_in(schema: pa.Schema) -> list[str]:
    """The columns that tell which splits a document is in."""
    wanted = ("id", "source", "train_only", ORIGINAL_ID, SAMPLED)
    return [name for name in schema.names if name in wanted or name.startswith(COPIES)]


def copies(documents: pa.Table, split: str) -> np.ndarray:
    if COPIES + split not in documents.column_names:
        return np.ones(len(documents), np.int32)
    return documents[COPIES + split].to_numpy()


def read_cutoff(parts: Sequence[Part]) -> int:
    return read(parts)["cutoff"][0].as_py() if parts else 0


def is_validation(documents: pa.Table, cutoff: int) -> np.ndarray:
    return is_held_out(split_hashes(documents), copies(documents, TRAIN), cutoff)


def is_held_out(hashes: np.ndarray, train_copies: np.ndarray, cutoff: int) -> np.ndarray:
    return (hashes < np.uint64(cutoff)) & (train_copies > 0)


def with_validation(
    by_split: Mapping[str, np.ndarray], hashes: np.ndarray, cutoff: int
) -> dict[str, np.ndarray]:
    """Each document's copies by split, once the held-out ones have moved to validation."""
    moves = is_held_out(hashes, by_split[TRAIN], cutoff)
    return {name: counts * ~moves for name, counts in by_split.items()} | {VALIDATION: moves * 1}


def split_hashes(documents: pa.Table) -> np.ndarray:
    """Hashes the id that a document would have in the source `main`, so all builds hold out the same ones."""
    sources = documents["source"].fill_null(MAIN).combine_chunks().dictionary_encode()
    hashes = np.zeros(len(documents), np.uint64)
    for number, source in enumerate(sources.dictionary.to_pylist()):
        is_own = sources.indices.to_numpy() == number
        hashes[is_own] = split_hashes_in(
            source, documents["id"] if is_own.all() else documents["id"].filter(is_own)
        )
    return np.where(
        documents["train_only"].fill_null(False).to_numpy() | is_rewrite(documents), NEVER, hashes
    )


def split_hashes_in(source: str, own_ids: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return ids.hashes(ids.in_source(own_ids, source), ids.Purpose.VALIDATION)


def is_rewrite(documents: pa.Table) -> np.ndarray:
    """Other data sets have a field of that name too, so its value must be one of our ids."""
    index = documents.schema.get_field_index(ORIGINAL_ID)
    if index < 0 or documents[index].type not in (pa.string(), pa.large_string()):
        return np.zeros(len(documents), bool)
    is_id = pc.match_substring_regex(documents[index], f"^[0-9a-f]{{{ids.ID_LENGTH}}}$")
    return np.array(is_id.fill_null(False))
