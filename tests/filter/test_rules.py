import re
import subprocess
import sys
import tomllib
import unicodedata
from importlib.resources import files

import msgspec
import numpy as np
import pyarrow as pa
import pytest
from support import documents, rows

from webtext.pipeline.stages.filter.quality.limits import RULES, rules_in_force
from webtext.pipeline.stages.filter.quality.measures import measure
from webtext.schemas.settings import Settings
from webtext.schemas.settings.filter import FilterSettings

SETS = ["stub", "gopher_quality", "gopher_repetition", "c4", "fineweb"]
STOP_WORDS = ("the", "to", "of", "that", "have", "with")  # all that the text has, besides "and"


def each_line(text, template):
    return "\n".join(template.format(line.rstrip(".")) for line in text.split("\n") if line)


def spoilt(text):
    """For each set, texts that break one of its rules."""
    words, lines = text.split(), [line for line in text.split("\n") if line]
    return {
        "gopher_quality": {
            "gopher_few_words": " ".join(words[:49]),
            "gopher_many_words": "the harbour of " * 34_000,
            "gopher_short_words": text + " to a in it is" * 40,
            "gopher_long_words": text + " internationalisation" * 70,
            "gopher_hashes": text + " #harbour" * 12,
            "gopher_ellipses": "well... " * 12 + text,
            "gopher_bullet_lines": each_line(text, "• {}."),
            "gopher_ellipsis_lines": each_line(text, "{}…"),
            "gopher_letter_words": text + " 1024" * 30,
            "gopher_stop_words": " ".join(word for word in words if word.lower() not in STOP_WORDS),
        },
        "gopher_repetition": {
            "gopher_repeated_paragraphs": text + "\n\nReply" * 4,
            "gopher_repeated_lines": text + "\nReply" * 5,
            "gopher_top_ngram": " cheap flights ".join(words[::2]),
            "gopher_repeated_ngrams": " ".join(words + words[:25]),
        },
        "c4": {
            "c4_lorem_ipsum": text + "\nLorem Ipsum dolor sit amet.",
            "c4_braces": text + "\nThen write {name} there.",
            "c4_few_sentences": "\n".join(lines[:4]),
        },
        "fineweb": {
            "fineweb_punctuated_lines": each_line(text, "{}"),
            "fineweb_short_lines": text + "".join(f"\nSee page {number}." for number in range(13)),
            "fineweb_repeated_lines": f"{text}\n{lines[0]}",
            "fineweb_line_breaks": "\n".join(
                f"Extraordinarily-long-hyphenated-{word} end." for word in set(words)
            ),
        },
    }


@pytest.mark.parametrize("rule_set", SETS[1:])
def test_each_rule_drops_what_it_names(verdicts, prose, rule_set):
    cases = {"kept": prose["en"]} | spoilt(prose["en"])[rule_set]
    published = {"spare_structure": False, "gopher_quality": {"max_words": 100_000}}
    found = verdicts(list(cases.values()), rules=[rule_set], languages=[], min_language_fit=0, **published)
    assert [row["reason"] for row in found] == list(cases)


def test_a_detail_gives_the_value_and_the_limit_which_is_a_setting(verdicts, prose):
    texts = [" ".join(prose["en"].split()[:count]) for count in (39, 40)]
    short, enough = verdicts(texts, gopher_quality={"min_words": 40})
    assert short["detail"] == "words: 39, below 40 (filter.gopher_quality.min_words)"
    assert enough["reason"] == "kept"
    assert [row["reason"] for row in verdicts(texts, rules=[], min_words=40)] == ["too_short", "kept"]


def test_every_limit_is_a_rule():
    tables = msgspec.to_builtins(FilterSettings())
    limits = {f"{name}.{key}" for name in SETS for key in tables[name] if key.startswith(("min_", "max_"))}
    assert limits - {"c4.min_line_words"} == {rule.key for rule in RULES if rule.rule_set}


@pytest.mark.parametrize("rule_set", SETS)
def test_wordless_texts_get_a_reason_from_each_set(verdicts, rule_set):
    found = verdicts(["", " \n\n\t", "... !!! ---", "🙂", "\0"], rules=[rule_set], languages=[])
    assert {row["reason"] for row in found} == {"no_words"}


def test_with_no_rules_and_no_languages_all_is_kept(verdicts):
    texts = ["", "🙂", " a\r\n"]
    assert [row["text"] for row in verdicts(texts, rules=[], languages=[])] == texts


@pytest.mark.parametrize("language", ["en", "de", "ja", "zh", "ko"])
def test_prose_survives_and_junk_goes_in_each_language(verdicts, prose, language):
    text = prose[language]
    first = text.split("\n")[0]
    junk = [
        first,
        f"{first}\n" * 20,
        first * 20,
        first[:11] * 90,
        text + " 12 34 $$" * 40,
        each_line(text, "{}…"),
    ]
    kept, *dropped = verdicts([text, *junk], languages=[language], rules=SETS)
    assert (kept["reason"], kept["text"]) == ("kept", text)
    assert all(row["reason"].startswith(("gopher", "language")) for row in dropped)


def reason(text, language, **settings):
    chosen = FilterSettings(**settings)
    return measure(pa.array([text]), np.array([language]), chosen).verdicts(chosen)[0][0]


FRENCH = """« Tu viens ? » demanda-t-elle.
— Non !
— Pourquoi ?
— Il pleut ; je suis fatigué ; et le moulin est loin !
— Vraiment ? Tu disais hier : « J'irai, quoi qu'il arrive ! »
— Hier, oui ! Mais aujourd'hui ?
— Alors reste ! Je prendrai le vélo de ton frère.
— Et la farine ?
— Je la rapporterai ce soir, avec le pain que tu aimes tant !
Elle sortit sans attendre la réponse, et la porte claqua derrière elle."""
DIALECT = """De boats is comin' slow tonight, an' I's a-waitin' hyeah,
Wid supper gittin' col' ergin, lak ev'y night dis yeah.
My ol' man say de fish is gone, dey's swum off down de bay,
But I don' keer fu' fish no mo', ef he come home an' stay.
So blow, you win', an' bring him in, befo' de lamp bu'n low."""


@pytest.mark.parametrize("space", [" ", "\xa0", "\u202f"])
def test_punctuation_between_spaces_is_no_symbol(space):
    assert reason(re.sub(" (?=[?!:;»])", space, FRENCH), "fr") is None
    assert reason(FRENCH + " !" * 30, "fr") == "gopher_letter_words"


@pytest.mark.parametrize("ellipsis", ["……", "......"])
def test_the_chinese_ellipsis_counts_once(prose, ellipsis):
    assert reason(prose["zh"].replace("，", ellipsis), "zh", spare_structure=False) is None
    assert reason(prose["zh"].replace("，", ellipsis * 2), "zh", spare_structure=False) == "gopher_ellipses"


@pytest.mark.parametrize("language", ["ko", "ja", "de"])
def test_decomposed_text_is_measured_as_composed_text_is_and_stays_unchanged(prose, language):
    texts = pa.array([unicodedata.normalize(form, prose[language]) for form in ("NFC", "NFD")])
    measured = measure(texts, np.array([language] * 2), FilterSettings())
    np.testing.assert_array_equal(*np.array([*measured.values.values()]).T)
    assert measured.texts is texts


def test_dialect_needs_no_standard_stop_words(verdicts):
    keywords = " ".join(f"de{n} boots{n} en tents{n} o maps{n} sale" for n in range(20))
    assert verdicts([DIALECT])[0]["reason"] == "kept"
    assert reason(DIALECT.replace("'", "’"), "en") is None
    assert reason(DIALECT, "en", spare_structure=False) == "gopher_stop_words"
    assert reason(keywords, "en") == "gopher_stop_words"


def test_c4_removes_lines_and_keeps_the_layout(verdicts, prose):
    text = "Menu\n\nTurn JavaScript on.\n{}\n\nShare\n\n    An indented line stays.\nNo full stop here\n"
    expected = prose["en"] + "\n\n    An indented line stays."
    texts = [text.format(prose["en"]), "Menu", prose["en"]]
    first, emptied, last = verdicts(texts, rules=["c4"], languages=[])
    assert (first["text"], emptied["reason"], last["text"]) == (expected, "c4_few_sentences", prose["en"])
    assert (
        verdicts(texts, rules=["c4"], c4={"end_punctuation": False})[0]["text"]
        == expected + "\nNo full stop here"
    )


def test_each_document_that_reaches_the_rules_has_their_measures(run_filter, prose):
    short = " ".join(prose["en"].split()[:20])
    table = documents([prose["en"], prose["de"], short])
    by_id = {row["id"]: row for row in rows(run_filter(table), "filter", "measures")}
    english, german, cut = (by_id[id] for id in table["id"].to_pylist())
    assert (english["gopher_quality_words"], cut["gopher_quality_words"]) == (len(prose["en"].split()), 20)
    assert german["language_fit"] > 0.64
    for rule in rules_in_force(FilterSettings()):
        assert german[rule.column] is None
        assert (english[rule.column] is None) == (rule.measure == "other_word_length")


def test_the_table_of_rules_imports_without_numba():
    code = "import sys, webtext.pipeline.stages.filter.quality.limits; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", ["gpt2", "openwebtext", "fineweb"])
def test_presets_are_valid_and_keep_prose(verdicts, prose, name):
    preset = tomllib.loads((files("webtext.schemas") / "presets" / f"{name}.toml").read_text())
    assert msgspec.convert(preset, Settings) != Settings()
    text = prose["en"] + "\nStill, the market opens every morning, and a few buyers always come early."
    assert [row["reason"] == "kept" for row in verdicts([text, text[:200]], **preset["filter"])] == [
        True,
        False,
    ]


@pytest.mark.parametrize("name", ["gpt2", "fineweb", "fineweb-edu", "dclm"])
def test_presets_keep_gophers_rules_as_published(name):
    preset = tomllib.loads((files("webtext.schemas") / "presets" / f"{name}.toml").read_text())
    settings = msgspec.convert(preset["filter"], FilterSettings)
    assert (settings.spare_structure, settings.gopher_quality.max_words) == (False, 100_000)
