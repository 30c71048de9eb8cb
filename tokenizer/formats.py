"""Reads Hugging Face's tokenizer.json, and GPT-2's vocab.json with merges.txt."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from webtext.schemas.errors import InputError, UsageError
from webtext.tokenizer.description import (
    PATTERN_KEY,
    Description,
    ForeignDesign,
    declared_special_tokens,
    end_of_text_id,
)
from webtext.tokenizer.files import CONFIG, MERGES, RANKS_SUFFIX, TOKENIZER, VOCAB, Files
from webtext.tokenizer.patterns import DEFAULT, Pattern, choose
from webtext.tokenizer.ranks import read_ranks
from webtext.tokenizer.vocabulary import (
    BYTE_SPELLINGS,
    ID_BITS,
    MOST_TOKENS,
    NO_EXTRAS,
    Extras,
    Vocabulary,
    crosses_pre_tokens,
    special_names,
    unspell,
)


def read_vocabulary(
    files: Files, extra_special: Sequence[str] = (), pattern: Pattern | None = None
) -> Vocabulary:
    """Raises ForeignDesign if our splitter and merges would not give the ids that the files define."""
    if RANKS_SUFFIX in files.contents:
        return _with_pattern(
            files, read_ranks(files, special_names(extra_special, pattern or DEFAULT)), pattern
        )
    if extra_special:
        raise UsageError(f"{files.source} lists its own special tokens: name them only for a .tiktoken file")
    if TOKENIZER in files.contents:
        return _read_description(files, pattern)
    if files.json(CONFIG).get("add_prefix_space"):
        raise ForeignDesign(files, "it adds a space before each text")
    lines = files.text(MERGES).splitlines()
    merges = [line for line in lines if line.strip() and not line.startswith("#version")]
    vocabulary = _assemble(files, files.json(VOCAB, dict[str, int]), merges, declared_special_tokens(files))
    return _with_pattern(files, vocabulary, pattern or _own_pattern(files))


def _read_description(files: Files, given: Pattern | None) -> Vocabulary:
    description = files.json(TOKENIZER, Description)
    if difference := description.difference():
        raise ForeignDesign(files, difference)
    if not (pattern := description.pattern(given or _own_pattern(files))):
        raise ForeignDesign(files, "it splits text in another way")
    if given and (given.family, given.max_digits) != (pattern.family, pattern.max_digits):
        raise UsageError(f"{files.source} records its own pattern, which is not the one that was given")
    added, extras = {token.content: token.id for token in description.added_tokens}, description.extras(files)
    listed = description.model.vocab
    if extras.takes_whole and not all(crosses_pre_tokens([*map(str.encode, added.keys() & listed)], pattern)):
        raise ForeignDesign(files, "it takes an added token for a word")
    vocabulary = _assemble(files, listed | added, description.model.merges, list(added), extras)
    return replace(vocabulary, pattern=pattern)


def _own_pattern(files: Files) -> Pattern | None:
    regex = files.json(CONFIG).get(PATTERN_KEY)
    try:
        return choose(regex) if isinstance(regex, str) else None
    except UsageError as error:
        raise files.damaged(CONFIG, error) from None


def _with_pattern(files: Files, vocabulary: Vocabulary, pattern: Pattern | None) -> Vocabulary:
    """These formats don't say how text is split, but the tokens betray a pattern looser than GPT-2's."""
    if pattern:
        return replace(vocabulary, pattern=pattern)
    tokens = [vocabulary.tokens[id] for id in vocabulary.merges[:, 2].tolist()]
    for token in itertools.compress(tokens, crosses_pre_tokens(tokens)):
        raise InputError(
            f"{files.source} does not record its pattern, so give that: "
            f"GPT-2's would cut its token {token.decode(errors='replace')!r}"
        )
    return vocabulary


def _assemble(
    files: Files, ids: dict[str, int], merges: Sequence[Any], named: Sequence[str], extras: Extras = NO_EXTRAS
) -> Vocabulary:
    names = sorted(ids, key=ids.__getitem__)
    for first, second in itertools.pairwise(names):
        if ids[first] == ids[second]:
            raise files.damaged(_name(files, VOCAB), f"{first!r} and {second!r} share the id {ids[first]}")
    if names and not 0 <= ids[names[0]] <= ids[names[-1]] < MOST_TOKENS >= len(merges):
        raise ForeignDesign(files, f"its ids and merges are not numbered from 0 to at most {MOST_TOKENS:,}")
    table = _merge_table(files, ids, merges)
    if names and ids[names[-1]] >= len(names):
        raise ForeignDesign(files, "its ids skip a number")
    if missing := set(BYTE_SPELLINGS) - ids.keys():
        raise ForeignDesign(files, f"it has no token for the byte {BYTE_SPELLINGS.index(min(missing))}")
    is_made = np.zeros(len(ids), np.bool_)
    is_made[table[:, 2]] = is_made[[ids[name] for name in BYTE_SPELLINGS]] = True
    special = {names[id]: id for id in np.flatnonzero(~is_made).tolist()}
    if extras.takes_whole:  # an ordinary token then needs no merge
        special = {name: id for name, id in special.items() if name in named}
    for name in special:
        halves = ((name[:cut], name[cut:]) for cut in range(1, min(len(name), 1000)))
        if name not in named and any(left in ids and right in ids for left, right in halves):
            raise _mismatch(files, f"no merge makes the token {name!r}")
    tokens = [name.encode() if name in special else unspell(name) for name in names]
    if None in tokens:
        raise _mismatch(files, f"the token {names[tokens.index(None)]!r} is not made of bytes")
    special = {name: id for name, id in special.items() if name not in extras.matched_tokens}
    return Vocabulary(tokens, table, special, end_of_text_id(files, ids), extras=extras)  # type: ignore[arg-type]


def _merge_table(files: Files, ids: dict[str, int], merges: Sequence[Any]) -> np.ndarray:
    numbers: list[int] = []
    for number, merge in enumerate(merges, 1):
        try:
            left, right = merge.split() if isinstance(merge, str) else merge
            numbers += ids[left], ids[right], ids[left + right]
        except ValueError:
            problem = f"merge {number} is not two tokens: {merge!r:.80}"
            raise files.damaged(_name(files, MERGES), problem) from None
        except KeyError as error:
            raise _mismatch(files, f"merge {number} needs the token {error}, which is not listed") from None
    table = np.array(numbers, np.int64).reshape(-1, 3)
    if not np.diff(np.sort(table[:, 0] << ID_BITS | table[:, 1])).all():
        raise ForeignDesign(files, "it lists a merge twice")
    return table


def _name(files: Files, part: str) -> str:
    """The file that holds the tokens, or the merges."""
    return part if part in files.contents else TOKENIZER


def _mismatch(files: Files, problem: str) -> InputError:
    halves = f"{VOCAB} and {MERGES}" if MERGES in files.contents else "the tokens and merges"
    return InputError(f"{halves} of {files.source} do not match: {problem}")
