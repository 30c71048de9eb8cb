"""Finds notices that a site serves in place of its page.

A notice addresses the reader, and an article about notices only quotes or reports them. So a text has a
notice if a sentence holds a stock phrase that is neither quoted nor reported. The notice is those sentences,
and all that address the reader on the same topics. The phrases are in notices.toml.
"""

import re
import tomllib
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.stages.filter.quality.keywords import Keywords
from webtext.pipeline.stages.filter.quality.lines import NOT_WORD, WORD

WORD_EDGE = r"(?:^|$|[^0-9a-z_ß-öø-ɏ])"  # as \b, but an accented letter is a letter too
LABEL_LENGTH = 45  # a heading or button this short addresses the reader without saying "you"
SENTENCE_END = r"([.!?؟۔।॥][\"”»]? |[。！？])"
QUOTATION = r'"[^"\n]+"|[“„][^“”\n]+[”“]|«[^»\n]+»|「[^」\n]+」|‘[^’\n]+’|(^| )\'[^\n]+?\'\B'


def notice_shares(texts: pa.Array, is_short: np.ndarray) -> dict[str, np.ndarray]:
    """For each kind of notice, the share of each text that it takes up. Only short texts are looked at."""
    _, phrases, cues = _patterns()
    shares = {kind: np.zeros(len(texts)) for kind in phrases}
    rows = np.flatnonzero(is_short)
    rows = rows[np.any([*_phrases_in(texts, rows).values()], axis=0)]
    if not len(rows):
        return shares
    lowered = _lowered(texts.take(rows))
    split = pc.split_pattern_regex(pc.replace_substring_regex(lowered, SENTENCE_END, "\\1\n"), r"\n\s*")
    sentences, owners = pc.utf8_trim_whitespace(split.flatten()), pc.list_parent_indices(split).to_numpy()
    lengths = pc.utf8_length(sentences).to_numpy()
    spoken = pc.replace_substring_regex(sentences, QUOTATION, " ")
    is_direct = ~_match(spoken, cues["reporting"])
    says = {kind: found & is_direct for kind, found in _phrases_in(spoken, np.arange(len(spoken))).items()}
    addresses, on_topic = (_match(spoken, cues[name]) & is_direct for name in ("addressing", "matters"))
    in_notice = np.any([*says.values(), on_topic & (addresses | (lengths <= LABEL_LENGTH))], axis=0)
    # Straight after a sentence of the notice, one cue is enough.
    in_notice[1:] |= in_notice[:-1] & (addresses | on_topic)[1:] & (np.diff(owners) == 0)
    share = np.bincount(owners, lengths * in_notice) / np.maximum(np.bincount(owners, lengths), 1)
    # A text that opens by reporting a phrase is about it, even if it then shows the phrase bare.
    firsts = split.offsets.to_numpy()[:-1]
    share[~is_direct[firsts] & np.any([*_phrases_in(sentences, firsts).values()], axis=0)] = 0
    share[_match(lowered, cues["naming"])] = 0
    for kind, is_said in says.items():
        shares[kind][rows] = share * (np.bincount(owners, is_said) > 0)
    return shares


def _phrases_in(texts: pa.Array, rows: np.ndarray) -> dict[str, np.ndarray]:
    """For each kind of notice, which of these rows have one of its phrases."""
    keywords, phrases, _ = _patterns()
    kinds, excerpts = keywords.search(texts, rows.astype(np.int64))
    excerpts = _lowered(excerpts)
    found = {kind: np.zeros(len(rows), bool) for kind in phrases}
    for place, (kind, pattern) in enumerate(phrases.items()):
        has_keyword = kinds >> place & 1 > 0
        found[kind][has_keyword] = _match(excerpts.filter(has_keyword), pattern)
    return found


def _lowered(texts: pa.Array) -> pa.Array:
    return pc.replace_substring(pc.utf8_lower(texts), "’", "'")


def _match(texts: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(texts, pattern))


@cache
def _patterns() -> tuple[Keywords, dict[str, str], dict[str, str]]:
    tables = tomllib.loads(Path(__file__).with_name("notices.toml").read_text(encoding="utf-8"))
    phrases, cues = (
        {name: _joined(lines) for name, lines in tables[key].items()} for key in ("phrases", "cues")
    )
    return Keywords.of([_spelled_out(tables["keywords"][kind]) for kind in phrases]), phrases, cues


def _spelled_out(lines: str) -> list[str]:
    """
    >>> _spelled_out("been {moved,lost}|not found")
    ['been moved', 'been lost', 'not found']
    """
    entries = (re.split("[{}]", entry) for entry in re.split(r"[|\n]", lines.strip()))
    return ["".join(choice) for parts in entries for choice in product(*(part.split(",") for part in parts))]


def _joined(lines: str) -> str:
    pattern = "(?m)" + "|".join(lines.strip().splitlines())
    return pattern.replace(r"\W", NOT_WORD).replace(r"\w", WORD).replace(r"\b", WORD_EDGE)
