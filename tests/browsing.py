"""A corpus with every kind of fate, and a client for the browser's server."""

import json
import re
from unittest.mock import patch

import requests
from selectolax.lexbor import LexborHTMLParser
from support import prose, run_stages

from webtext import api

HEBREW = "השמש זרחה מעל ההרים והאנשים יצאו לעבוד בשדות כמו בכל בוקר של תחילת הקיץ."
MARKUP = '<script>document.title = "hacked"</script><img src=x onerror="alert(1)"> {{ 7 * 7 }}'
SETTINGS = {"vocab.size": 300, "select.where": "stars < 8", "select.max_spam": 1, "select.max_adult": 1}


def records():
    texts = prose(80)
    found = [
        {"url": f"https://www.site{number % 4}.org/{number}", "text": text, "stars": number % 10}
        | {"date": f"{2015 + number % 3}-06-01"}
        for number, text in enumerate(texts)
    ]
    found[0]["text"] += " Write to the Zebra keeper at kept.person@uni.edu about it."
    found[1] |= {"text": f"{texts[1]} {MARKUP}", "title": MARKUP}
    found[9]["text"] += " A zebra has too many stars."
    return [
        *found,
        {"url": "https://copy.net/2", "text": texts[2] + " Mirrored here.", "stars": 1},
        {
            "url": "https://short.net/",
            "text": "The ZEBRA is at the house of dropped.person@uni.edu for the day.",
        },
        {"url": "https://hebrew.net/", "text": HEBREW},
        {"url": "https://blank.net/", "text": " "},
    ]


def build(folder, settings=None, rows=None, **arguments):
    """In this process, which is ten times as quick."""
    if "html" not in arguments:
        arguments["text"] = folder.parent / "corpus.jsonl"
        arguments["text"].write_text("".join(json.dumps(row) + "\n" for row in rows or records()))
    with patch.object(api, "run_job", lambda build, stages, **_: run_stages(build, *stages).records):
        api.build(folder, settings=SETTINGS | (settings or {}), progress=False, replace=True, **arguments)
    return folder


class Client:
    def __init__(self, address):
        self.url, self.launch_url = address
        self.origin = re.match(r"http://[^/]+", self.url)[0]

    def get(self, path="", status=200, **query):
        answer = requests.get(self.origin + path if path.startswith("/") else self.url + path, query)
        assert answer.status_code == status, answer.text
        return LexborHTMLParser(answer.text)

    def ids(self, path="", **query):
        """Of the documents on every page of a list."""
        page, found = self.get(path, **query), []
        while True:
            found += [re.search("[0-9a-f]{24}", it.attrs["href"])[0] for it in page.css(".entry h3 a")]
            if not (following := page.css_first("[data-key=n]")):
                return found
            page = self.get(following.attrs["href"])

    def mark(self, row_id, label):
        body = {"id": row_id, "label": label}
        return requests.post(self.url + "marks", json=body, headers={"Origin": self.origin}).status_code
