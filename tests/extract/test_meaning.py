"""What a text needs to keep its meaning, through the whole of `extract`."""

import json

import pyarrow.parquet as pq
import pytest

import webtext
from webtext import extract

PROSE = [
    "The tide mill was built to grind barley for three farms, and it ran for almost two hundred years.",
    "When the volunteers opened the wheel pit, they found it packed with silt to the height of the axle.",
    "Most of the oak frame had survived, because salt water is kinder to timber than rain is.",
    "The pond fills twice a day through a pair of gates, which swing shut as the tide begins to fall.",
]
BODY = "".join(f"<p>{each}</p>" for each in PROSE)
LEAD = "After forty years of silence and four summers of digging, the wheel of the mill is turning again now."
NOTE = "The lease says oats, but the accounts mention only barley."


def page(
    inside="", *, top="<h1>The tide mill</h1>", title="The tide mill | Creek Notes", after="", body=BODY
):
    return f"""<html><title>{title}</title>
    <header><a href=/>Creek Notes</a><nav><a href=/n>News</a></nav></header>
    <main>{top}<div class=entry-content>{body}{inside}</div>{after}</main>
    <footer><p>© 2021 Creek Notes</footer>"""


def test_a_block_that_is_only_a_formula_stays_with_its_text():
    text = extract(
        page("<div class=widget><math display=block><mi>x</mi></math></div><aside>$$y=1$$</aside>")
    )
    assert text.endswith(f"{PROSE[-1]}\n\n$$x$$\n\n$$y=1$$")


@pytest.mark.parametrize(
    ("mark", "notes"),
    [
        ("<a href=#f1 role=doc-noteref>[1]</a>", f"<aside id=f1 role=doc-footnote><p>{NOTE}</aside>"),
        ("<sup><a href='#n1'>1</a></sup>", f"<footer><ol><li id=n1>{NOTE}</ol></footer>"),
        ("<a href=#_ftn1>[1]</a>", f"<div class=more><p><a name=_ftn1 href=#r>[1]</a> {NOTE}</div>"),
        ("<a class=fn-ref href=#n1>1</a>", f"<aside><p id=n1>{NOTE}</aside>"),
        ("<sup>1</sup>", f"<aside class=footnotes><p>{NOTE}</aside>"),
        ("<sup>1</sup>", f"<aside><p><sup>1</sup> {NOTE}</aside>"),
    ],
)
def test_footnotes_stay_with_their_marks(mark, notes):
    text = extract(page(body=BODY.replace("years.", f"years.{mark}"), after=notes))
    assert "years.[1]" in text and NOTE in text


def test_small_print_called_a_footnote_goes_if_the_text_has_no_mark():
    assert NOTE not in extract(page(after=f"<footer><p class=footnote>{NOTE}</footer>"))


@pytest.mark.parametrize("lead", ["<h2>{}</h2>", "<p class=dek>{}</p>", "<time>4 May</time><div>{}</div>"])
def test_a_lead_in_the_header_stays(lead):
    assert LEAD in extract(page(top=f"<header class=hero><h1>The tide mill</h1>{lead.format(LEAD)}</header>"))


@pytest.mark.parametrize("title", ["<h1>A gate</h1>", "<p class=title><a href=/t>A gate</a></p>"])
def test_a_threads_question_and_its_last_reply_stay(title):
    question = "My gate sticks halfway in wet weather, and I lever it up with a bar. Is there a cure?"
    posts = [
        "Elm swells a good deal across the grain. Take it out in the wettest month, and plane each edge.",
        "Look at the grooves first. Ours were full of small mussels, and a stiff brush was all that it took.",
        "We had the same trouble until we rubbed tallow on the runners, which we now do twice a year.",
        "If none of that helps, see whether the frame has moved. A post that leans will pinch any gate.",
        "Thanks, that was it.",
    ]
    replies = "".join(
        f"<div class=comment><a class=author>ann</a><form><p>{each}</form></div>" for each in posts
    )
    text = extract(f"<div class=content>{title}<form><p>{question}</form><div class=replies>{replies}</div>")
    assert [each for each in (question, *posts) if each not in text] == []


@pytest.mark.parametrize("name", ["comments", "cookies", "related-work", "sharing"])
@pytest.mark.parametrize("tag", ["section", "div class=section"])
def test_a_sections_anchor_is_not_its_role(tag, name):
    end = tag.split()[0]
    names = ["overview", "history", "frame", name]
    body = "".join(
        f"<{tag} id={n}><h2>{n}</h2><p>{text}</{end}>" for n, text in zip(names, PROSE, strict=True)
    )
    assert PROSE[-1] in extract(page(body=body))


@pytest.mark.parametrize("kind", ["section", "subsection", "section-level-extent"])
def test_a_texinfo_section_named_comments_is_text(kind):
    menu = "<div class=header><p>Next: <a href=#a>Files</a>, Up: <a href=#b>Top</a></div>"
    sections = "".join(
        f"<div class={kind} id={name}>{menu}<span id={name}-1></span><h3>1.{n} {name}</h3><p>{text}</div>"
        for n, (name, text) in enumerate(zip(["Names", "Values", "Comments", "Files"], PROSE, strict=True))
    )
    text = extract(f"<title>Syntax</title><div class=chapter id=Syntax><h2>1 Syntax</h2>{sections}</div>")
    assert [each for each in PROSE if each not in text] == []


@pytest.mark.parametrize("tag", ["span", "div"])
@pytest.mark.parametrize("names", ["popup hidden", "hidden", "tooltip-box d-none", "modal is-hidden"])
def test_a_pop_up_that_a_class_hides_is_left_out(tag, names):
    pop_up = f"<{tag} class='{names}'>{LEAD}</{tag}>"
    text = extract(page(body=BODY.replace("axle.", f"axle.{pop_up}")))
    assert text.endswith("\n\n".join(PROSE))


def test_a_hidden_answer_and_a_hidden_article_stay():
    assert LEAD in extract(page(f"<p>Does it still turn?</p><div class=hidden><p>{LEAD}</div>"))
    assert PROSE[1] in extract(page(body=f"<div class='modal hidden'>{BODY}</div>"))


def test_a_reference_repeats_its_stock_lines_for_each_entry():
    stock = "Raises an error if the gate has been locked by someone else since it was last opened."
    assert extract(page(body="".join(f"<p>{each}<dl><dd>{stock}</dl>" for each in PROSE))).count(stock) == 4


@pytest.mark.parametrize("body", ["\n".join(PROSE), BODY, BODY.replace("<", "&lt;")])
def test_text_that_only_json_ld_holds(body):
    data = json.dumps({"@graph": [{"@type": "NewsArticle", "articleBody": body}]})
    text = extract(page(f"<script type=application/ld+json>{data}</script>", body=""), headline=True)
    assert text == "\n\n".join(["The tide mill", *PROSE])


@pytest.mark.parametrize("head", ["<title/>", "<title>a</title><script src='a.js' />", "<style/>"])
def test_xhtml(head):
    body = f"<a id='top'/><textarea/>{BODY}<pre><![CDATA[if a < b:\n  go()]]></pre><p>{LEAD}</p>"
    text = extract(
        f"<html xmlns='http://www.w3.org/1999/xhtml'><head>{head}</head><body>{body}</body></html>"
    )
    assert text == "\n\n".join([*PROSE, "if a < b:\n  go()", LEAD])


@pytest.mark.parametrize("engine", ["auto", "trafilatura"])
@pytest.mark.parametrize(
    "markup",
    [
        {},
        {"top": "<header><h1>The tide mill</h1><p class=share><a href=/s>Share</a></header>"},
        {"top": "<h1><a href=/>Creek Notes</a></h1><h2>The tide mill</h2>"},
        {"top": "", "body": f"<p>In this issue</p><h1>The tide mill</h1>{BODY}"},
        {"top": ""},
        {"title": "Creek Notes"},
    ],
)
def test_the_headline_comes_first_and_once(markup, engine):
    lines = extract(page(**markup), headline=True, engine=engine).splitlines()
    assert lines[0] == "The tide mill" and lines.count(lines[0]) == 1 and PROSE[0] in lines


def test_a_headline_is_no_text_on_its_own():
    assert extract("<title>Tea</title><nav><a href=/>Home</a></nav>", headline=True) == ""


SENTENCES = ["The miller’s café — “a naïve plan” — is à la mode.", "Мельница стоит у моря с прошлого века."]


def misread(text, codec="cp1252"):
    return "".join(bytes([byte]).decode(codec, "ignore") or chr(byte) for byte in text.encode())


@pytest.mark.parametrize("sentence", SENTENCES)
def test_mojibake_is_mended(sentence):
    right = page(body=BODY.replace("years.", f"years. {sentence}"))
    assert sentence in extract(right)
    assert extract(right.encode(), content_type="text/html; charset=iso-8859-1") == extract(right)
    assert extract(misread(right)) == extract(misread(right, "cp1251")) == extract(right)
    assert extract(misread(sentence), content_type="text/plain") == sentence


@pytest.mark.parametrize(
    "words", ["barley — or rye", "the brewer’s barley", "barley from Évora", "barley 🍺"]
)
def test_mojibake_is_mended_where_control_codes_are_its_only_sign(words):
    right = page(body=BODY.replace("barley", words))
    assert words in extract(right.encode().decode("latin-1").encode()) == extract(right)


def test_mojibake_in_entities_is_mended_and_right_text_is_left_alone():
    assert "a café <b>" in extract(page(body=BODY.replace("barley", "a caf&Atilde;&copy; &lt;b&gt;")))
    right = "«IRMÃ E MAÇÃ», „Fuß“, «été…», “ﬁne”"
    assert right in extract(page(body=BODY.replace("barley", right)))


@pytest.mark.parametrize("headline", [True, False])
def test_a_build_starts_with_the_headline_and_drops_what_it_cannot_decode(tmp_path, headline):
    (tmp_path / "good.html").write_text(page(top=""), "utf-8")
    wrong = "<meta charset=utf-8>" + page(body=f"<p>{SENTENCES[1] * 9}" * 3, top="")
    (tmp_path / "wrong.html").write_bytes(wrong.encode("cp1251"))
    settings = {"extract.headline": headline, "filter.rules": []}
    webtext.build(tmp_path / "out", html=f"{tmp_path}/*.html", until="filter", workers=1, settings=settings)
    assert sorted(pq.read_table(tmp_path / "out/ledger")["reason"].to_pylist()) == ["kept", "undecodable"]
    [text] = pq.read_table(tmp_path / "out/text")["text"].to_pylist()
    assert text.split("\n\n") == ["The tide mill"] * headline + PROSE
