"""tiktoken's format: a line for each token, in base64, with its id. The merges are left to be worked out."""

import base64
import itertools
from collections.abc import Sequence

import numpy as np

from webtext.schemas.errors import UsageError
from webtext.tokenizer.description import ForeignDesign
from webtext.tokenizer.files import RANKS_SUFFIX, Files
from webtext.tokenizer.vocabulary import END_OF_TEXT, MOST_TOKENS, Vocabulary, special_names


def write_ranks(vocabulary: Vocabulary) -> bytes:
    if np.any(np.diff(vocabulary.merges[:, 2]) <= 0):
        raise UsageError(
            "a .tiktoken file can't hold this vocabulary: its ids are not in the order of its merges"
        )
    special = set(vocabulary.special_tokens.values())
    ordinary = ((token, id) for id, token in enumerate(vocabulary.tokens) if id not in special)
    return b"".join(b"%s %d\n" % (base64.b64encode(token), id) for token, id in ordinary)


def read_ranks(files: Files, extra_special: Sequence[str]) -> Vocabulary:
    """The special tokens take the ids that the file leaves free, in order."""
    tokens = _parse(files)
    ids = {token: id for id, token in tokens.items()}
    if missing := [byte for byte in range(256) if bytes([byte]) not in ids]:
        raise files.damaged(RANKS_SUFFIX, f"it has no token for the byte {missing[0]}")
    free_ids = (id for id in itertools.count() if id not in tokens)
    special = dict(zip(special_names(extra_special), free_ids, strict=False))
    merges = []
    for id, token in sorted(tokens.items()):
        if len(token) > 1:
            halves = _halves(token, ids)
            if len(halves) != 2:
                raise ForeignDesign(files, f"no merge of earlier tokens makes the token {token!r}")
            merges.append((ids[halves[0]], ids[halves[1]], id))
    tokens |= {id: name.encode() for name, id in special.items()}
    if gap := [id for id in range(len(tokens)) if id not in tokens]:
        raise files.damaged(RANKS_SUFFIX, f"no token has the id {gap[0]}")
    table = np.array(merges, np.int64).reshape(-1, 3)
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


def _halves(token: bytes, ids: dict[bytes, int]) -> list[bytes]:
    """What the tokens of lower id make of `token`. For a token that BPE learnt, that is its merge."""
    parts = [token[place : place + 1] for place in range(len(token))]
    limit = ids[token]
    while len(parts) > 2:
        ranks = [ids.get(left + right, limit) for left, right in itertools.pairwise(parts)]
        best, place, merged = min(ranks), 0, []
        if best >= limit:
            break
        while place < len(parts):
            step = 2 if place < len(ranks) and ranks[place] == best else 1
            merged.append(parts[place] + parts[place + 1] if step == 2 else parts[place])
            place += step
        parts = merged
    return parts
