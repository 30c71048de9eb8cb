"""The kernel against the same measures in plain Python."""

import random
import re
from collections import Counter

import numpy as np
import pytest

from webtext.pipeline.stages.filter.quality import statistics
from webtext.pipeline.stages.filter.quality.statistics import gather

PIECES = [
    *("the", "The", "of", "cat,", "naïve", "да", "42", "a.", "so...", "#", "{x", "\n", "\n", "\n \n", "\t"),
    *("boat Boat", "Harbour harbour", "islands ISLANDS"),
    *(
        "fishermen FISHERMEN, fisher-men",
        "characterisation Characterisation's characterisations",
        "so,, , b,c",
    ),
]


def repeats(items, widths, length):
    runs = [tuple(items[start : start + length]) for start in range(len(items) - length + 1)]
    tallies, later, top = Counter(), [], None
    for start, run in enumerate(runs):
        tallies[run] += 1
        if tallies[run] > 1:
            later.append(start)
            top = run if top is None or tallies[run] > tallies[top] else top

    def share(starts):
        covered = {place for start in starts for place in range(start, start + length)}
        return sum(widths[place] for place in covered) / max(sum(widths), 1)

    return len(later), share(later), share(start for start, run in enumerate(runs) if run == top)


def width(line):
    return len(" ".join(line.split()))


def test_random_texts():
    draw = random.Random(0)
    texts = [
        " ".join(draw.choices(draw.sample(PIECES, draw.randint(1, 8)), k=draw.randint(0, 80)))
        for _ in range(300)
    ]
    found = gather(texts, np.full(len(texts), "en"), longest_ngram=10, short_line=12)
    for row, text in enumerate(texts):
        words = [word for word in text.split() if re.search(r"\w", word)]
        bare = [re.sub(r"\W", "", word).lower() for word in words]
        lines = [line.strip() for line in text.split("\n") if line.strip()]
        blocks = [block.strip() for block in re.split(r"\n\s*\n", text) if block.strip()]
        paragraphs = [tuple(line.strip() for line in block.split("\n")) for block in blocks]
        expected = {
            "words": len(words),
            "letter_words": sum(not word.isdigit() for word in bare),
            "symbol_words": len(text.split()) - len(words),
            "word_width": sum(map(len, bare)),
            "hashes": text.count("#"),
            "braces": text.count("{"),
            "ellipses": text.count("..."),
            "lines": len(lines),
            "short_lines": sum(width(line) <= 12 for line in lines),
            "ellipsis_lines": sum(line.endswith("...") for line in lines),
            "punctuated_lines": sum(line.endswith("a.") for line in lines),
        }
        assert {name: found.counts[name][row] for name in expected} == expected
        assert found.counts["stop_word_bits"][row].bit_count() == len({"the", "of"} & set(bare))
        keys = [line if re.search(r"\w", line) or width(line) > 4 else n for n, line in enumerate(lines)]
        assert found.lines[row, 0].item() == repeats(keys, list(map(width, lines)), 1)
        widths = [sum(map(width, paragraph)) for paragraph in paragraphs]
        assert found.paragraphs[row, 0].item() == repeats(paragraphs, widths, 1)
        widths = [len(word) + 1 for word in words]
        assert found.ngrams[row, 1:].tolist() == [repeats(bare, widths, length) for length in range(2, 11)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("自由で、平等である", 4),
        ("人人生而自由", 3),
        ("모든 인간은 자유롭다", 3),
        ("አሮጌው፡ወፍጮ፡ይገኛል።ለሦስት ፡ መቶ", 5),
        ("- a | b", 2),
        ("a\u00a0b\r\nc", 3),
    ],
)
def test_words_in_each_script(text, words):
    assert gather([text]).counts["words"][0] == words


def test_sentences_and_their_ends():
    counts = gather(
        ['1. Dr. Who left. He said "no!"', "来た。「見た。」", "Then he…", "«C’est fini. »"]
    ).counts
    assert counts["sentences"].tolist() == [3, 2, 1, 1]
    assert counts["punctuated_lines"].tolist() == [1, 1, 0, 1]


def test_plain_words_are_counted_as_others_are():
    """A word before a tab is not plain."""
    draw = random.Random(1)
    pieces = [*PIECES, "Dr.", "3.", "x1,", "9a", "end.\n", "word\n", "a" * 16, "A" * 17, "-", '"']
    texts = [" ".join(draw.choices(pieces, k=draw.randrange(90))) for _ in range(300)]
    tabbed = [re.sub(r"(?=\s)", "\t", text) for text in texts]
    plain, other = gather(texts, longest_ngram=4), gather(tabbed, longest_ngram=4)
    assert plain.counts.tolist() == other.counts.tolist()
    assert plain.ngrams.tolist() == other.ngrams.tolist()


def test_repetition_is_measured_on_the_start_of_a_huge_text(monkeypatch):
    monkeypatch.setattr(statistics, "MOST_ITEMS", 4)
    found = gather(["a\nb\na\nb\nc\nd\ne\nf"], longest_ngram=2)
    assert found.counts["words"][0] == 8
    assert found.ngrams["share"][0, 1] == found.lines["share"][0, 0] == 0.5
