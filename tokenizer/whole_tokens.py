"""Finds a token by its bytes, for a vocabulary that takes a pre-token whole before it tries any merge."""

from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import as_int, inlined, lean_kernel
from webtext.kernels.hashing import hash_bytes, table_size
from webtext.tokenizer.batches import join_bytes
from webtext.tokenizer.vocabulary import Vocabulary


class WholeTokens(NamedTuple):
    ids: np.ndarray  # a hash table, with -1 in its free slots
    data: np.ndarray  # token `id` is `data[offsets[id]:offsets[id + 1]]`
    offsets: np.ndarray


def index_tokens(vocabulary: Vocabulary) -> WholeTokens:
    tokens = list(vocabulary.tokens)
    for id in (vocabulary.special_tokens | vocabulary.extras.matched_tokens).values():
        tokens[id] = b""
    whole = WholeTokens(np.full(table_size(len(tokens)), -1, np.int32), *join_bytes(tokens))
    _fill(whole)
    return whole


@inlined
def whole_id(whole: WholeTokens, data: np.ndarray, start: int, end: int) -> int:
    """The token that is `data[start:end]`, or -1."""
    return as_int(whole.ids[_slot(whole, data, start, end)])


@inlined
def _slot(whole: WholeTokens, data: np.ndarray, start: int, end: int) -> int:
    slot = as_int(hash_bytes(data, start, end)) & len(whole.ids) - 1
    while whole.ids[slot] >= 0:
        first, position = whole.offsets[whole.ids[slot]], start
        if whole.offsets[whole.ids[slot] + 1] - first == end - start:
            while position < end and data[position] == whole.data[first + position - start]:
                position += 1
            if position == end:
                break
        slot = slot + 1 & len(whole.ids) - 1
    return slot


@lean_kernel
def _fill(whole: WholeTokens) -> None:
    for id in range(len(whole.offsets) - 1):
        if whole.offsets[id] < whole.offsets[id + 1]:
            whole.ids[_slot(whole, whole.data, whole.offsets[id], whole.offsets[id + 1])] = id
