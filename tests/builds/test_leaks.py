"""All but private/ is fit to publish."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import everything_in, prose, published

import webtext
from webtext.pipeline.common.url_secrets import mask_secrets, mask_url

RANDOM = "9f8a7B6c5d4e3f2a1b0c9d8e"
JWT = ".".join(["eyJ" + "hbGciOiJIUzI1NiJ9", "eyJ" + "zdWIiOiIxMjM0In0", "c2lnbmF0dXJl"])
SECRET_URLS = [
    *(f"?id=7&{name}=§" for name in ("access_token", "token", "apiKey", "api_key", "sig", "password", "pwd")),
    *(
        f"?{name}=§&page=2"
        for name in ("X-Amz-Signature", "X-Amz-Credential", "PHPSESSID", "sessionid", "auth")
    ),
    *(f"?{name}=§" for name in ("key", "sid", "code", "s", "client_secret", "user[password]", "email")),
    "page;jsessionid=§?x=1",
    "#access_token=§&expires=9",
    "(S(§))/page.aspx",
    "?next=https%3A%2F%2Fb.org%2F%3Ftoken%3D§%26page%3D2",
    "?next=https://§@b.org/",
]
PLAIN_URLS = [
    *("?id=7&page=2", "?sid=12345", "?key=C-major", "?s=how+to+bake", "?author=jo", "?keyword=token"),
    *("@jo/story", "logo@2x.png", "react@18.2.0/index", "?v=dQw4w9WgXcQ", "token/secret.html"),
    *("?compass=north", "?design=flat", "?code=404"),
]


@pytest.mark.parametrize("rest", SECRET_URLS)
def test_a_secret_goes_and_the_rest_of_the_url_stays(rest):
    masked = mask_secrets(pa.array([f"https://a.org/{rest.replace('§', RANDOM)}", None])).to_pylist()
    assert masked == [f"https://a.org/{rest.replace('§', 'MASKED')}", None]
    assert mask_url(masked[0]) == masked[0]


@pytest.mark.parametrize("secret", ["jo.b+x@firm.co.uk", "jo%40firm.com", "jo%2540firm.com", JWT])
@pytest.mark.parametrize("place", ["unsubscribe/{}/now", "?u={}&x=1"])
def test_an_address_or_a_web_token_goes_wherever_it_stands(secret, place):
    assert mask_url("https://a.org/" + place.format(secret)) == "https://a.org/" + place.format("MASKED")


@pytest.mark.parametrize("rest", PLAIN_URLS)
def test_what_only_names_the_page_stays(rest):
    assert mask_url(f"https://a.org/{rest}") == f"https://a.org/{rest}"


def test_fields_of_every_kind_are_masked_in_all_that_is_published(tmp_path):
    texts, count = prose(12), 12
    headers = [("Cookie", "s3cret"), ("jo@firm.com", "a"), ("al@firm.com", "b")]
    fields = {
        "headers": pa.array([headers] * count, pa.map_(pa.string(), pa.string())),
        "raw": [b"from jo@firm.com"] * count,
        "password": ["s3cret"] * count,
        "meta": ['{"auth": {"api_key": "s3cret"}, "n": 1.50}'] * count,
        "votes": [{"jo@firm.com": 1, "al@firm.com": 2}] * count,
        "jo@firm.com": [1] * count,
    }
    pq.write_table(pa.table({"text": texts, **fields}), tmp_path / "in.parquet")
    webtext.build(tmp_path / "out", text=tmp_path / "in.parquet", settings={"vocab.size": 300})

    public = everything_in(tmp_path / "out", private=False)
    assert "credentials: Cookie (in headers), api_key (in meta), password" in public
    assert "s3cret" not in public and "firm.com" not in public
    row = published(tmp_path / "out", "text")[0]
    assert row["headers"] == [
        ("Cookie", "REDACTED"),
        ("email@example.com", "a"),
        ("email@example.com (2)", "b"),
    ]
    assert (row["raw"], row["email@example.com"]) == (b"from email@example.com", 1)
    assert row["meta"] == '{"auth": {"api_key": "REDACTED"}, "n": 1.50}'
    assert row["votes"] == {"email@example.com": 1, "email@example.com (2)": 2}


def confidential(document):
    return "marked" if "CONFIDENTIAL" in document["text"] else None


def test_no_secret_and_no_dropped_text_is_published(tmp_path, command, monkeypatch):
    texts = prose(12)
    rows = [
        {"id": f"jo{n}@firm.com", "url": f"https://a.org/?token=s3cret{n}", "text": texts[n]}
        for n in range(12)
    ]
    rows[0]["text"] = f"CONFIDENTIAL merger. {texts[0]}"
    rows[1]["text"] = "A stub about zeppelins."
    rows[2] |= {
        "meta": {"by": ["jo2@firm.com"], "link": "https://b.org/?sig=s3cret"},
        "mixed": "a\njo2@firm.com",
    }
    rows[3]["mixed"] = 3
    (tmp_path / "client-x").mkdir()
    (tmp_path / "client-x/in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "client-x/urls.txt").write_text("http://127.0.0.1/a.png?session_id=s3cret")
    (tmp_path / "client-x/blocked.txt").write_text("c.org")
    monkeypatch.chdir(tmp_path)
    settings = {
        "sources.web.text": "client-x/in.jsonl",
        "links.block_domains": "@client-x/blocked.txt",
        "crawl.contact": "owner@firm.com",
        "filter.custom": [confidential],
        "vocab.size": 300,
    }
    webtext.build("out", urls="client-x/urls.txt", settings=settings)

    public = everything_in(tmp_path / "out", private=False)
    for secret in ("s3cret", "firm.com", "CONFIDENTIAL", "zeppelins", "client-x", str(tmp_path)):
        assert secret not in public
    private = (tmp_path / "out/private/report.html").read_text()
    assert "CONFIDENTIAL merger" in private and "zeppelins" in private
    [row] = [row for row in published("out", "text") if row["meta"]]
    assert row["meta"] == {"by": ["email@example.com"], "link": "https://b.org/?sig=MASKED"}
    assert row["mixed"] == "a\nemail@example.com"

    for query, fate in [
        ("https://a.org/?token=s3cret1", "zeppelins"),
        ("jo0@firm.com", "CONFIDENTIAL merger"),
        ("https://a.org/?token=s3cret5", texts[5]),
        ("127.0.0.1/a.png?session_id=s3cret", "file_type"),
    ]:
        status, story, _ = command("explain", "out", query, "--text")
        assert (status, story.count("\nurl "), fate in story) == (0, 1, True)
