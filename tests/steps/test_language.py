import gzip
import json
import unicodedata

import pyarrow as pa
import pytest

from webtext.pipeline.steps.identifier import language_id
from webtext.schemas.errors import UsageError
from webtext.schemas.settings.filter import FilterSettings


def languages_of(texts):
    return (
        language_id.Builtin().identify(pa.array(texts)).languages(FilterSettings().min_language_fit).tolist()
    )


def test_agrees_with_langdetect(prose):
    import langdetect

    langdetect.DetectorFactory.seed = 0
    texts = [
        *prose.values(),
        "Le port était encore calme quand les premiers bateaux sont rentrés, et la ville dormait.",
        "Когда вернулись первые лодки, в порту было ещё тихо, и почти весь город спал.",
        "El puerto estaba tranquilo cuando volvieron los primeros barcos y la ciudad dormía.",
    ]
    assert languages_of(texts) == [langdetect.detect(text)[:2] for text in texts]


def test_spelling_does_not_change_the_language(prose):
    vietnamese = "Khi những chiếc thuyền đầu tiên trở về, bến cảng vẫn còn yên tĩnh và mọi người đang ngủ."
    traditional = "第一批漁船回來的時候，港口還很安靜，鎮上的人大多仍在睡覺，沒有人願意這麼早起來。"
    with_commands = prose["ja"] + "\nsudo apt install the package manager" * 6
    texts = [prose["en"].upper(), unicodedata.normalize("NFD", vietnamese), traditional, with_commands]
    assert languages_of(texts) == ["en", "vi", "zh", "ja"]


def test_a_long_text_is_judged_by_more_than_its_start(prose):
    assert languages_of([prose["en"] * 5 + prose["de"] * 40]) == ["de"]


def test_texts_of_no_language_are_undetermined():
    assert set(languages_of(["", None, "12 345", "🙂🙂", "xqzk wvvp qqjx zzkq " * 20, "ᚠᛖᚺᚢ ᚢᚱᚢᛉ"])) == {
        "und"
    }


def test_drops_name_the_language(verdicts, prose):
    english, german, empty = verdicts([prose["en"], prose["de"], ""])
    assert (english["reason"], english["language"]) == ("kept", "en")
    assert (german["reason"], german["language"]) == ("language", "de")
    assert german["detail"].startswith("de: fit ")
    assert (empty["reason"], empty["language"]) == ("language", "und")


@pytest.mark.parametrize("code", ["english", "EN", "zh-cn", ""])
def test_an_unknown_code_is_refused_with_the_known_ones(verdicts, code):
    with pytest.raises(UsageError, match=r"unknown language.*de, .*el, en, .* zh"):
        verdicts(["text"], languages=[code])


def test_translations_of_the_declaration_of_human_rights(shared_data):
    with gzip.open(shared_data / "languages.jsonl.gz") as file:
        rows = [json.loads(line) for line in file]
    pairs = list(
        zip([row["language"] for row in rows], languages_of([row["text"] for row in rows]), strict=True)
    )
    known = language_id.Builtin().codes()
    right = [found == label for label, found in pairs if label in known]
    as_english = [found == "en" for label, found in pairs if label != "en"]
    assert sum(right) / len(right) >= 0.97
    assert sum(as_english) / len(as_english) < 0.005
