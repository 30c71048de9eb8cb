"""Finds notices that a site serves in place of its page.

What tells a notice from an article about notices is who speaks. A text has a notice if one of its sentences
says a stock phrase outright, neither in quotes nor as a report. The notice is then those sentences, and all
that address the reader on the same matters. The phrases are in notices.toml.
"""

import tomllib
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

LABEL_LENGTH = 45  # a heading or button this short addresses the reader without saying "you"
SENTENCE_END = r"([.!?][\"”»]? |[。！？])"
QUOTATION = r'"[^"\n]+"|[“„][^“”\n]+[”“]|«[^»\n]+»|「[^」\n]+」|‘[^’\n]+’|(^| )\'[^\n]+?\'\B'


def notice_shares(texts: pa.Array, is_short: np.ndarray) -> dict[str, np.ndarray]:
    """For each kind of notice, the share of each text that it takes up. Only short texts are looked at."""
    phrases, cues = _patterns()
    shares = {kind: np.zeros(len(texts)) for kind in phrases}
    rows = np.flatnonzero(is_short)
    lowered = pc.replace_substring(pc.utf8_lower(texts.take(rows)), "’", "'")
    # One kind at a time: joined, they outgrow RE2's automaton and take twice as long.
    has_phrase = np.any([_match(lowered, pattern) for pattern in phrases.values()], axis=0)
    rows, lowered = rows[has_phrase], lowered.filter(has_phrase)
    if not len(rows):
        return shares
    split = pc.split_pattern_regex(pc.replace_substring_regex(lowered, SENTENCE_END, "\\1\n"), r"\n\s*")
    sentences, owners = pc.utf8_trim_whitespace(split.flatten()), pc.list_parent_indices(split).to_numpy()
    lengths = pc.utf8_length(sentences).to_numpy()
    spoken = pc.replace_substring_regex(sentences, QUOTATION, " ")
    is_direct = ~_match(spoken, cues["reporting"])
    says = {kind: _match(spoken, pattern) & is_direct for kind, pattern in phrases.items()}
    addresses, on_topic = (_match(spoken, cues[name]) & is_direct for name in ("addressing", "matters"))
    in_notice = np.any([*says.values(), on_topic & (addresses | (lengths <= LABEL_LENGTH))], axis=0)
    # Straight after a sentence of the notice, one cue is enough.
    in_notice[1:] |= in_notice[:-1] & (addresses | on_topic)[1:] & (np.diff(owners) == 0)
    share = np.bincount(owners, lengths * in_notice) / np.maximum(np.bincount(owners, lengths), 1)
    # A text that opens by reporting a phrase is about it, even if it then shows the phrase bare.
    firsts = split.offsets.to_numpy()[:-1]
    share[~is_direct[firsts] & _match(sentences.take(firsts), "|".join(phrases.values()))] = 0
    share[_match(lowered, cues["naming"])] = 0
    for kind, is_said in says.items():
        shares[kind][rows] = share * (np.bincount(owners, is_said) > 0)
    return shares


def _match(texts: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(texts, pattern))


@cache
def _patterns() -> tuple[dict[str, str], dict[str, str]]:
    tables = tomllib.loads(Path(__file__).with_name("notices.toml").read_text(encoding="utf-8"))
    phrases, cues = (
        {name: "(?m)" + "|".join(lines.strip().splitlines()) for name, lines in tables[table].items()}
        for table in ("phrases", "cues")
    )
    return phrases, cues
