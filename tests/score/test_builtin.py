"""The built-in scores, on texts that were written for these tests and are not in training."""

import random
from pathlib import Path
from statistics import median

import pyarrow as pa
import pytest

from webtext.pipeline.stages.score.classifier.builtin import MODEL_FILE, SCORED_LANGUAGES, builtin_scores
from webtext.schemas.settings import Settings

SELECT = Settings().select
TIDES = (
    "Tides are caused by the gravity of the Moon and, to a lesser degree, of the Sun. The Moon pulls the "
    "near side of the Earth more strongly than its centre, and the centre more strongly than the far "
    "side, so the ocean is stretched into two bulges. As the Earth turns, a coast passes through both "
    "bulges, and most places therefore have two high tides a day. When the Sun and the Moon are in line, "
    "their effects add up to a spring tide. When they are at right angles, the result is a weak neap "
    "tide. The shape of a bay can amplify the tide: the Bay of Fundy resonates at nearly the tidal "
    "period, and its water rises by sixteen metres."
)
GEZEITEN = (
    "Die Gezeiten entstehen durch die Anziehungskraft des Mondes und der Sonne. Weil der Mond die ihm "
    "zugewandte Seite der Erde stärker anzieht als die abgewandte, bilden sich zwei Flutberge. Da sich "
    "die Erde unter ihnen dreht, gibt es an den meisten Küsten zweimal am Tag Hochwasser. Wenn Sonne und "
    "Mond in einer Linie stehen, kommt es zu einer Springflut, die besonders hoch ist."
)
FILLER = (
    "A Comprehensive Guide to Tides. Tides are an important subject with many different aspects. "
    "Understanding them is essential for anyone who wants to learn more, and there are numerous factors "
    "to consider. Each of these plays a role, and the right approach depends on your goals. By keeping "
    "the key principles in mind, you will gain valuable insights and be ready for success."
)


def scores(texts, language="en"):
    languages = [language] * len(texts) if isinstance(language, str) else language
    return builtin_scores(pa.table({"text": pa.array(texts, pa.string()), "language": languages})).to_pylist()


def test_each_language_has_the_scores_that_are_listed_whatever_the_batch():
    languages = ["de", "sw", "en", None, *sorted(SCORED_LANGUAGES["quality"]), "und"]
    texts = [[TIDES, "", GEZEITEN * 40, "😀"][number % 4] for number in range(len(languages))]
    for text, language, row in zip(texts, languages, scores(texts, languages), strict=True):
        assert {name for name in row if row[name] is not None} == {
            name for name in SCORED_LANGUAGES if language in SCORED_LANGUAGES[name]
        }
        assert all(0 <= value <= 1 for value in row.values() if isinstance(value, float))
        assert [row] == scores([text], [language])
    assert scores([]) == []


def test_the_manual_lists_the_languages_and_the_models_are_small():
    manual = (Path(__file__).parents[2] / "docs/scores.md").read_text()
    assert " ".join(sorted(SCORED_LANGUAGES["quality"] - {"en"})) in " ".join(manual.split())
    assert sum(file.stat().st_size for file in MODEL_FILE.parent.glob("*.npz")) < 20e6


@pytest.mark.parametrize(("text", "language"), [(TIDES, "en"), (GEZEITEN, "de")], ids=["en", "de"])
def test_shuffling_lowers_quality(text, language):
    chance, words = random.Random(0), text.split()
    written, *shuffled = scores(
        [text, *(" ".join(chance.sample(words, len(words))) for _ in range(9))], language
    )
    assert written["quality"] > 0.5 and median(row["quality"] for row in shuffled) < written["quality"] - 0.05


def test_a_markov_chain_and_filler_rank_below_a_text_that_says_something():
    chance, words = random.Random(0), TIDES.split()
    chain = [words[0]]
    while len(chain) < 300:
        chain.append(chance.choice([words[n] for n in range(len(words)) if words[n - 1] == chain[-1]]))
    assert all(row["quality"] < 0.4 for row in scores([" ".join(chain), FILLER]))


def test_a_bilingual_thread_is_not_spam():
    thread = (
        "How do I say that I have been waiting for an hour? I wrote he esperado por una hora.\n"
        "Hola, lo más natural es decir llevo una hora esperando. No hace falta la preposición.\n"
        "Thanks! So is the other one wrong?\nNo, pero en España casi nadie lo diría así. Saludos."
    )
    assert scores([thread])[0]["spam"] < SELECT.max_spam


@pytest.mark.parametrize(
    ("language", "is_adult", "text"),
    [
        (
            "de",
            True,
            "Gratis Pornos und Sexvideos: geile Milfs, nackte Amateure und Hardcore Porno Filme in HD.",
        ),
        (
            "es",
            True,
            "Videos porno gratis xxx: maduras desnudas, sexo anal y tetonas follando en HD cada día.",
        ),
        (
            "ru",
            True,
            "Смотреть порно видео онлайн бесплатно: секс, минет, голые зрелые и русское порно в HD.",
        ),
        (
            "de",
            False,
            "Kondome schützen beim Sex vor Infektionen. Wer Beschwerden hat, sollte zum Arzt gehen.",
        ),
        (
            "es",
            False,
            "Las víctimas de abuso sexual pueden pedir ayuda psicológica gratuita en su centro de salud.",
        ),
        ("zh", False, "離合器摩擦片損失小,使用壽命長。軸承應定期加注潤滑脂,並檢查電源線與過濾器是否損壞。"),
        (
            "en",
            False,
            "To watch videos of the girls' team, open the video app. Adult profiles see all videos.",
        ),
        ("en", False, "A nude lipstick suits most girls. Our video shows the shades on three skin tones."),
    ],
    ids=range(8),
)
def test_pornography_is_told_from_harmless_text_with_its_words(language, is_adult, text):
    assert (scores([text], language)[0]["adult"] > SELECT.max_adult) == is_adult
