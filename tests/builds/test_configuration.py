import datetime
import json
import pickle

import msgspec
import pytest

from webtext import UsageError
from webtext.schemas.configuration import (
    PRESETS,
    as_toml,
    from_published,
    load_settings,
    parse_assignment,
    publishable,
)


def assigned(*assignments):
    return load_settings(overrides=dict(map(parse_assignment, assignments)))


@pytest.mark.parametrize("preset", [None, *PRESETS])
@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_printed_settings_read_back(tmp_path, preset, saved):
    (tmp_path / "all.toml").write_bytes(saved(as_toml(load_settings(preset))))
    assert load_settings(config=tmp_path / "all.toml") == load_settings(preset)


def test_set_beats_the_file_which_beats_the_preset(tmp_path):
    (tmp_path / "mine.toml").write_text("[dedup]\nthreshold = 0.9\n[vocab]\nsize = 1000\n")
    settings = load_settings("gpt2", tmp_path / "mine.toml", {"vocab.size": 2000})
    assert (settings.dedup.threshold, settings.vocab.size) == (0.9, 2000)
    assert settings.links.until == datetime.date(2017, 12, 31)


@pytest.mark.parametrize("value", ['["de", "fr"]', "[de, fr]", "de,fr"])
def test_a_list_survives_the_shell(value):
    assert assigned(f"filter.languages={value}").filter.languages == ("de", "fr")


def test_values_are_read_as_their_settings_want_them():
    settings = assigned("shards.tokens=1e6", "vocab.pretrained=2024", "crawl.max_hours=none", "crawl.delay=2")
    assert (settings.shards.tokens, settings.vocab.pretrained) == (1_000_000, "2024")
    assert (settings.crawl.max_hours, settings.crawl.delay) == (None, 2.0)
    counts = assigned("select.tokens=1.1B", "vocab.size=32k")
    assert (counts.select.tokens, counts.vocab.size) == (1_100_000_000, 32_000)
    lists = assigned("links.only_domains=none", "links.block_subreddits=2048").links
    assert (lists.only_domains, lists.block_subreddits) == ((), ("2048",))
    with pytest.raises(UsageError, match="finite"):
        assigned("crawl.delay=inf")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("min_karma =\xa05", "line 2, .*no-break space"),
        ("block_domains = [“a.com”]", "left double quotation mark"),
        ('min_karma = "1,000"', 'takes a whole number, not "1,000"'),
        ("until = 2017", "links.until takes a day such as 2017-12-31"),
        (r'block_domains = ["@C:\Users\me\hosts"]', "single quotes"),
        ("[select]\ntop = 20", r"select.top takes a number \(above 0 and at most 1\), not 20"),
        ("[scores]\nmine = 'a.model'", "did you mean scores.mine.model"),
    ],
)
def test_a_mistyped_line_is_explained(tmp_path, line, message):
    (tmp_path / "mine.toml").write_text(f"[links]\n{line}\n")
    with pytest.raises(UsageError, match=message):
        load_settings(config=tmp_path / "mine.toml")


def test_a_password_is_never_printed():
    settings = assigned("crawl.proxy=http://me:hunter2@127.0.0.1:3128")
    assert "hunter2" not in as_toml(settings) + json.dumps(publishable(settings))


@pytest.mark.parametrize(
    "assignments",
    [
        ['select.weights={ en = 6, "a.com" = 2, "*" = 1 }'],
        ["select.weights={en=6,a.com=2,*=1}"],
        ["select.weights={en=1}", "select.weights.en=6", "select.weights.a.com=2", 'select.weights."*"=1'],
    ],
)
def test_weights_survive_the_shell(assignments):
    assert assigned(*assignments).select.weights == {"en": 6, "a.com": 2, "*": 1}


def test_splits_and_weights_read_back(tmp_path):
    settings = assigned(
        *("select.weights={en=6,*=1}", "select.where=a > 1", "select.copies=2"),
        *("splits.anneal.tokens=1B", "splits.anneal.where=none", "splits.anneal.top=none"),
        *("splits.long.weights.de=1", "splits.long.copies=1.5", "sources.a.select.per_site=2k"),
    )
    anneal = settings.splits["anneal"]
    assert (anneal.tokens, anneal.where, anneal.top, anneal.by) == (10**9, None, None, msgspec.UNSET)
    (tmp_path / "all.toml").write_text(as_toml(settings))
    assert load_settings(config=tmp_path / "all.toml") == settings == from_published(publishable(settings))
    assert pickle.loads(pickle.dumps(settings)) == settings


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("splits.Train.top=0.5", "^splits.Train: that name is taken"),
        ("splits.a-b.top=0.5", "write _ in place of -"),
        ("splits.a.top=2", r"splits.a.top takes a number \(above 0 and at most 1\) or \"none\", not 2"),
        ("splits.a.select.top=0.5", "did you mean splits.a.top"),
        ("splits.a.tokns=5", "did you mean splits.a.tokens"),
        ("splits.a={}", "has no settings"),
        ("select.weights=en", "takes a table such as"),
        ("select.weights.en=-1", r"each value a number \(at least 0"),
    ],
)
def test_a_wrong_split_or_weight_is_explained(assignment, message):
    with pytest.raises(UsageError, match=message):
        assigned(assignment)
