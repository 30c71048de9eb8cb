import gzip
import json
import unicodedata
from pathlib import Path

import fasttext
import numpy as np
import pyarrow as pa
import pytest
from support import published

import webtext
from webtext.pipeline.stages.filter.identifier import language_id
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


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("sr", "Када су се први бродови вратили, у луци је још било тихо, а већина људи у граду је спавала."),
        (
            "mk",
            "Кога се вратија првите бродови, на пристаништето сè уште беше тивко, а луѓето спиеја.",
        ),
        (
            "eu",
            "Lehen ontziak itzuli zirenean portua lasai zegoen, eta herriko jende gehiena lo zegoen.",
        ),
        (
            "sw",
            "Meli za kwanza ziliporudi, bandari ilikuwa bado kimya na watu wengi wa mji walikuwa wamelala.",
        ),
    ],
    ids=lambda value: value[:2],
)
def test_a_language_does_not_get_its_neighbours_name(code, text):
    assert languages_of([text]) == [code]


def test_quotations_and_code_do_not_hide_the_language(prose):
    quoted = "\n".join([prose["de"], *prose["en"].split("\n")[:5]])
    code = "".join(f"    buf_{n} = np.memcpy(dst[{n}], src.ptr, sizeof(int32));\n" for n in range(30))
    assert languages_of([quoted, f"{prose['de']}\n{code}"]) == ["de", "de"]


@pytest.mark.parametrize(
    ("quotation", "code"),
    [
        ("यह पुरानी चक्की देखकर मुझे अपने गाँव की याद आ गई। बचपन में हम दादी के साथ गेहूँ पिसवाने जाते थे। ", "hi"),
        ("เมื่อเรือลำแรกกลับมา ท่าเรือยังเงียบสงบและคนส่วนใหญ่ในเมืองยังคงนอนหลับอยู่ที่บ้านของตนเอง ", "th"),
        ("Когда вернулись первые лодки, в порту было ещё тихо, и почти весь город спал у себя дома. ", "ru"),
    ],
    ids=["hi", "th", "ru"],
)
def test_the_script_with_most_letters_decides_unless_latin_is_code(prose, quotation, code):
    english, commands = prose["en"], "\nbuf = np.memcpy(dst, src.ptr, sizeof(int32));" * 10
    texts = [
        english + quotation * 3,
        quotation * 12 + english * 4,
        english + quotation * 9,
        quotation * 4 + commands,
    ]
    assert languages_of(texts) == ["en", "en", code, code]


def test_langdetect_can_be_the_model(verdicts, prose):
    found = verdicts(
        [prose["en"], prose["zh"], prose["de"], "123"], language_model="langdetect", languages=["zh"]
    )
    assert [row["language"] for row in found] == ["en", "zh", "de", "und"]
    assert [row["reason"] == "kept" for row in found] == [False, True, False, False]
    with pytest.raises(UsageError, match="unknown language 'eu'"):
        verdicts(["text"], language_model="langdetect", languages=["eu"])


def train_fasttext(path, **texts):
    lines = path.with_suffix(".txt")
    lines.write_text("".join(f"__label__{label} {' '.join(text.split())}\n" for label, text in texts.items()))
    model = fasttext.train_supervised(str(lines), dim=8, epoch=300, lr=1, thread=1, verbose=0)
    model.save_model(str(path))
    return str(path)


def test_a_fasttext_model_names_languages_by_our_codes_until_it_is_replaced(verdicts, prose, tmp_path):
    texts = [prose["en"], prose["de"]]
    model = train_fasttext(tmp_path / "lid.bin", eng_Latn=prose["en"], gsw_Latn=prose["de"])
    found = verdicts(texts, language_model=model, languages=["gsw"])
    assert [(row["language"], row["reason"]) for row in found] == [("en", "language"), ("gsw", "kept")]
    train_fasttext(tmp_path / "lid.bin", en=prose["de"], de=prose["en"])
    assert [row["language"] for row in verdicts(texts, language_model=model)] == ["de", "en"]


def test_a_model_on_the_hub_is_downloaded_once_even_if_the_build_is_refused(prose, tmp_path, monkeypatch):
    downloads = [train_fasttext(tmp_path / "lid.bin", en=prose["en"], de=prose["de"])]
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda repository, file: downloads.pop())
    (text := tmp_path / "in.txt").write_text(prose["de"])

    def build(language):
        settings = {"filter.language_model": "someone/lid/model.bin", "filter.languages": [language]}
        webtext.build(tmp_path / "out", text=text, until="filter", settings=settings, workers=1)

    with pytest.raises(UsageError, match="Known: de, en, und"):
        build("fr")
    (tmp_path / "lid.bin").unlink()
    build("de")
    assert [row["language"] for row in published(tmp_path / "out", "text")] == ["de"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("lid.176.bin", "no fastText model at"),
        ("langdetec", 'or choose "builtin"'),
        (__file__, "is not a fastText"),
    ],
    ids=["absent", "misspelt", "other file"],
)
def test_what_is_no_model_is_refused(verdicts, name, message):
    with pytest.raises(UsageError, match=message):
        verdicts(["text"], language_model=name)


def test_the_manual_lists_the_languages_that_are_named():
    manual = (Path(__file__).parents[2] / "docs" / "filters.md").read_text(encoding="utf-8")
    assert set(manual.split("```")[3].split()) == language_id.Builtin().codes()


def test_translations_of_the_declaration_of_human_rights(shared_data):
    """A floor that catches a broken model. benchmarks/filter_verdicts.py gives the figures."""
    with gzip.open(shared_data / "languages.jsonl.gz") as file:
        rows = [json.loads(line) for line in file]
    labels = np.array([row["language"].partition("-")[0] for row in rows])
    found = np.array(languages_of([row["text"] for row in rows]))
    known = language_id.Builtin().codes()
    is_claimed = np.isin(labels, list(known))
    assert len(known) >= 150
    assert np.mean((found == labels)[is_claimed]) >= 0.9
    assert np.mean(found[~is_claimed] != "und") < 0.1
    assert np.sum(found[labels != "en"] == "en") <= 2
