"""Takes whole sentences and lines out of texts, so that given passages no longer stand in them.

A sentence goes if the passages cover half of it, or half a passage's length in it. A passage that covers no
whole sentence lies in two at most, so one of them goes. A sentence that a passage enters by a word or two,
as happens when two texts both go on with "The", stays.
"""

from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np
import regex

from webtext.kernels.strings import as_strings
from webtext.pipeline.common.matching.words import WHOLE_WORD, composed, hash_words, worth_of

_END = regex.compile(
    r"""[\n.!?…؟۔।॥።։。！？](?:
        (?<=\n)(?:\s*\n)?  # the next line keeps its indentation
        | (?<=[。！？])[。！？"”’」』）)]*+[^\S\n]*+(?!\n)
        | (?<!\b\w\.)(?<!\b(?:Mr|Ms|Dr|St|vs|cf)\.)(?<!\bMrs\.)["'”’»)\]]*+[^\S\n]++(?!\n)
    )""",
    regex.VERBOSE,
)


def sentences_of(text: str) -> list[str]:
    r"""With the space that follows each.

    >>> sentences_of('Dr. Who? "Yes." See p. 4, e.g. here.\n\n  x = 1\n好。是')
    ['Dr. Who? ', '"Yes." ', 'See p. 4, e.g. here.\n\n', '  x = 1\n', '好。', '是']
    """
    bounds = [0, *(end.end() for end in _END.finditer(text)), len(text)]
    return [text[start:stop] for start, stop in pairwise(bounds) if start < stop]


def cut(
    texts: Sequence[str], rows: np.ndarray, ends: np.ndarray, length: int, *, to_the_end: bool
) -> tuple[list[str], np.ndarray]:
    """What is left of each text, and how many words that is. Passage `i` ends with word `ends[i]` of a row.

    With `to_the_end`, nothing stays after a text's first cut.
    """
    by_text = list(map(sentences_of, texts))
    counts = np.array(list(map(len, by_text)))
    bounds = np.append(0, counts.cumsum())
    words = hash_words(composed(as_strings(list(chain.from_iterable(by_text)))))
    worths, needed = np.asarray(worth_of(words.values)), length * WHOLE_WORD  # type: ignore[arg-type]
    worth_before = np.append(0, worths.cumsum())

    stops = words.offsets[bounds[rows]] + ends
    starts = np.searchsorted(worth_before, worth_before[stops] - needed, side="right") - 1
    depths = np.bincount(starts, minlength=len(worth_before)) - np.bincount(
        stops, minlength=len(worth_before)
    )
    covered = np.diff(np.append(0, (worths * (depths.cumsum()[:-1] > 0)).cumsum())[words.offsets])
    whole = np.diff(worth_before[words.offsets])
    goes = (whole > 0) & (2 * covered >= np.minimum(whole, needed))

    # A line without words, such as a closing brace, shares the fate of the one before it.
    decides = whole > 0
    decides[bounds[:-1]] = True
    goes = goes[np.maximum.accumulate(np.where(decides, np.arange(len(goes)), 0))]
    if to_the_end:
        goes = np.concatenate([np.logical_or.accumulate(own) for own in np.split(goes, bounds[1:-1])])
    fates = goes.tolist()
    left = [
        _joined(own, fates[start:stop]) for own, (start, stop) in zip(by_text, pairwise(bounds), strict=True)
    ]
    return left, np.add.reduceat(whole * ~goes, bounds[:-1]) // WHOLE_WORD


def _joined(sentences: list[str], goes: list[bool]) -> str:
    """Where a cut takes a line's end or a paragraph's, that break stays."""
    staying: list[str] = []
    for sentence, is_cut in zip(sentences, goes, strict=True):
        if not is_cut:
            staying.append(sentence)
        elif staying and (breaks := sentence.count("\n")) and breaks > staying[-1].count("\n"):
            staying[-1] = staying[-1].rstrip() + sentence[len(sentence.rstrip()) :]
    return "".join(staying).rstrip() if goes[-1] else "".join(staying)
