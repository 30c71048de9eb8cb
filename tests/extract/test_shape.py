"""How text is set, with every block kept so that the model plays no part."""

import random
import re

import numpy as np
import pytest
from selectolax.lexbor import LexborHTMLParser

from webtext.pipeline.stages.extract.html.blocks import cut_blocks
from webtext.pipeline.stages.extract.html.choosing import choose
from webtext.pipeline.stages.extract.html.layout import lay_out
from webtext.pipeline.stages.extract.html.model import load_model, predict_blocks
from webtext.pipeline.stages.extract.html.slimming import slim
from webtext.pipeline.stages.extract.html.tree import read_tree
from webtext.pipeline.stages.extract.html.writing import write_all

PASSAGE = "A sentence that is long enough to count as a passage, and not as a label."
STEP_TEXTS = [f"Step {number} of the same old list" for number in range(8)]
STEPS, STEPS_TEXT = f"<ul><li>{'<li>'.join(STEP_TEXTS)}</ul>", "- " + "\n- ".join(STEP_TEXTS)
SHAPES = {
    "paragraphs": ("<h2>A</h2><p> b \n c<p>d<hr>e", "A\n\nb c\n\nd\n\ne"),
    "inline tags": ("<p><b>W</b>ord, <i>a</i> <a>b</a>s", "Word, a bs"),
    "entities": ("<p>a&nbsp;&lt;b&gt; &amp;amp; &eacute;&shy;t&#233;", "a <b> &amp; été"),
    "verse": ("<p>a<br>\n b<br>&nbsp;&nbsp;c<br><br>d<br>", "a\nb\n  c\n\nd"),
    "lines as divs": ("<div class=line>a</div><div class=line>&nbsp; b</div><p>c", "a\n b\n\nc"),
    "a wrapper named like a line": ("<div class=no-line><h2>a</h2><p>b</p><div>c</div></div>", "a\n\nb\n\nc"),
    "indented verse": ("<p>a<br>&emsp;&emsp;b", "a\n  b"),
    "kept lines": ("<p style='white-space: pre-wrap'>a\n b\n\nc", "a\n b\n\nc"),
    "code": ("<pre>\n  if <b>a</b>:\n\tb  <i>=</i> 1\n\n\n  c\n</pre>", "  if a:\n\tb  = 1\n\n\n  c"),
    "code in divs": ("<pre><div>a</div><div>  b</div>\n<div>c</div></pre>", "a\n  b\nc"),
    "code in spans": ("<pre><span class=line>a</span><span class=line> b</span></pre>", "a\n b"),
    "code with breaks": ("<pre>a<br><br> b</pre>", "a\n\n b"),
    "line numbers": ("<pre><span class=linenos>1</span>a\n<span class=linenos>2</span> b</pre>", "a\n b"),
    "numbered lines": ("<pre><div>1<div>a</div></div><div>2</div><div>3<div> b</div></div></pre>", "a\n\n b"),
    "inline numbers": (
        "<pre><i class=ln> 1</i>a\n<i style='user-select: none'>2</i> <i class=ln-code>b2</i></pre>",
        "a\n b2",
    ),
    "code in rows": (
        "<table class=js-file-line-container>\n <tr>\n  <td></td>\n  <td>a</td> <tr><td><td>  b</table>",
        "a\n  b",
    ),
    "code beside numbers": (
        "<table><tr><td><div class=crayon-num>1</div><td><div class=crayon-pre><div>a</div><div> b</table>",
        "a\n b",
    ),
    "code without pre": ("<code>a<br><br>&nbsp;&nbsp;b</code>", "a\n\n  b"),
    "a gutter": ("<table><tr><td><pre>1\n2</pre><td><pre>a\nb</pre></table>", "a\nb"),
    "numbers as output": ("<pre>1\n2\n3</pre>", "1\n2\n3"),
    "a copy button": ("<pre><button><div>Copy</div></button>a</pre>", "a"),
    "icons": ("<p><i class=material-icons>close</i>a\ue001<p>&zwj;<p>👩&zwj;🔬", "a\n\n👩\u200d🔬"),
    "raw text": ("<xmp>a <b> &amp;\n c</xmp>", "a <b> &amp;\n c"),
    "lists": ("<p>a<ul><li>b<ol start=4><li>c<li><p>d</ol><li>e</ul>f", "a\n\n- b\n  4. c\n  5. d\n- e\n\nf"),
    "a step twice": ("<ol><li>a<li>a<li>b</ol>", "1. a\n2. a\n3. b"),
    "long items": ("<ol><li><p>a<pre> b</pre><li>c</ol>", "1. a\n\n b\n\n2. c"),
    "tables": ("<table><tr><th><th>a<th>b<tr><td>c<br>d<td><td><p>e<p>f</table>", "| a | b\nc d | | e f"),
    "a note by a picture": ("<table><tr><td><img><td>a<br>&nbsp;b</table>", "a b"),
    "layout tables": ("<table><tr><td>a<td>" + "<p>b<p>c" * 4, "a" + "\n\nb\n\nc" * 4),
    "japanese": ("<p>日本\n語の<b>文</b>\t章。<a>次</a>の\n<i>文</i>", "日本語の文 章。次の文"),
    "chinese": (
        "<p>他说：\n“好”\n<b>于是</b>\n<i>走了</i>\n<a>首页</a>\n<a>新闻</a>",
        "他说：“好”于是走了 首页 新闻",
    ),
    "ruby": ("<p><ruby>漢<rp>(<rt>かん<rp>)</ruby>字", "漢字"),
    "korean": ("<p>한국어\n문장", "한국어 문장"),
    "styled apart": (
        "<p><span>Ann</span><span>May</span><b class=a>id</b><i class=b>text</i>",
        "Ann Mayid text",
    ),
    "prices": ("<p><s class=a>$25</s><b class=b>20% off</b>", "$25 20% off"),
    "names": ("<p>json.<b>Decoder</b> get<wbr>Id.<b>So be it</b>", "json.Decoder getId. So be it"),
    "within a sentence": (
        "<p>a <noscript><img></noscript> b <button>c</button> d</p><button>e",
        "a b c d\n\ne",
    ),
    "spanned rows": (
        "<table><tr><td rowspan=2>a<td>b<td rowspan=3>c<tr><td>d<tr><td>e<td>f</table>",
        "a | b | c\na | d | c\ne | f | c",
    ),
    "spanned columns": (
        "<table><tr><th rowspan=2><th colspan=2>a<th>b<tr><th>c<th>d<th>e<tr><td colspan=3>f<td>g</table>",
        "| a | | b\n| c | d | e\nf | | | g",
    ),
    "a lone value": ("<table><tr><th>a<th>b<tr><td><td>c | d</table>", "a | b\n| c \\| d"),
    "a drop cap and its copy": ("<p><b aria-hidden=true>W</b><b class=sr-only>W</b>ater", "Water"),
    "a drop cap's word": (
        "<p><span aria-hidden=true><b>W</b>ater</span><span class=sr-only>Water</span> runs",
        "Water runs",
    ),
    "a drop cap outside a paragraph": (
        "<div><span aria-hidden=true>W</span><span class=sr-only>W</span>ater</div>",
        "Water",
    ),
    "a drop cap's picture": ("<p><img alt=W src=w.png>ater", "Water"),
    "icons in prose": ("<p>a <i aria-hidden=true>x</i><a>b<span aria-hidden=true>y</span></a>", "a b"),
    "clipped": ("<p>a<b style='clip: rect(1px, 1px, 1px, 1px)'>b</b><b style='left:-9999px'>c</b>", "a"),
    "hover cards": (
        "<p><span class=tooltip>a<span role=tooltip>x</span></span> b<span class=tooltip__content>y</span> "
        "<span class=has-tooltip><span class=tooltip-trigger>c</span><span class=tooltip-box>z</span></span>",
        "a b c",
    ),
    "edit links": ("<h2>a<span class=mw-editsection>[<a>edit</a>]</span></h2>", "a"),
    "an indent before a colour": ("<div class=highlight><b>if</b> a:<br>  <b>go</b></div>", "if a:\n  go"),
    "a hidden address": ("<pre>get <a data-cfemail=01604130>[email&#160;protected]</a></pre>", "get a@1"),
    "a shadow tree": (
        "<x-y><template shadowrootmode=open><style>p{}</style><p>a <slot name=n>z</slot> c</p><slot></slot>"
        "</template><b slot=n>b</b><p>d</p></x-y>",
        "a b c\n\nd",
    ),
    "hidden": ("<p>a<span hidden>b</span><i class=sr-only>c</i><b style='display: none'>d</b>", "a"),
    "hidden by a class": (
        "<p>a<span class='card hidden'>x</span><b class=d-none>y</b> <i class=overflow-hidden>b</i> "
        "<i class='hidden md:inline'>c</i> <i class=hidden-xs>d</i> <i id=hidden>e</i>",
        "a b c d e",
    ),
    "a pop-up": ("<p><span class=popup>a<span class=popup-box>x</span></span> b", "a b"),
    "pop-up notes": (
        f"<p>{PASSAGE}<span class=inline-footnote>1<span hidden>40 at most.</span></span> So"
        "<span class=footnote><sup>2</sup><span class=footnote-text>Or not.</span></span> it is.<p>b",
        f"{PASSAGE}[1] So[2] it is.\n\n[1] 40 at most.\n\n[2] Or not.\n\nb",
    ),
    "a side note": (f"<p>A<span class=sidenote>Or not.</span> b. {PASSAGE}", f"A b. {PASSAGE}\n\nOr not."),
    "noted words": (f"<p>A <span class=has-footnote>big mill</span>. {PASSAGE}", f"A big mill. {PASSAGE}"),
    "a pop-up copy of a note": (
        f"<p>{PASSAGE}<span class=footnote>1<span hidden>Or not.</span></span><ol><li>Or not.</ol>",
        f"{PASSAGE}[1]\n\n1. Or not.",
    ),
    "shortcodes": (
        "<p>[vc_row type=”a b”][vc_column]<p>[su_note]a [box c=1] b.[/box][box]C[/box].<p>[form id=1]",
        "a b. C.",
    ),
    "talk of shortcodes": (
        "<p>Add [vc_row] or [form id=1] [sic]<p>Try <code>[box]a[/box]</code>",
        "Add [vc_row] or [form id=1] [sic]\n\nTry [box]a[/box]",
    ),
    "hindi styled apart": ("<p><b class=a>हिन्दी</b><b class=b>समाचार</b>", "हिन्दी समाचार"),
    "unread": ("<p>a<!-- <p>b> --><select><option>c</select><iframe><p>d</iframe><svg><text>e</svg>", "a"),
    "templates": ("<template><style>a<b{}</style><p>b</template><p>c", "c"),
    "odd attributes": ("<p a\"b='>' ='<' c>d", "d"),
    "copies": (f"<p>{PASSAGE}<p>a<p>a<p>{PASSAGE}<p>a b<p>a", f"{PASSAGE}\n\na\n\na b\n\na"),
    "a copied run": (f"{STEPS}<p>a{STEPS}<p>b", f"{STEPS_TEXT}\n\na\n\nb"),
    "the same items reordered": (
        f"{STEPS}<p>a<ul>" + "".join(f"<li>{step}" for step in reversed(STEP_TEXTS)),
        f"{STEPS_TEXT}\n\na\n\n- " + "\n- ".join(reversed(STEP_TEXTS)),
    ),
    "a quoted post": ("<p>Hi,<p>a<blockquote><p>Hi,<p>a</blockquote><p>b", "Hi,\n\na\n\nb"),
    "a quoted song": ("<blockquote><p>a<p>Oh<p>b<p>Oh", "a\n\nOh\n\nb\n\nOh"),
    "pull quotes": (f"<blockquote>“{PASSAGE}”</blockquote><p>So. {PASSAGE}", f"So. {PASSAGE}"),
    "refrains": (f"<p>a<br>b<br>{PASSAGE}<p>c" * 2, "\n\n".join([f"a\nb\n{PASSAGE}\n\nc"] * 2)),
}


@pytest.mark.parametrize("name", SHAPES)
def test_shape(name):
    page, expected = SHAPES[name]
    assert write_all(lay_out(f"<body>{page}".encode())) == expected


CODE = 'def f():\n    if a:\n\n        return "b  c"'
LISTINGS = {  # the box, and each line
    "Doxygen": ("<div class=fragment>{}</div>", "<div class=line>{}</div>\n"),
    "Shiki": ("<pre><code>{}</code></pre>", "<span data-line><span>{}</span></span>"),
    "spans as blocks": ("<pre>{}</pre>", "<span style='display: block'>{}</span>"),
    "Docusaurus": ("<pre><code>{}</code></pre>", "<span class=token-line>{}<br></span>"),
    "CodeMirror 5": ("<div class=CodeMirror-code>{}</div>", "<div><pre class=CodeMirror-line>{}</pre></div>"),
    "CodeMirror 6": ("<div class=cm-content>{}</div>", "<div class=cm-line>{}<br></div>"),
    "Ace": ("<div class='ace_layer ace_text-layer'>{}</div>", "<div class=ace_line>{}</div>"),
    "plain divs": ("<div class=code-block>\n{}</div>", "  <div>{}</div>\n"),
    "an unknown box": ("<div class=x7>{}</div>", "<div class=code-line>{}</div>"),
    "pasted from an editor": ("<div style='white-space: pre'>{}</div>", "<div>{}<br></div>"),
    "list items": ("<div class=code><ol>{}</ol></div>", "<li><div>{}</div></li>"),
    "rows": ("<table class=highlight>{}</table>", "<tr><td class=line-number>1<td class=code-line>{}"),
    "no pre": ("<div><code class=language-py>{}</code></div>", "{}\n"),
    "no pre or code": ("<div class=code>{}</div>", "{}\n"),
    "breaks": ("<div class=code>{}</div>", "{}<br>"),
    "code among paragraphs": ("</p><code>{}</code>", "{}\n"),
    "coloured lines": ("<div class=code>{}</div>", "<b>{}</b>\n"),
}


@pytest.mark.parametrize("name", LISTINGS)
def test_code_keeps_its_lines_and_indentation(name):
    box, line = LISTINGS[name]
    page = box.format("".join(map(line.format, CODE.split("\n"))))
    assert write_all(lay_out(f"<p>a</p>{page}<p>b".encode())) == f"a\n\n{CODE}\n\nb"


@pytest.mark.parametrize(("ending", "kept"), [("...", [0]), (".", [0, 1, 2, 3])])
def test_a_doubtful_list_of_teasers_is_left_out(ending, kept):
    page = f"<p>{PASSAGE * 3}<ul>" + "".join(f"<li>Story {number}{ending}" for number in range(3))
    assert choose(lay_out(page.encode()), np.array([1, 0.7, 0.7, 0.7], np.float32)).kept.tolist() == kept


@pytest.mark.parametrize(("certainty", "kept"), [(0.99, [0, 1, 2]), (0.7, [0, 1, 2, 3])])
def test_text_outside_a_certain_container_is_left_out(certainty, kept):
    page = f"<article>{f'<p>{PASSAGE * 3}' * 3}</article><div><p>{PASSAGE}"
    probabilities = np.array([certainty] * 3 + [0.45], np.float32)
    assert choose(lay_out(page.encode()), probabilities).kept.tolist() == kept


@pytest.mark.parametrize(("name", "kept"), [("discussion", [0, 1, 2]), ("blog", [0])])
def test_comments_are_replies_only_on_a_forum(name, kept):
    page = f"<div class={name}><p>{PASSAGE}" + f"<div class=comment><p>{PASSAGE}</div>" * 2
    assert choose(lay_out(page.encode()), np.array([0.9, 0.1, 0.1], np.float32)).kept.tolist() == kept


def test_doubtful_code_and_paragraphs_stay_only_within_the_text():
    page = "<pre>a</pre><p>First one<div>b</div><pre>c</pre><div>d</div><p>e<div>f</div><p>Last one<p>g"
    probabilities = np.array([0.2, 1, 0.2, 0.2, 0.2, 0.2, 0.2, 1, 0.2], np.float32)
    assert choose(lay_out(page.encode()), probabilities).kept.tolist() == [1, 3, 5, 7]


TAGS = re.findall(r"\S+", "p div span b a li ul ol td tr table pre br img h1 font x-y xmp noscript form")
TEXTS = ["a", "Bc", "1", " ", "\n", "é", "語", "😀", "&amp;", "&lt;", "&nbsp;", ">", '"', "<!--c-->", "<?p?>"]
ATTRIBUTES = ["", "", " class='aB c-d'", " x='<\">'", " start=7", " style='white-space:pre'"]


def soup(generator):
    parts = (
        generator.choice([f"<{tag}{generator.choice(ATTRIBUTES)}>", f"</{tag}>", *generator.sample(TEXTS, 2)])
        for tag in generator.choices(TAGS, k=generator.randrange(60))
    )
    return "".join(parts)


def test_blocks_hold_the_same_characters_as_the_parsers_own_text():
    generator = random.Random(0)
    for _ in range(1500):
        page = soup(generator)
        layout = lay_out(page.encode())
        ours = layout.blocks.text.tobytes().decode()
        assert "".join(ours.split()) == "".join(LexborHTMLParser(page).body.text().split()), page
        assert np.isfinite(predict_blocks(layout, load_model())).all(), page


SCRAPS = [
    *("<script>", "</script>", "<STYLE>", "</style >", "<title>", "</title>", "<textarea>", "</textarea>"),
    *(
        "<xmp>",
        "</xmp>",
        "<!--",
        "-->",
        "--!>",
        "<!-",
        "<?",
        "<a",
        "<p ",
        "</p",
        "<b class",
        ">",
        ">",
        "/",
        "<",
        " ",
        "=",
        "x",
    ),
    *('"', "'", ' href="a>b"', " src=c", "text"),
]


def test_slimming_leaves_the_text_that_the_parser_finds():
    def text(page):
        document = LexborHTMLParser(page)
        document.strip_tags(["script", "style"])
        return document.root.text()

    generator = random.Random(3)
    for _ in range(10_000):
        page = "".join(generator.choices(SCRAPS, k=generator.randrange(14))).encode()
        assert text(slim(page).html.tobytes()) == text(page), page
    slimmed = slim(b"<a class='b' href='/c'><!-- e --><script>d()</script>")
    assert (slimmed.html.tobytes(), slimmed.signs) == (b"<a class='b'  ><script></script>", 0)
    assert slimmed.tokens[["start", "end"]].tolist() == [(0, 15), (15, 23), (23, 32)]


def test_each_elements_range_of_blocks_lies_within_its_parents():
    generator = random.Random(1)
    for _ in range(500):
        layout = lay_out(soup(generator).encode())
        elements = layout.tree.elements
        holders = elements[elements["end_block"] > 0]
        parents = elements[holders["parent"]]
        assert elements[0]["end_block"] == len(layout.blocks.records)
        assert (parents["first_block"] <= holders["first_block"]).all()
        assert (holders["end_block"] <= parents["end_block"]).all()


def test_markup_that_no_parser_wrote_is_read_within_bounds():
    generator = random.Random(2)
    for _ in range(1500):
        page = soup(generator)
        tree = read_tree(np.frombuffer(bytearray(page[: generator.randint(0, len(page))], "utf-8"), np.uint8))
        assert (tree.runs["end"] <= len(tree.html)).all()
        assert cut_blocks(tree).offsets[-1] <= len(tree.html)
