"""The order of merit, and exact places in it, found without holding or sorting the documents.

A key is 16 bytes that sort best first: the score, and then a hash of the id.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

import numpy as np

KEY = np.dtype("S16")
LAST = b"\xff" * KEY.itemsize  # no key comes after it
ROWS_HELD = 4_000_000

# Each call goes through the same documents again, as batches of keys and of their weights.
Weighed: TypeAlias = Callable[[], Iterable[tuple[np.ndarray, np.ndarray]]]

_SIGN = np.uint64(2**63)
_DIGITS = np.dtype((">u2", KEY.itemsize // 2))


class Crossing(NamedTuple):
    """The document at which the weights, added up best first, reach a target."""

    key: bytes
    before: int  # the weight of all the better ones
    weight: int


def keys_of(scores: np.ndarray | None, hashes: np.ndarray) -> np.ndarray:
    """A score of NaN comes last."""
    first = hashes
    if scores is not None:
        bits = (scores + 0.0).view(np.uint64)  # the sum turns -0 into 0
        first = np.where(np.isnan(scores), ~np.uint64(0), np.where(bits & _SIGN, bits, ~bits ^ _SIGN))
    return np.stack([first, hashes], axis=1).astype(">u8").view(KEY).ravel()


def just_before(key: bytes) -> bytes:
    return (int.from_bytes(key) - 1).to_bytes(KEY.itemsize)


def crossing(read: Weighed, target: int) -> Crossing | None:
    """None if all the weights fall short of `target`, which is above 0.

    Each pass settles two more bytes of the key. Once few documents begin so, they are held in memory.
    """
    prefix, before = np.empty(0, ">u2"), 0
    for place in range(_DIGITS.shape[0]):
        totals, held, count = np.zeros(2**16, np.int64), [], 0
        for keys, weights in read():
            digits = np.ascontiguousarray(keys).view(">u2").reshape(-1, *_DIGITS.shape)
            matches = (digits[:, :place] == prefix).all(axis=1)
            np.add.at(totals, digits[matches, place], weights[matches])
            if (count := count + int(matches.sum())) <= ROWS_HELD:
                held.append((keys[matches], weights[matches]))
        if count <= ROWS_HELD:
            read = held.copy
        digit = int(np.searchsorted(totals.cumsum(), target - before))
        if digit == len(totals):
            return None
        prefix, before = np.append(prefix, digit).astype(">u2"), before + int(totals[:digit].sum())
    return Crossing(prefix.tobytes(), before, int(totals[digit]))


class Filling(NamedTuple):
    """Documents that make up a weight. One is in if the first limit at or after its key allows its weight."""

    last_keys: list[bytes]
    most_weights: list[int]
    weight: int

    def holds(self, keys: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Held-out documents weigh nothing. They are in up to the first document that is passed over."""
        limits = np.searchsorted(np.array(self.last_keys, KEY), keys)
        return (weights <= np.array([*self.most_weights, -1])[limits]) & ((weights > 0) | (limits == 0))


def fill(read: Weighed, target: int, slack: int) -> Filling:
    """The best documents whose weights come within `slack` of the target, as far as any do.

    A document that would overshoot by more is passed over, and the next best that fit take its place.
    """
    last_keys: list[bytes] = []
    most_weights, left = [np.iinfo(np.int64).max], target

    def fitting() -> Iterable[tuple[np.ndarray, np.ndarray]]:
        for keys, weights in read():
            fits = (weights <= most_weights[-1]) & (keys > last_keys[-1] if last_keys else True)
            yield keys[fits], weights[fits]

    while left > (slack if last_keys else 0):
        if not (found := crossing(fitting, left)):
            left -= sum(int(weights.sum()) for _, weights in fitting())
            return Filling([*last_keys, LAST], most_weights, target - left)
        left -= found.before
        if found.weight - left <= min(left, slack):
            return Filling([*last_keys, found.key], most_weights, target - left + found.weight)
        last_keys.append(just_before(found.key))
        most_weights.append(left + slack)
    return Filling(last_keys, most_weights[:-1], target - left)
