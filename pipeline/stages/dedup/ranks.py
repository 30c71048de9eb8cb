"""Which copy stays: the one in an earlier build, in the source listed first, with more karma, posted first,
or with the lower id.

A rank is 30 bytes that sort in that order. It names its document too, since it holds the build and the id.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common.ids import ID_LENGTH

COLUMNS = ("id", "karma", "created")  # not `fetched`, which would let the crawl's timing decide
THIS_BUILD = 2**15  # and above it, for each further source of this build

_FIELDS = np.dtype([("build", ">u2"), ("karma", ">u8"), ("created", ">u8"), ("id", f"V{ID_LENGTH // 2}")])
RANK = np.dtype(f"S{_FIELDS.itemsize}")


def ranks_of(documents: pa.Table, build: int, sources: Sequence[str] = ()) -> np.ndarray:
    """A document without karma, or without a date, comes after those that have one."""
    ranks = np.empty(len(documents), _FIELDS)
    ranks["build"] = build
    if build == THIS_BUILD and len(sources) > 1:
        ranks["build"] = build + pc.index_in(documents["source"], pa.array(sources)).to_numpy()
    ranks["karma"] = ~_unsigned(documents["karma"].fill_null(-(2**63)))
    ranks["created"] = _unsigned(documents["created"].cast(pa.int64()).fill_null(2**63 - 1))
    ranks["id"] = np.frombuffer(bytes.fromhex("".join(documents["id"].to_pylist())), _FIELDS["id"])
    return ranks.view(RANK)


def builds_of(ranks: np.ndarray) -> np.ndarray:
    return np.minimum(ranks.view(_FIELDS)["build"], THIS_BUILD)


def ids_of(ranks: np.ndarray) -> list[str]:
    return [raw.hex() for raw in ranks.view(_FIELDS)["id"].tolist()]


def _unsigned(numbers: pa.ChunkedArray) -> np.ndarray:
    """In the same order as the signed numbers."""
    return numbers.to_numpy().view(np.uint64) ^ np.uint64(2**63)
