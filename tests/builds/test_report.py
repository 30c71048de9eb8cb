"""The report, the card and the terminal show strangers' text as text."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter

import lxml.html
import pytest
from support import prose, write_jsonl

import webtext
from webtext.pipeline.stages.publish.report import charts, rendering, scores
from webtext.pipeline.stages.publish.report.tallies import Scored, merge, summarise_shard

ATTACK = (
    "</div></svg><script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">\x1b[31m"
)
ADDRESS = "jo.reader@mailhost.net"


@pytest.fixture
def hostile(tmp_path, in_process):
    first, *others = prose(12)
    texts = [f"{ATTACK} Write to {ADDRESS} today. {first}"] * 3 + others
    texts.append(f"{ATTACK} This is too short to keep, so write to {ADDRESS} about it.")
    source = tmp_path / "<b>[x](javascript:alert(1))|.jsonl"
    rows = [
        {"id": ATTACK, "url": f"https://example.com/{n}?q={ATTACK}", "text": text}
        for n, text in enumerate(texts)
    ]
    source.write_text("".join(json.dumps(row) + "\n" for row in rows))
    webtext.build(tmp_path / "out", text=source, settings={"vocab.size": 400})
    return tmp_path / "out"


def test_text_stays_text_and_masked_details_stay_masked(hostile, command):
    html = (hostile / "private/report.html").read_text()
    page = lxml.html.fromstring(html)
    assert not page.xpath("//script | //img | //a | //link | //*[@src or @href or @onerror]")
    assert ADDRESS not in html
    sample, *_, kept, removed = (element.text for element in page.xpath("//div[@class='text']"))
    assert sample.startswith(ATTACK[:40]) and "too short to keep" in sample
    assert kept == removed and "3 documents" in page.text_content()
    card = (hostile / "README.md").read_text().partition("# A webtext")[2]
    assert not re.search(r"(?<!\\)[<\[]", card.partition("## Settings")[0])
    status, story, _ = command("explain", hostile, ATTACK)
    assert (status, story.count("\nurl "), "\x1b" in story) == (0, 15, False)


def test_the_demos_report_has_every_section(demo):
    page = lxml.html.parse(demo[0] / "report.html").getroot()
    titles = {element.text for element in page.xpath("//figcaption/h3")}
    assert {"Kept, by domain", "Kept, by subreddit", "Links still alive, by year of post", "words"} <= titles
    assert all(
        figure.xpath(".//svg//rect[contains(@class, 'reactive')]") for figure in page.xpath("//figure")
    )
    assert len(page.xpath("//*[@class='tokens']/span")) > 100


def test_the_report_of_many_sources_stays_small(tmp_path, in_process):
    texts = prose(24)
    settings = {f"sources.s{n}.text": write_jsonl(tmp_path / f"{n}.jsonl", texts[n::12]) for n in range(12)}
    webtext.build(tmp_path / "out", settings=settings, until="filter")
    page = lxml.html.parse(tmp_path / "out/report.html").getroot()
    assert len(page.xpath("//details/summary/code")) == 12
    assert len(page.xpath("//h2[starts-with(., 'Quality rules of')]")) == 4


@pytest.mark.parametrize(
    ("months", "expected"),
    [
        ({"2020-11": 2, "2021-02": 1}, {"2020-11": 2, "2020-12": 0, "2021-01": 0, "2021-02": 1}),
        ({"0001-01": 1, "2015-12": 500, "2018-12": 500}, {"2015": 501, "2016": 0, "2017": 0, "2018": 500}),
    ],
)
def test_documents_over_time(months, expected):
    assert rendering._over_time(Counter(months)) == expected


def test_dates_and_bytes_per_token_are_those_of_the_shards(tmp_path, in_process):
    dates = ["2019-11-05T10:00:00Z", "2020-01", "2020-01-31", "soon", None, "2020-13-01"]
    rows = [{"text": text, "date": date} for text, date in zip(prose(6), dates, strict=True)]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    manifest = webtext.build(
        out := tmp_path / "out", text=tmp_path / "in.jsonl", settings={"vocab.size": 300}
    )
    found = merge(summarise_shard(str(path)) for path in out.glob("text/*"))
    assert found.tally("months") == {"2019-11": 1, "2020-01": 2}
    ratio = sum(len(row["text"].encode()) for row in rows) / (manifest.tokens() - len(rows))
    page = (out / "report.html").read_text()
    assert f"<b>{ratio:.2f}</b> bytes per token" in page and "Kept, by date" in page


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "values", [[1e18, 1e18 + 128], [0.3, 0.1 + 0.2], [0, 0], [-1e308, 1e308], [sys.float_info.max] * 2]
)
def test_scores_of_any_range_are_drawn(values):
    scored = [Scored(value, "", True, 1) for value in values]
    bins = scores._bins(scored, [])
    assert sum(count for *_, count in bins) == 2 and all(low < high for low, high, *_ in bins)
    for cuts in values[:1], [float("inf")]:
        assert not re.search(r"\b(nan|inf)\b", scores._histogram(scored, cuts, is_builtin=False))


def test_a_bar_chart_shows_no_number_but_its_values():
    chart = lxml.html.fromstring(charts.bars({"a.com": 3, "b.com": 2}))
    assert sorted(chart.xpath("//text/text()")) == ["a.com: 3", "b.com: 2"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the PATH")
def test_a_browser_runs_none_of_it_and_it_fits_a_phone_and_a_laptop(hostile, tmp_path):
    frames = "".join(
        f'<iframe src="out/private/report.html" width="{width}"></iframe>' for width in (360, 1280)
    )
    (tmp_path / "probe.html").write_text(f"""{frames}<output></output><script>
        onload = () => document.querySelector("output").textContent = JSON.stringify([0, 1].map(index => {{
            const page = frames[index].document, root = page.documentElement;
            page.querySelectorAll("details").forEach(details => details.open = true);
            const chart = page.querySelector("svg").getBoundingClientRect();
            return [page.title, root.scrollWidth <= root.clientWidth, chart.width > 280 && chart.height > 50];
        }}));
    </script>""")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--allow-file-access-from-files",
        "--dump-dom",
    ]
    flags += [f"--user-data-dir={tmp_path}/profile", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    done = subprocess.run(
        ["chromium", *flags, (tmp_path / "probe.html").as_uri()], capture_output=True, timeout=120
    )
    assert (
        json.loads(lxml.html.fromstring(done.stdout).findtext(".//output"))
        == [["webtext report", True, True]] * 2
    )
