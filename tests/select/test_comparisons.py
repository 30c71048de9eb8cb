"""A condition must mean what it seems to, or be refused."""

import json
import math

import pyarrow as pa
import pytest
from support import prose, published

from webtext import UsageError
from webtext.pipeline.stages.select.expressions import Expression

NAN = math.nan
CELLS = ["5", "4.6", "5.0", " 5 ", "", "nan", "bad", None]
TABLE = pa.table(
    {
        "ppl": [NAN, 10.0, 1.0, None] * 2,
        "meta": [{"ppl": value, "all": [value]} for value in [NAN, 10.0, 1.0, None] * 2],
        "stars": CELLS,
        "number": [5, 5, 4, 5, 5, 5, 5, 5],
        "key": ["1234567890123456789", "1234567890123456788", *[None] * 6],
    }
)


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        *(
            (f"{ppl} > 9", [1, 5])
            for ppl in ("ppl", "meta.ppl", "meta['all'][1]", "ppl * 2 - 9", "ppl::float")
        ),
        ("ppl != 1", [1, 5]),
        ("not ppl < 9", [1, 5]),
        ("ppl not between 0 and 9", [1, 5]),
        ("ppl is null and meta.ppl is null", [0, 3, 4, 7]),
        ("coalesce(ppl, 0) < 9", [0, 2, 3, 4, 6, 7]),
        ("(number - 5) / (number - 5) > 0", [2]),
        ("stars = 5", [0, 2, 3]),
        ("5.0 = stars", [0, 2, 3]),
        ("stars in (4.6, 7)", [1]),
        ("stars != 5", [1, 6]),
        ("stars not in (5, 'bad')", [1]),
        ("stars = number", [0, 3]),
        ("stars = '5'", [0]),
        ("case stars when 5 then true end", [0, 2, 3]),
        ("try_cast(stars as double) > 4.8", [0, 2, 3]),
        ("key = 1234567890123456789", [0]),
        ("number = '5' and ppl = 10", [1, 5]),
    ],
)
def test_nan_is_missing_and_text_equals_only_the_number_that_it_spells(condition, rows):
    assert Expression("select.where", condition).truths(TABLE).nonzero()[0].tolist() == rows


def test_csv_cells_in_a_build(tmp_path, build):
    lines = (f"{stars},{text.replace(',', '')}" for stars, text in zip(CELLS[:5], prose(5), strict=True))
    (path := tmp_path / "a.csv").write_text("\n".join(["stars,text", *lines]))
    with pytest.raises(UsageError, match=r"try_cast\(NAME as double\)"):
        build({"select.where": "stars > 4"}, text=path)
    build({"select.where": "stars = 5"}, text=path, until="select")
    assert sorted(row["stars"].strip() for row in published(tmp_path / "out", "text")) == ["5", "5", "5.0"]


def with_fields(folder, **fields):
    records = (
        {"text": text} | {k: v[number] for k, v in fields.items()} for number, text in enumerate(prose(2))
    )
    (folder / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    return folder / "a.jsonl"


@pytest.mark.parametrize(
    ("field", "condition", "message"),
    [
        ("source", "source != 'wiki'", "never 'wiki': .* here 'main'. .* write `input_source`"),
        ("Source", "source not in ('wiki')", "write `Source`"),
        ("source", "lower(Source) not like 'wiki%'", "write `input_source`"),
        ("other", "source != 'wiki'", "the name of a source in the settings, here 'main'$"),
        ("language", "language != 'Python'", "write `input_language`"),
        ("quality", "quality < 3", "from 0 to 1. .* `input_quality`"),
        ("id", "id != 'wiki'", "write `source_id`"),
        ("author", "author != 'jo@gmail.com'", "masked before select .* 'email@example.com': .* a step of"),
        ("author", "lower(author) not in ('al', 'jo@gmail.com')", "masked"),
        ("author", "author not like '%@gmail.com'", "masked"),
        ("author", "not contains(text, '93.184.216.34')", "masked"),
        ("password", "password != 'hunter2'", "masked"),
    ],
)
def test_a_comparison_that_can_never_match_is_refused(tmp_path, build, field, condition, message):
    with pytest.raises(UsageError, match=f"^select.where: .*{message}"):
        build({"select.where": condition}, text=with_fields(tmp_path, **{field: ["wiki", "web"]}))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("field", "settings"),
    [
        ("source", {"select.where": "input_source != 'jo' and source = 'main'"}),
        ("Source", {"select.where": "Source != 'jo'"}),
        ("words", {"select.where": "words = 'al'"}),
        ("site", {"select.where": "site = 'al' and duplicates = 0"}),
        ("author", {"select.where": "author not in ('jo', 'jo@gmail.com')", "filter.mask_pii": False}),
        ("author", {"select.where": "author not in ('jo', 'email@example.com') and text not like '%@%'"}),
    ],
)
def test_an_inputs_own_field_can_be_compared(tmp_path, build, field, settings):
    build(settings, text=with_fields(tmp_path, **{field: ["jo", "al"]}), until="select")
    assert [row["text"] for row in published(tmp_path / "out", "text")] == prose(2)[1:]
