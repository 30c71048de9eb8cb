"""The terms that a model knows, which are words and pairs of words, and their weight in a text."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from webtext.kernels.compiling import as_int, inlined, lean_kernel
from webtext.kernels.strings import Strings
from webtext.pipeline.common.matching.words import Hashes, hash_words

MAX_TERMS = 65_000  # words, and as many pairs
COMMON_RANKS = (32, 1_000, 12_000)  # the share of a text's words within each of these is a measure of style

_ODD = np.uint64(0x9E3779B97F4A7C15)
_SLOT_BITS, _TERM_BITS = np.uint64(19), np.uint64(17)
_SLOT_MASK = np.uint64(2**19 - 1)
_COUNT_WEIGHTS = np.append(0, 1 + np.log(np.arange(1, 256))).astype(np.float32)


class Vocabulary(NamedTuple):
    """The words come first, and among them the commonest. A term's number is its place here."""

    hashes: np.ndarray  # uint64
    rarity: np.ndarray  # float32: the root of the inverse document frequency
    words: int


class TermTable(NamedTuple):
    """A vocabulary as a hash table in which no two terms share a slot, so a look-up takes no branch."""

    slots: np.ndarray  # uint32: 15 more bits of the term's hash, and then its number
    rarity: np.ndarray  # with a zero at the end, for the number that all unknown terms get
    words: int


class Terms(NamedTuple):
    """For each word of some texts, its term and that of the pair which it ends."""

    words: np.ndarray  # int32
    pairs: np.ndarray  # int32; a text's first word ends no pair, and its value here means nothing
    offsets: np.ndarray  # int64: where each text starts


class TermWeights(NamedTuple):
    """A sparse matrix in CSR form: a row of unit length for each text, and a column for each term."""

    values: np.ndarray  # float32
    terms: np.ndarray  # int32
    offsets: np.ndarray  # int64


@inlined
def pair_hash(first: Any, second: Any) -> Any:
    """Python can call it too, on arrays."""
    return (first * _ODD + second) >> np.uint64(1)


def learn_vocabulary(batches: Iterable[Strings]) -> Vocabulary:
    """The terms that occur in the most texts, and in at least two. Of two with one slot, the first stays."""
    texts = [text for batch in batches for text in hash_words(batch).rows()]
    words, word_counts = _commonest(texts)
    pairs, pair_counts = _commonest(pair_hash(text[:-1], text[1:]) for text in texts)
    hashes, counts = np.append(words, pairs), np.append(word_counts, pair_counts)
    kept = np.sort(np.unique(hashes & _SLOT_MASK, return_index=True)[1])
    rarity = np.sqrt(1 + np.log(len(texts) / counts[kept]))
    return Vocabulary(hashes[kept], rarity.astype(np.float32), int((kept < len(words)).sum()))


def _commonest(texts: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    distinct = [ordered[np.diff(ordered, append=~np.uint64(0)) != 0] for ordered in map(np.sort, texts)]
    hashes, counts = np.unique(np.concatenate(distinct), return_counts=True)
    hashes, counts = hashes[counts > 1], counts[counts > 1]
    order = np.argsort(-counts, kind="stable")[:MAX_TERMS]
    return hashes[order], counts[order]


def term_table(vocabulary: Vocabulary) -> TermTable:
    hashes = vocabulary.hashes
    slots = np.full(1 << int(_SLOT_BITS), len(hashes), np.uint32)
    slots[hashes & _SLOT_MASK] = hashes >> _SLOT_BITS << _TERM_BITS | np.arange(len(hashes), dtype=np.uint64)
    return TermTable(slots, np.append(vocabulary.rarity, np.float32(0)), vocabulary.words)


def find_terms(words: Hashes, table: TermTable) -> Terms:
    singles, pairs = np.empty((2, len(words.values)), np.int32)
    terms = Terms(singles, pairs, words.offsets)
    _look_up(words.values, table, terms)
    return terms


def weigh_terms(terms: Terms, table: TermTable) -> tuple[TermWeights, np.ndarray]:
    """Also, for each text: its words, its distinct known words, and its words within each of COMMON_RANKS."""
    room = 2 * len(terms.words) + 1
    found = TermWeights(np.empty(room, np.float32), np.empty(room, np.int32), np.zeros_like(terms.offsets))
    tallies = np.zeros((len(terms.offsets) - 1, 2 + len(COMMON_RANKS)), np.int64)
    _weigh(terms, table, np.zeros(len(table.rarity), np.uint16), found, tallies)
    return TermWeights(
        found.values[: found.offsets[-1]], found.terms[: found.offsets[-1]], found.offsets
    ), tallies


@lean_kernel
def _look_up(hashes: np.ndarray, table: TermTable, terms: Terms) -> None:
    for place in range(len(hashes)):
        terms.words[place] = _term_of(table, hashes[place])
    for place in range(len(hashes)):
        terms.pairs[place] = _term_of(table, pair_hash(hashes[np.uint64(max(place - 1, 0))], hashes[place]))


@lean_kernel
def _weigh(
    terms: Terms, table: TermTable, counts: np.ndarray, found: TermWeights, tallies: np.ndarray
) -> None:
    """`counts` has a place for each term, and is all zero between texts. A window can't overflow it."""
    end = 0
    for row in range(len(terms.offsets) - 1):
        first, last, start = terms.offsets[row], terms.offsets[row + 1], end
        end += _count(terms.words[first:last], counts, found.terms[end:])
        _tally(table, counts, found.terms[start:end], tallies[row])
        end += _count(terms.pairs[first + 1 : last], counts, found.terms[end:])
        _to_unit_length(table, counts, found.terms[start:end], found.values[start:end])
        found.offsets[row + 1] = end


@inlined
def _term_of(table: TermTable, key: np.uint64) -> np.uint64:
    """One unknown term in some 100,000 is taken for a known one."""
    difference = np.uint32(table.slots[key & _SLOT_MASK] ^ key >> _SLOT_BITS << _TERM_BITS)
    return min(np.uint64(difference), np.uint64(len(table.rarity) - 1))


@inlined
def _count(terms: np.ndarray, counts: np.ndarray, distinct: np.ndarray) -> int:
    """Lists the terms that were not yet counted in `distinct`, and returns how many they are."""
    new = 0
    for term in terms:
        distinct[np.uint64(new)] = term
        new += counts[np.uint64(term)] == 0
        counts[np.uint64(term)] += 1
    return new


@inlined
def _tally(table: TermTable, counts: np.ndarray, words: np.ndarray, tally: np.ndarray) -> None:
    total, known, first, second, third = 0, 0, 0, 0, 0
    for word in words:
        count = as_int(counts[np.uint64(word)])
        total, known = total + count, known + (word < table.words)
        first += count * (word < min(COMMON_RANKS[0], table.words))
        second += count * (word < min(COMMON_RANKS[1], table.words))
        third += count * (word < min(COMMON_RANKS[2], table.words))
    tally[0], tally[1], tally[2], tally[3], tally[4] = total, known, first, second, third


@inlined
def _to_unit_length(table: TermTable, counts: np.ndarray, terms: np.ndarray, values: np.ndarray) -> None:
    squares = 1e-9
    for place in range(len(terms)):
        term = np.uint64(terms[place])
        values[place] = (
            _COUNT_WEIGHTS[np.uint64(min(counts[term], len(_COUNT_WEIGHTS) - 1))] * table.rarity[term]
        )
        squares += values[place] * values[place]
        counts[term] = 0
    scale = np.float32(1 / np.sqrt(squares))
    for place in range(len(values)):
        values[place] *= scale
