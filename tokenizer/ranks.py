"""tiktoken's format: a line for each token, in base64, with its id. The merges are left to be worked out."""

import base64
import itertools
from collections.abc import Sequence

import numpy as np

from webtext.schemas.errors import UsageError
from webtext.tokenizer.description import ForeignDesign
from webtext.tokenizer.files import RANKS_SUFFIX, Files
from webtext.tokenizer.vocabulary import END_OF_TEXT, MOST_TOKENS, Vocabulary

Pair = tuple[int, int]


def write_ranks(vocabulary: Vocabulary) -> bytes:
    if np.any(np.diff(vocabulary.merges[:, 2]) <= 0):
        raise UsageError(
            "a .tiktoken file can't hold this vocabulary: its ids are not in the order of its merges"
        )
    if vocabulary.extras.composes or vocabulary.extras.matched_tokens:
        raise UsageError("a .tiktoken file can't hold this vocabulary's NFC step or added tokens")
    special = set(vocabulary.special_tokens.values())
    ordinary = ((token, id) for id, token in enumerate(vocabulary.tokens) if id not in special)
    return b"".join(b"%s %d\n" % (base64.b64encode(token), id) for token, id in ordinary)


def read_ranks(files: Files, special_names: Sequence[str]) -> Vocabulary:
    """The special tokens take the ids that the file leaves free, in order."""
    tokens = _parse(files)
    if missing := set(range(256)) - {token[0] for token in tokens.values() if len(token) == 1}:
        raise files.damaged(RANKS_SUFFIX, f"it has no token for the byte {min(missing)}")
    free_ids = (id for id in itertools.count() if id not in tokens)
    special = dict(zip(special_names, free_ids, strict=False))
    merges = _find_merges(files, tokens)
    tokens |= {id: name.encode() for name, id in special.items()}
    if gap := [id for id in range(len(tokens)) if id not in tokens]:
        raise files.damaged(RANKS_SUFFIX, f"no token has the id {gap[0]}")
    table = np.array([(*pair, id) for pair, id in merges.items()], np.int64).reshape(-1, 3)
    return Vocabulary([tokens[id] for id in range(len(tokens))], table, special, special[END_OF_TEXT])


def _parse(files: Files) -> dict[int, bytes]:
    tokens: dict[int, bytes] = {}
    seen = set()
    for number, line in enumerate(files.text(RANKS_SUFFIX).splitlines(), 1):
        if not line.strip():
            continue
        try:
            written, rank = line.split()
            token, id = base64.b64decode(written, validate=True), int(rank)
        except ValueError:
            raise files.damaged(RANKS_SUFFIX, f"line {number} is not a token in base64 and its id") from None
        if id in tokens or token in seen or not token or not 0 <= id < MOST_TOKENS:
            raise files.damaged(
                RANKS_SUFFIX, f"line {number} repeats a token or id, or its id is out of range"
            )
        tokens[id] = token
        seen.add(token)
    return tokens


def _find_merges(files: Files, tokens: dict[int, bytes]) -> dict[Pair, int]:
    """Each token's merge is the one way to cut it in two that the merges before it would arrive at."""
    earlier = {token: id for id, token in tokens.items() if len(token) == 1}
    lengths = set(map(len, tokens.values()))
    merges: dict[Pair, int] = {}
    halves: dict[int, Pair] = {}
    for id, token in sorted(item for item in tokens.items() if len(item[1]) > 1):
        for cut in range(1, len(token)):
            if cut in lengths and token[:cut] in earlier and token[cut:] in earlier:
                pair = earlier[token[:cut]], earlier[token[cut:]]
                if _stay_apart(*pair, merges, halves):
                    earlier[token], merges[pair], halves[id] = id, id, pair
                    break
        else:
            raise ForeignDesign(files, f"no merge of earlier tokens makes the token {token!r:.80}")
    return merges


def _stay_apart(left: int, right: int, merges: dict[Pair, int], halves: dict[int, Pair]) -> bool:
    """Whether two tokens' bytes, side by side, encode to those two.

    Undoes the merges next to the cut, latest first. None across it may outrank the one just undone, and of
    two with the same rank the left one goes first.
    """
    limit = MOST_TOKENS
    while merges.get((left, right), limit) >= limit:
        if left in halves and (right not in halves or left > right):
            left, limit = halves[left][1], left
        elif right in halves:
            right, limit = halves[right][0], right + 1
        else:
            return True
    return False
