"""Makes the texts that the model must not reward: shuffled words, Markov chains and fluent filler."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

TOPICS = (
    *("nutrition", "machine learning", "ancient history", "genetics", "woodworking", "astronomy", "poetry"),
    *("marketing", "chemistry", "meditation", "renewable energy", "mathematics", "baking", "philosophy"),
    *("diabetes", "databases", "evolution", "plumbing", "economics", "geology", "photography", "literature"),
)


def excerpt(text: str, words: int, chance: Random) -> str:
    """Consecutive words from anywhere in the text, with their line breaks."""
    tokens = re.findall(r"\S+\s*", text)
    start = chance.randint(0, max(0, len(tokens) - words))
    return "".join(tokens[start : start + words]).strip()


def shuffled(text: str, chance: Random) -> str:
    """Shuffles the words within the whole text, each line or each sentence, alone or in short runs."""
    run = chance.choice([1, 1, 2, 3])

    def shuffle(part: re.Match[str]) -> str:
        words = part[0].split()
        runs = [" ".join(words[start : start + run]) for start in range(0, len(words), run)]
        return " ".join(chance.sample(runs, len(runs)))

    parts = [r"(?s).+", r".+", r"[^\s.?!][^.?!\n]*"] if run == 1 else [r"(?s).+"]
    return re.sub(chance.choice(parts), shuffle, text)


def markov_chain(texts: Sequence[str], order: int, chance: Random) -> Callable[[int], str]:
    """Returns a function that writes so many words. Half of the chains keep the texts' line breaks."""
    pattern = chance.choice([r"\S+", r"\S+\n*"])
    tokens = [token for text in texts for token in re.findall(pattern, text + "\n")]
    states = list(zip(*(tokens[shift:] + tokens[:shift] for shift in range(order)), strict=True))
    places = defaultdict(list)
    for place, state in enumerate(states):
        places[state].append(place)

    def write(words: int) -> str:
        place, written = chance.randrange(len(tokens)), []
        for _ in range(words):
            place = (chance.choice(places[states[place]]) + 1) % len(tokens)
            written.append(tokens[place])
        return " ".join(written).replace("\n ", "\n")

    return write


def filler(count: int, chance: Random) -> list[tuple[str, str]]:
    """Texts made of the paragraphs of filler.txt, each with a URL for the group that it draws on."""
    paragraphs, texts = Path(__file__).with_name("filler.txt").read_text().splitlines(), []
    for number in range(count):
        group = number % 5  # groups share no paragraph, so that one can be held out
        text = "\n".join(chance.sample(paragraphs[group::5], chance.randint(2, 8)))
        text = text.replace("TOPIC", chance.choice(TOPICS))
        texts.append(
            (re.sub(r"(?m)^.", lambda first: first[0].upper(), text), f"https://filler{group}.example")
        )
    return texts
