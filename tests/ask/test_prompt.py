import random

import pytest

from webtext.ask.prompt import Prompt, cut, read_choice, read_number, read_text


def test_only_the_placeholder_is_replaced_and_only_in_the_prompt():
    assert Prompt('{"a": 1} {text} {0}').about("{text} \\1") == '{"a": 1} {text} \\1 {0}'


@pytest.mark.parametrize(
    ("answer", "number"),
    [
        *(
            (each, 3)
            for each in ("3", " 3.\n", "**3**", "3/5", "3 out of 5", "Grade (0-5): 3", "The score is 3.")
        ),
        *((each, 3) for each in ('{"score": 3}', "3\n\nIt has 2 faults.", "<think>4?\n5</think>\n3")),
        *(
            (each, 3)
            for each in ("I would give this page a 3 out of 5.", "It gets a score of 3", "```\n3\n```")
        ),
        ("Score: -0.5", -0.5),
        ("0", 0),
        *((each, None) for each in ("", "three", "3 or 4", "3-4", "1,000", "10:30", "nan", "9" * 400, "3,5")),
        *((each, None) for each in ("I can't grade 18+ pages.", "Grade: 3\nConfidence: 0.9", "<think>3")),
        ("three out of 5", None),
    ],
)
def test_numbers(answer, number):
    assert read_number(answer) == number


@pytest.mark.parametrize(
    ("answer", "choice"),
    [
        *((each, "Spam") for each in ("spam", "SPAM.", "Label: **spam**", "It sells pills.\nSpam")),
        ("It is not spam.", "not spam"),
        ("C++", "c++"),
        *((each, None) for each in ("", "spammy", "spam or not spam", "Hardly spam", "spam\nnot spam")),
    ],
)
def test_choices(answer, choice):
    assert read_choice(answer, ["Spam", "not spam", "c++"]) == choice


def test_a_rewrite_is_without_thoughts():
    assert [read_text(each) for each in ("<think>Hm</think>\n A <think>", " \n")] == ["A <think>", None]


def test_a_cut_keeps_as_many_whole_paragraphs_as_fit():
    rng = random.Random(0)
    for _ in range(300):
        paragraphs = ["Word word.\nWord. " * rng.randint(0, 3) + "End" for _ in range(rng.randint(1, 9))]
        starts = ["\n\n".join(paragraphs[:count]) for count in range(len(paragraphs) + 1)]
        most = rng.randint(1, 300)
        fitting, found = (
            max((start for start in starts if len(start) <= most), key=len),
            cut(starts[-1], most),
        )
        assert starts[-1].startswith(found) and 0 < len(found) <= most
        assert found == fitting or len(fitting) < max(1, most // 4)
