import random
import re._parser
import tomllib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.stages.filter.quality import stubs
from webtext.pipeline.stages.filter.quality.keywords import Keywords

STUBS = [
    ("stub_error", "Ошибка 404"),
    ("stub_error", "404 エラー"),
    ("stub_error", "Oh!\n— 404 —"),
    ("stub_error", "СТРАНИЦА НЕ НАЙДЕНА"),
    (
        "stub_error",
        "404\nSorry, we can’t find that page. It may have moved, or you may have mistyped the address.",
    ),
    (
        "stub_error",
        "Well, this is awkward\nThe page you were looking for doesn't exist. It might have been "
        "renamed when we redesigned the shop last year. Try the search box above, or head back to our"
        " homepage and start over. If you think that this is a mistake, drop us a line and we will "
        "look into it.\nLatest stories\nGarden",
    ),
    ("stub_error", "503 Service Unavailable\nThe server is temporarily unable to handle your request."),
    ("stub_error", "Seite nicht gefunden\nBitte prüfen Sie die Adresse oder gehen Sie zur Startseite."),
    ("stub_error", "お探しのページは見つかりませんでした。移動または削除された可能性があります。"),
    (
        "stub_parked",
        "fishingboats.net is for sale!\nA great name makes a business easy to remember. Make an offer "
        "today and one of our brokers will answer within a day. Transfers are fast and payment is "
        "secure.\nRelated searches",
    ),
    (
        "stub_bot_check",
        "Just a moment...\nChecking your browser before accessing shop.example. This process is "
        "automatic. Your browser will redirect to your requested content shortly. Please allow up to "
        "5 seconds.",
    ),
    ("stub_bot_check", "Access to this page has been denied because you seem to use automation tools."),
    ("stub_paywall", "You're out of free articles this month. Become a subscriber today for full access."),
    ("stub_error", "Our town\nError 522\nThe origin server timed out. Please try again in a few minutes."),
    ("stub_error", "Well, we looked. The link you clicked may be broken. Try our search."),
    ("stub_parked", "Hello\nThis account has expired. If you are the owner, log in to renew your plan."),
    ("stub_bot_check", "It looks like you're using an ad blocker. Please allow our ads and reload."),
    ("stub_paywall", "The ferry stays.\nPlease purchase a subscription to continue reading."),
    ("stub_bot_check", "You need to enable JavaScript to run this app."),
    (
        "stub_consent",
        "Your choices\nWe and our 812 partners store information on your device to show personalised "
        'ads and to measure audiences. Click "Accept" to agree, or open the settings to refuse. You '
        "can change your mind at any time through the privacy link at the foot of each page.\nAccept "
        "all\nReject all",
    ),
    (
        "stub_paywall",
        "Council delays harbour repairs\nThe council has put off repairs to the harbour wall for a "
        "third year, despite warnings from its own engineers that the next winter storm could breach "
        "it and flood the…\nSubscribe now to continue reading. Get unlimited access for $1 a week. "
        "Already a subscriber? Log in.",
    ),
]

ARTICLES = [
    "सबसे पहले 500 ग्राम दाल को साफ पानी से दो बार धो लें।",
    "شارك في السباق نحو 500 عداء من مختلف أنحاء البلاد.",
    "В забеге участвовали 404 человека.",
    "这座桥长502米，建于明代。",
    "ซื้อข้าวสาร 500 กรัม",
    "Designing a better 404\nPage not found. Three words, and your reader is gone. Give your error page a "
    "search box, and check your server's log for broken links.",
    "Why we now have a paywall\nFrom May you must subscribe to read our stories. It costs $6 a month.",
    "The council's website is currently down after an attack. Staff shut off the network on Sunday.",
    "Install the package and open your browser. You should see Welcome to nginx! on a white page.",
    "File not found when opening a CSV\nUse an absolute path, and your error will go away.",
    "Boats.example is for sale, and its owners hope for a record price. An offer is expected by June.",
    "How to fix an internal server error\nYour browser has this on the page:\n500 Internal Server Error\n"
    "Check your server's log first. Then contact your hosting support, and reload the page.",
    "Why does the site keep checking your browser? Your IP address may be shared with bots. You can clear "
    "your cookies, update your browser, and turn off extensions.",
    "Search our site for grants. Contact the office if you can't find what you're looking for.",
    "Our free courses teach you statistics in a month.\nStart learning\nAlready have an account?",
    "The 404 page not found error is one of the most common problems on the web. It happens when a browser "
    "asks for a page that the server cannot locate. A good error page offers a search box.",
    "The service shows a page that is checking your browser when a site is under attack. The check runs a "
    "script that measures the client and sets a cookie. Engineers like it because it is cheap.",
    'Why links die\nEvery reader has met the words "page not found" or "the page you requested does '
    'not exist". A server sends status 404 when it has nothing at an address. A study found that a '
    "third of the pages of 2013 are gone. Archives keep copies of some, and libraries urge authors to"
    " cite those.",
    "How to fix a 500 internal server error\nAn internal server error means that the application "
    "crashed. Open the log and read the last lines. Most often a plugin is at fault, so disable each "
    "in turn. If your site comes back, you have found the culprit.",
    "Nearly every site now says we use cookies, and asks you to accept all cookies before showing a "
    "word. Regulators in France fined two firms because refusing took more clicks than consent. The "
    "law requires both choices to be equally easy.",
    "When a registration lapses, visitors see a banner announcing that this domain is for sale. "
    "Investors buy thousands of such names and park them, earning a few cents from each advert. Most "
    "never find a buyer.",
    "Being told to ‘verify you are human’ has become a daily chore. Puzzles once stopped bots, but "
    "software now solves them faster than people do, so vendors watch how the mouse moves.",
    "Publishers have learnt that the line “Subscribe to continue reading” converts about one reader "
    "in a hundred. Metered paywalls do better, and small papers do best with memberships.",
]
ONLY_STUBS = {"rules": ["stub"], "languages": []}


def test_stubs_are_dropped(verdicts):
    reasons, texts = zip(*STUBS, strict=True)
    assert tuple(row["reason"] for row in verdicts(texts, **ONLY_STUBS)) == reasons


def test_articles_about_stubs_are_kept(verdicts):
    assert [row["reason"] for row in verdicts(ARTICLES, **ONLY_STUBS)] == ["kept"] * len(ARTICLES)


def test_an_article_outweighs_its_banner(verdicts, prose):
    banner = "We use cookies to improve your experience. You can change your settings at any time.\n"
    assert [row["reason"] for row in verdicts([banner, banner + prose["en"]])] == ["stub_consent", "kept"]


def sample(parsed, draw):
    """A random text that a parsed pattern may match."""
    text = ""
    for operation, value in parsed:
        match operation.name:
            case "LITERAL":
                text += chr(value)
            case "ANY":
                text += "x"
            case "IN":
                kind, member = draw.choice(value)
                by_category = {"CATEGORY_NOT_WORD": " ", "CATEGORY_DIGIT": "7"}
                text += by_category.get(member.name, "x") if kind.name == "CATEGORY" else chr(np.max(member))
            case "BRANCH":
                text += sample(draw.choice(value[1]), draw)
            case "SUBPATTERN":
                text += sample(value[3], draw)
            case "MAX_REPEAT":
                text += "".join(
                    sample(value[2], draw) for _ in range(draw.randint(value[0], min(value[1], 2)))
                )
    return text


def test_every_phrase_holds_a_keyword():
    draw = random.Random(0)
    phrases = tomllib.loads(Path(stubs.__file__).with_name("notices.toml").read_text(encoding="utf-8"))[
        "phrases"
    ]
    for kind, lines in phrases.items():
        parsed = [re._parser.parse(line) for line in lines.strip().splitlines()]
        texts = [sample(line, draw) for line in parsed for _ in range(300)]
        column = pa.array(texts + [text.replace("'", "’").upper() for text in texts])
        expected = np.asarray(pc.match_substring_regex(stubs._lowered(column), stubs._patterns()[1][kind]))
        assert expected.mean() > 0.9
        missed = expected & ~stubs._phrases_in(column, np.arange(len(column)))[kind]
        assert sorted(set(column.filter(missed).to_pylist()), key=len)[:9] == []


def test_keywords_are_found_as_python_finds_them():
    draw = random.Random(0)
    sets = [["".join(draw.choices("ab", k=draw.randint(6, 9))) for _ in range(3)] for _ in range(3)]
    texts = ["".join(draw.choices("aAbB" * 5 + "\n", k=draw.randrange(40))) for _ in range(400)]
    found, excerpts = Keywords.of(sets).search(texts, np.arange(len(texts)))

    def bits(text):
        return sum(any(word in text.lower() for word in words) << place for place, words in enumerate(sets))

    assert found.tolist() == list(map(bits, texts))
    assert excerpts.to_pylist() == ["".join(filter(bits, text.splitlines(keepends=True))) for text in texts]
