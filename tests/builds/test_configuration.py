import datetime
import json

import pytest

from webtext import UsageError
from webtext.schemas.configuration import PRESETS, as_toml, load_settings, parse_assignment, publishable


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
