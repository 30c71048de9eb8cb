"""A stage's version is a digest of what it makes of a fixed input. So a change to its output fails this test,
which gives the new version, and users' stored work of that stage is then redone."""

import hashlib
import json
import random
import re
import shutil
from pathlib import Path

import pyarrow.parquet as pq
from support import published, run_stages

import webtext
from webtext import api

SENTENCES = """The ferry leaves the harbour at seven, and the crossing takes most of an hour.
A kiln has to cool for two days before the potter can open it.
Bees that find a field of clover will tell the rest of the hive where it is.
Nobody in the village remembers who planted the walnut trees along the road.
The clerk wrote down each sack of flour that went out of the mill.
When the river is high, the cattle are driven to the upper meadow.
A lens bends light because light travels more slowly in glass than in air.
She mended the sail with a strip of canvas and a length of waxed thread.
Most of the salt in the sea was washed there from rocks on land.
The night train stops twice to take on water and to change its crew.
If the dough is left too long, it will rise and then fall back again.
The surveyor measured the angle to the church tower from both ends of the field.
Owls swallow their prey whole, and later bring up the fur and the bones.
A good map shows which of the paths can be walked in winter.
The printer set the last page by candlelight, with the wrong date on it.
Iron rusts faster near the coast, where the wind carries spray inland.""".splitlines()
ODDITIES = [
    "Write to ines.k@mailbox.org from 81.2.69.160, or see https://kim:hunter2@files.mailbox.org/.",
    "<math><mfrac><mn>3</mn><mn>5</mn></mfrac></math> of x<sup>2</sup> is left.",
    "<pre>def twice(n):\n    return 2 * n</pre>",
    "<table><tr><th>Port<th>Miles<tr><td>Leith<td>12<tr><td>Wick<td>204</table>",
    "<ul><li>rope<li>tar<li>oars</ul>",
    "The cafÃ© wasnâ€™t open, nor was the cafe\u0301 next to it.",
]
REJECTS = [
    "Am Morgen fährt das erste Boot über den See, lange bevor die Cafés am Ufer öffnen. " * 6,
    "Buy the best cheap hoses and save with the best cheap hoses. " * 30,
    "This is the only sentence that it has.",
]
PAGE = """<title>{title} | Almanac</title><link rel=license href=https://creativecommons.org/licenses/by/4.0/>
<nav><a href=/>Home</a> <a href=/more>More</a></nav><article><h1>{title}</h1>{body}</article>
<footer><a href=/terms>Terms</a></footer>"""
SETTINGS = {"vocab.size": 400, "select.by": "quality", "select.top": 0.9, "dedup.passage_words": 50}


def write_inputs(folder):
    rng = random.Random(0)
    texts = [rng.sample(SENTENCES, 8) for _ in range(36)]
    texts += [texts[0], [*texts[1], "And that is all."], [*texts[2][:5], *texts[3][:5]]]
    (folder / "pages").mkdir()
    for number, (oddity, sentences) in enumerate(zip(ODDITIES, texts[4:], strict=False)):
        body = "".join(
            f"<p>{block}" for block in (" ".join(sentences[::2]), oddity, " ".join(sentences[1::2]))
        )
        page = PAGE.format(title=f"Notes from week {number}", body=body)
        (folder / "pages" / f"{number}.html").write_text(page, encoding="utf-8")
    records = [*map(" ".join, texts), *REJECTS]
    lines = (
        json.dumps({"id": number, "text": text, "stars": number % 5}) for number, text in enumerate(records)
    )
    (folder / "texts.jsonl").write_text("\n".join(lines))
    shutil.copytree(Path(__file__).with_name("stored") / "format-1", folder / "out")  # for its stored crawl
    links = [row["url"] for row in published(folder / "out", "ledger")]
    (folder / "urls.txt").write_text(
        "\n".join([*links, f"{links[0]}?utm_source=feed", "https://example.com/a.jpg"])
    )


def content(part):
    if part.name.endswith(".parquet"):
        return pq.read_table(part.path).to_pylist()
    if part.name.endswith(".arrow"):
        return [row for batch in part.batches() for row in batch.to_pylist()]
    return Path(part.path).read_bytes()


def digest(records, folder):
    text = repr([(part.output, content(part)) for record in records for part in record.parts])
    text = re.sub(
        r"\d+\.\d{3,}(e-\d+)?", lambda number: f"{float(number[0]):.2f}", text
    )  # CPUs round differently
    return hashlib.sha256(text.replace(str(folder), "").encode()).hexdigest()[:8]


def test_each_stage_has_the_version_of_its_output(tmp_path, monkeypatch):
    stated, found = {}, {}

    def run_job(build, stages, **_):
        stages = stages[:-1]  # what is published depends on the release, and not on a stage's version
        records = run_stages(build, *stages).records.values()
        for stage in stages:
            stated[stage.name] = stage.version
            found[stage.name] = digest([each for each in records if each.stage == stage.name], tmp_path)
        return {}

    monkeypatch.setattr(api, "run_job", run_job)
    write_inputs(tmp_path)
    inputs = {"urls": tmp_path / "urls.txt", "html": tmp_path / "pages", "text": tmp_path / "texts.jsonl"}
    webtext.build(tmp_path / "out", **inputs, settings=SETTINGS, workers=1, replace=True, progress=False)
    assert stated == found
