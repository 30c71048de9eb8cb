import gzip
import io
import random
import zipfile
from datetime import UTC, datetime

import pytest
from input_files import CODECS, json_lines, run_on_files, use_small_pieces
from support import make_build, rows, run_stages

from webtext.pipeline.common.urls import link_id
from webtext.pipeline.engine.build import Inputs
from webtext.pipeline.io import storage
from webtext.pipeline.stages.links.stage import LINKS
from webtext.schemas.errors import InputError

NEW_YEAR_2018 = 1514764800


def post(url, score=10, **fields):
    return {"id": "p", "url": url, "score": score, "subreddit": "news", "created_utc": 1400000000} | fields


def run_posts(folder, posts, settings=None, **options):
    return run_on_files(LINKS, folder, {"links": settings or {}}, reddit={"RS": json_lines(posts)}, **options)


def fates(state):
    found = rows(state, "links") + rows(state, "links", "ledger")
    assert len({row["id"] for row in found}) == len(found)
    return {row["url"]: row.get("reason", "kept") for row in found}


def many_posts(count=600):
    generator = random.Random(1)
    return [
        post(f"http://site{generator.randrange(200)}.com/", generator.randrange(12), id=str(number))
        for number in range(count)
    ]


def test_each_reason(tmp_path):
    expected = {
        "kept": post("http://a.com/", 3, created_utc=NEW_YEAR_2018 - 1),
        "low_karma": post("http://b.com/", 2),
        "adult": post("http://c.com/", over_18=True),
        "blocked_subreddit": post("http://d.com/", subreddit="JOKES"),
        "out_of_date_range": post("http://e.com/", created_utc=NEW_YEAR_2018),
        "reddit_link": post("https://www.reddit.com/r/a"),
        "media_host": post("https://youtu.be/a"),
        "file_type": post("http://f.com/a.png"),
        "invalid_url": post("ftp://g.com/"),
    }
    no_links = [post("http://h.com/", is_self=True), post(None), post("")]
    settings = {"block_subreddits": ["r/Jokes"], "since": "2010-01-01", "until": "2017-12-31"}
    state = run_posts(tmp_path, [*expected.values(), *no_links], settings)
    assert fates(state) == {entry["url"]: reason for reason, entry in expected.items()}
    counts = {name.partition(" /")[0]: count for name, count in state.current.counts.items()}
    assert counts == {"posts": 12, "posts_without_link": 3, "read from": 9}


def test_a_link_stands_on_its_best_post_that_counts(tmp_path):
    posts = [
        post("http://A.com:80/x?utm_source=a", 1, id="low"),
        post("https://name:secret@a.com/x#top", 7, id="best", subreddit="science", created_utc=1300000000),
        post("http://a.com/x", 7, id="later"),
        post("http://a.com/x", 900, id="too late", created_utc=NEW_YEAR_2018),
    ]
    for order in (posts, posts[::-1]):
        (link,) = rows(run_posts(tmp_path, order, {"until": "2017-12-31"}), "links")
        assert link == {
            "source": "main",
            "id": link_id("a.com/x"),
            "source_id": "best",
            "url": "https://a.com/x",
            "karma": 7,
            "subreddit": "science",
            "created": datetime.fromtimestamp(1300000000, UTC),
            "fetched": None,
            "final_url": None,
            "archive": None,
        }


def test_the_oddities_of_old_dumps(tmp_path):
    posts = [
        post("http://a.com/", "5", created_utc="1400000000"),
        post("http://b.com/", created_utc=1400000000.5, title="half an emoji \ud83d"),
        post("http://c.com/", None),
        {"url": "http://d.com/", "score": 4},
        post("/r/news/comments/1"),
        post("http://e.com/", ratio=float("nan")),
    ]
    dump = json_lines(posts) + b"\n\0\0\0" + json_lines([post("http://f.com/")]).rstrip()
    state = run_on_files(LINKS, tmp_path, reddit={"RS": dump})
    assert fates(state) == {f"http://{host}.com/": "kept" for host in "abdef"} | {
        "http://c.com/": "low_karma",
        "https://www.reddit.com/r/news/comments/1": "reddit_link",
    }
    assert not state.current.notes


def test_against_a_plain_loop_whole_and_in_pieces(tmp_path, monkeypatch):
    posts = many_posts()
    best = {}
    for entry in posts:
        best[entry["url"]] = max(entry["score"], best.get(entry["url"], 0))
    whole = rows(run_posts(tmp_path, posts), "links")
    assert {row["url"]: row["karma"] for row in whole} == {url: best[url] for url in best if best[url] >= 3}
    use_small_pieces(monkeypatch, "webtext.pipeline.stages.links.stage", 7000)
    state = run_posts(tmp_path, posts)
    assert len(state.records["links"].of("kept")) > 5
    assert rows(state, "links") == whole


@pytest.mark.parametrize("suffix", CODECS)
def test_compressed_dumps_whole_and_damaged(tmp_path, suffix):
    posts, name = many_posts(), f"RS.{suffix}"
    dump = CODECS[suffix](json_lines(posts[:300])) + CODECS[suffix](json_lines(posts[300:]))
    assert fates(run_on_files(LINKS, tmp_path, reddit={name: dump})) == fates(run_posts(tmp_path, posts))
    for damaged in (dump[:-1], dump[:-200], dump[:200], dump[:20] + bytes(100) + dump[120:]):
        with pytest.raises(InputError, match=f"{name} (is truncated|holds damaged)"):
            run_on_files(LINKS, tmp_path, reddit={name: damaged})


def test_malformed_lines_keep_their_numbers_in_a_split_file(tmp_path, monkeypatch):
    use_small_pieces(monkeypatch, "webtext.pipeline.stages.links.stage", 7000)
    lines = json_lines(many_posts()).splitlines(keepends=True)
    lines[0], lines[299], lines[555] = b"{oops\n", b'{"url": 5}\n', b"[" * 5000 + b"\n"
    record = run_on_files(LINKS, tmp_path, reddit={"RS": b"".join(lines)}).current
    (note,) = record.notes
    assert note.startswith("RS: skipped 3 malformed records (line 1: not valid JSON; line 300: ")
    assert "line 556" in note
    assert (record.counts["malformed"], record.counts["posts"]) == (3, 597)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json_lines([{"body": "Yes.", "link_id": "t3_a", "score": 4}]), "comments"),
        (json_lines([{"text": "A document.", "url": "http://a.com"}]), "lack `url` or `score`"),
        (json_lines([post("http://a.com", score="many")]), "line 1"),
        (json_lines([post("http://a.com")] * 2)[:-9], "truncated"),
        (b"http://a.com\n", "not valid JSON"),
        (b"", "empty"),
    ],
)
def test_what_is_no_dump(tmp_path, content, message):
    with pytest.raises(InputError, match=f"given.json .*{message}"):
        run_on_files(LINKS, tmp_path, reddit={"given.json": content})


def test_scores_captured_too_early(tmp_path):
    posts = [post(f"http://a.com/{n}", 1 + n % 2, created_utc=1692000000) for n in range(200)]
    (note,) = run_posts(tmp_path, posts + many_posts()).current.notes
    assert "1.5 in 2023-08. Its scores look captured too early" in note


def test_a_larger_sample_holds_a_smaller_one(tmp_path):
    small, large, whole = (run_posts(tmp_path, many_posts(), sample=share) for share in (0.2, 0.6, 1))
    assert set() < set(fates(small).items()) < set(fates(large).items()) < set(fates(whole).items())
    assert len(fates(small)) + small.current.counts["unsampled"] == len(fates(whole))


LISTS = {
    "plain.txt": b"http://a.com/x,y\nhttp://b.com/%C3%A9",
    "typed.txt": "\ufeff# url, list\r\n\r\n  a.com/x,y \t# first\r\n<http://b.com/é>\xa0\r\n".encode(),
    "mac.txt": b"http://a.com/x,y\rhttp://b.com/%C3%A9\r",
    "powershell.txt": "http://a.com/x,y\r\nhttp://b.com/é\r\n".encode("utf-16"),
    "list.txt.gz": gzip.compress(b"http://a.com/x,y\nhttp://b.com/%C3%A9\n"),
    "column.csv": b'URL\nhttp://a.com/x,y\n"http://b.com/%C3%A9"\n',
    "table.csv": b'title,url\n"two\nlines","http://a.com/x,y"\n,\ncaf\xe9, http://b.com/%C3%A9\n',
    "excel.csv": b"sep=;\r\nMy links;\r\n Url ;n\r\nhttp://a.com/x,y;1\r\nhttp://b.com/%C3%A9;2\r\n",
    "table.tsv": b"n\turl\n#1\thttp://a.com/x,y\n2\thttp://b.com/%C3%A9\n",
}


@pytest.mark.parametrize("name", LISTS)
def test_lists_as_people_save_them(tmp_path, name):
    state = run_on_files(LINKS, tmp_path, {"links": {"until": "2017-12-31"}}, urls={name: LISTS[name]})
    assert fates(state) == {"http://a.com/x,y": "kept", "http://b.com/%C3%A9": "kept"}
    assert not state.current.notes


def test_a_list_with_faults_beside_a_dump(tmp_path):
    listed = b"a.com\nsee also\nftp://name:secret@b.com/\nimgur.com/a\nhttp://c.com/ http://d.com/\n"
    state = run_posts(tmp_path, [post("http://a.com/", 0)], urls={"list.txt": listed})
    assert fates(state) == {
        "http://a.com/": "kept",
        "ftp://[removed]@b.com/": "invalid_url",
        "http://imgur.com/a": "media_host",
    }
    assert "line 2" in state.current.notes[0] and "line 5" in state.current.notes[0]


@pytest.mark.parametrize(
    "content",
    [
        *(b"", b"# nothing\n", b"name,link\nA,http://a.com/\n", b"http://a.com/x,Title\n", bytes(range(256))),
        b'url,title\nhttp://a.com/,"never closed\nhttp://b.com/,B\n',
    ],
)
def test_what_is_no_list(tmp_path, content):
    with pytest.raises(InputError, match=r"given\.csv is not a list of URLs"):
        run_on_files(LINKS, tmp_path, urls={"given.csv": content})


def test_a_workbook_is_named_as_such(tmp_path):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as workbook:
        workbook.writestr("[Content_Types].xml", "\nhttp://schemas.example/a\n")
    with pytest.raises(InputError, match="Excel workbook: save it as CSV"):
        run_on_files(LINKS, tmp_path, urls={"links.xlsx": file.getvalue()})


def listed(pattern):
    return "".join(pattern.format(number) + "\n" for number in range(5)).encode()


@pytest.mark.parametrize(
    "content",
    [
        *map(listed, ("https://a.com/{},Title", "https://a.com/{0};{0}", "https://a.com/?id={}|News")),
        *map(listed, ("https://a.com/{}/,2020/01/02", "https://a.com/{},https://b.com/", "a.com/{},en,7")),
        b"https://example.com/b,Title\n",
        b"link,title\n" + listed("https://a.com/{},Title") + b"https://a.com/9,Two words\n",
    ],
)
def test_a_table_with_no_header_is_no_list(tmp_path, content):
    with pytest.raises(InputError, match="several columns, and no header"):
        run_on_files(LINKS, tmp_path, urls={"given.txt": content})


@pytest.mark.parametrize(
    "content",
    [
        *map(listed, ("https://a.de/0,1518,{},00.html", "https://a.org/wiki/Paris{},_Texas")),
        *map(
            listed,
            ("https://a.com/@48.85,2.29,{}z", "https://a.com/?ids=1,{}", "https://a.com/{};jsessionid=A"),
        ),
        listed("https://a.com/{},Title") + listed("https://b.com/{}"),
        b"url\n" + listed("https://a.com/{},Title"),
    ],
)
def test_commas_within_urls(tmp_path, content):
    expected = {line: "kept" for line in content.decode().split() if line != "url"}
    assert fates(run_on_files(LINKS, tmp_path, urls={"given.txt": content})) == expected


def test_real_dumps(tmp_path, shared_data):
    inputs = Inputs(reddit=tuple(storage.match(f"{shared_data}/reddit/*")))
    record = run_stages(make_build(tmp_path, inputs=inputs), LINKS).current
    counts = record.counts
    links = counts["posts"] - counts["posts_without_link"] - counts["repeated_links"]
    assert record.kept + sum(record.drops.values()) == links > 10_000
    assert not record.notes
