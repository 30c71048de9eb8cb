"""Formulas in each of their forms, with every block kept so that the model plays no part."""

import random
import re

import pytest

from webtext.pipeline.stages.extract.html.layout import lay_out
from webtext.pipeline.stages.extract.html.writing import write_all

X, Y, TWO = "<mi>x</mi>", "<mi>y</mi>", "<mn>2</mn>"


def text_of(markup):
    return write_all(lay_out(f"<body><p>{markup}".encode()))


MATHML = {
    "<mfrac><mn>3</mn><mn>5</mn></mfrac>": r"\frac{3}{5}",
    "<mn>4</mn><mo>×</mo><msup><mn>10</mn><mrow><mo>−</mo><mn>6</mn></mrow></msup>": r"4\times10^{-6}",
    f"<msqrt>{X}<mo>+</mo>{TWO}</msqrt><mroot>{Y}<mn>3</mn></mroot>": r"\sqrt{x+2}\sqrt[3]{y}",
    f"<msubsup>{X}<mi>i</mi>{TWO}</msubsup>": "x_i^2",
    f"<msup><mrow>{X}{Y}</mrow>{TWO}</msup><msup><msup>{X}{TWO}</msup>{Y}</msup>": "{xy}^2{x^2}^y",
    f"<msup><mfenced>{X}{Y}</mfenced>{TWO}</msup><mfenced open='{{' close=''>{X}</mfenced>": r"(x,y)^2\{x",
    f"<munderover><mo>∑</mo>{X}<mi>∞</mi></munderover><mi>α</mi>{Y}": r"\sum_x^{\infty}\alpha y",
    f"<mover>{X}<mo>^</mo></mover><mover>{X}{Y}</mover><msup>{Y}<mo>′</mo></msup>": r"\hat{x}x^yy'",
    f"<mi>sin</mi><mo>&#x2061;</mo>{X}<mtext> if 5% </mtext><mi>Re</mi>": r"\sin x\text{ if 5\% }\mathrm{Re}",
    f"<mfrac linethickness=0>{X}{Y}</mfrac>": r"{x\atop y}",
    "<mi mathvariant=bold>v</mi><mi>ℝ</mi><mi>𝑥</mi>": r"\mathbf{v}\mathbb{R}x",
    "<mmultiscripts><mi>C</mi><mprescripts/><none/><mn>14</mn></mmultiscripts>": "{}^{14}C",
    f"<mtable><mtr><mtd>{X}</mtd><mtd>{Y}</mtd></mtr><mtr><mtd>{TWO}</mtd></mtr></mtable>": (
        r"\begin{matrix}x&y\\ 2\end{matrix}"
    ),
    f"{X}<mphantom>{Y}</mphantom><mspace width=1em />": "x",
    "<mn>1</mn><mspace width=1em /><mn>2</mn>": r"1\,2",
    f"<semantics>{X}<annotation encoding='StarMath 5.0'>a over b</annotation></semantics>": "x",
}


@pytest.mark.parametrize("mathml", MATHML)
def test_mathml_without_tex(mathml):
    assert text_of(f"<math>{mathml}</math>") == f"${MATHML[mathml]}$"


def spans(classes, *inside):
    return f"<span class='{classes}'>{''.join(inside)}</span>"


def stack(*rows, hangs=True):
    rows = "".join(f"<span>{spans('pstrut')}{row}</span>" for row in rows)
    return spans("vlist-t" + " vlist-t2" * hangs, spans("vlist-r", spans("vlist", rows)))


def katex(*inside):
    return spans("katex", f"<span class=katex-html aria-hidden=true>{''.join(inside)}</span>")


def drawn(name, *inside):
    return f"<g data-mml-node={name}>{''.join(inside)}</g>"


FRACTION = f"<math><mfrac>{X}{TWO}</mfrac></math>"
ANNOTATED = (
    r"<math><semantics><mi>x</mi><annotation encoding=application/x-tex>{}</annotation></semantics></math>"
)
STYLED = r"{\displaystyle \frac{x}{2}}"
FORMS = {
    "a namespace": "<m:math><m:mfrac><m:mi>x</m:mi><m:mn>2</m:mn></m:mfrac></m:math>",
    "alttext": r"<math alttext='\frac{x}{2}'><mi>z</mi></math>",
    "alttext in words": f"<math alttext='x over two'><mfrac>{X}{TWO}</mfrac></math>",
    "MediaWiki": f"<span class=mwe-math-element><span style='display: none'>{ANNOTATED.format(STYLED)}</span>"
    f"<img class=mwe-math-fallback-image-inline aria-hidden=true alt='{STYLED}'></span>",
    "MediaWiki's picture alone": f"<img src=/a.svg alt='{STYLED}'>",
    "KaTeX": spans(
        "katex", spans("katex-mathml", ANNOTATED.format(r"\frac{x}{2}")), spans("katex-html", "2x")
    ),
    "KaTeX's drawing": katex(
        spans("mfrac", stack(spans("mord", "2"), spans("frac-line"), spans("mord", "x")))
    ),
    "a data attribute": rf"<span data-latex='\frac{{x}}{{2}}'>{katex('2x')}</span>",
    "MathJax 2": r"<span class=MathJax_Preview>x/2</span><span class=MathJax><nobr>x2</nobr></span>"
    r"<script type='math/tex'>\frac{x}{2}</script>",
    "MathJax 2 from MathML": f"<script type='math/mml'>{FRACTION}</script>",
    "MathJax 2 without its script": "<span class=MathJax><nobr aria-hidden=true>x2</nobr>"
    f"<span class=MJX_Assistive_MathML>{FRACTION}</span></span>",
    "MathJax 3": f"<mjx-container><mjx-math></mjx-math><mjx-assistive-mml>{FRACTION}</mjx-container>",
    "MathJax 3's elements": "<mjx-container><mjx-math><mjx-mfrac><mjx-frac><mjx-num><mjx-mi><mjx-c "
    "class=mjx-c1D465></mjx-num><mjx-line></mjx-line><mjx-mn><mjx-c class=mjx-c32></mjx-container>",
    "MathJax 3's SVG": "<mjx-container><svg>"
    + drawn("mfrac", drawn("mi", "<use data-c='1D465'/>"), drawn("mn", "<use data-c='32'/>"), "<rect/>")
    + "</svg></mjx-container>",
    "MathJax 4's elements": "<mjx-container><mjx-math><mjx-mfrac><mjx-frac><mjx-mi><mjx-c class=mjx-c1D465>"
    "𝑥</mjx-mi><mjx-line></mjx-line><mjx-mn><mjx-c class=mjx-c32>2</mjx-container>",
    "MathJax 4's source": r"<mjx-container><mjx-math data-latex='\frac{x}{2}'><mjx-mi>z</mjx-container>",
    "mobile MediaWiki": f"<span><span style='display: none'>{ANNOTATED.format(STYLED)}</span><noscript>"
    f"<img alt='{STYLED}'></noscript><span class=lazy-image-placeholder>&nbsp;</span></span>",
    "a lazy picture": f"<img data-src=a.png alt='{STYLED}'><noscript><img alt='{STYLED}'></noscript>",
    "a fallback picture": rf"{FRACTION}<img alt='\frac{{x}}{{2}}'>",
    "TeX as the query": r"<img src='https://latex.codecogs.com/svg.image?\dpi{110}&space;%5Cfrac{x}{2}'>",
    "TeX in a field": "<img alt=Formula src='/latex.php?latex=%5Cfrac%7Bx%7D%7B2%7D+&bg=fff'>",
    "TeX for a chart": "<img data-src='/chart?cht=tx&chl=%5Cfrac{x}{2}'>",
    "for MathJax to draw": r"\( \frac{x}{2} \)",
    "Pandoc": r"<span class='math inline'>\(\frac{x}{2}\)</span>",
    "a span with bare TeX": r"<span class=math>\frac{x}{2}</span>",
    "a WordPress code": r"[latex]\frac{x}{2}[/latex]",
    "Doxygen": r"<img class=formulaInl alt='$ \frac{x}{2} $' src=form_1.png>",
    "an unnamed picture": r"<img alt='\frac{x}{2}' src=1.gif>",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_tex(form):
    assert text_of(f"So {FORMS[form]}, then.") == r"So $\frac{x}{2}$, then."


def test_mathjax_4s_svg_comes_in_pieces_and_in_its_own_order():
    n, three, root, total = (drawn("mi", f"<use data-c='{code}'/>") for code in ("6E", "33", "221A", "2211"))
    limits = drawn("munderover", total, n, drawn("mn transform='translate(9,-2)'", "<use data-c='31'/>"))
    pieces = "".join(f"<svg>{drawn('math', each)}</svg>" for each in (limits, drawn("mroot", root, three, n)))
    assert text_of(f"<mjx-container>{pieces}</mjx-container>") == r"$\sum_1^n\sqrt[3]{n}$"


def test_katexs_drawing_of_scripts_and_roots():
    x, two = spans("mord", "x"), spans("mord", "2")
    power, index = (spans("msupsub", stack(two, hangs=hangs)) for hangs in (False, True))
    root = spans("mord sqrt", stack(x, "<svg></svg>"))
    assert text_of(katex(spans("mord", x, power), spans("mord", x, index), root)) == r"$x^2x_2\sqrt{x}$"


@pytest.mark.parametrize(
    "markup",
    [
        "<math display=block><msup><mi>x</mi><mn>2</mn></msup></math>",
        "<script type='math/tex; mode=display'>% <![CDATA[\nx^2 %]]></script>",
        "\\[<br>\nx^2 % a remark<br>\n\\]",
        "<div class=math><p><img src=_images/math/1.png alt='x^2'></p></div>",
        "<img class=formulaDsp alt='\\[ x^2 \\]'>",
        spans("katex-display", spans("katex", ANNOTATED.format("x^2"))),
    ],
)
def test_a_displayed_formula_is_a_block(markup):
    assert text_of(f"So {markup} holds.") == "So\n\n$$x^2$$\n\nholds."


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        (r"Match <code>\(a\)</code> here", r"Match \(a\) here"),
        (r"Write \( and \) to group", r"Write \( and \) to group"),
        (r"A \(b that never ends", r"A \(b that never ends"),
        ("Prices: $$ to $$$", "Prices: $$ to $$$"),
        ("a <img alt='Children at a math lesson' src=/math/1.png> b", "a b"),
        ("a <img alt=Logo src=/formula-1/logo.png> b", "a b"),
        (r"a <img alt='C:\Users\ann\cat.png'> b", "a b"),
        ("<span class=math>Algebra for beginners</span>", "Algebra for beginners"),
        ("<span class=math>गणित की किताबें</span>", "गणित की किताबें"),
        ("a <img src='/chart?cht=qr&chl=hello'> b", "a b"),
        ("<span data-expr='user.name'>Ann</span>", "Ann"),
    ],
)
def test_what_is_no_formula_is_left_alone(markup, expected):
    assert text_of(markup) == expected


SCRIPTS = {
    "10^[6] or 10^[−3], 2^[n+1]": "$10^6$ or $10^{-3}$, $2^{n+1}$",
    "as <i>v</i>^[2], O(n^[3]) or (a+b)^[2]": "as $v^2$, O($n^3$) or $(a+b)^2$",
    "1101_[2] and x_[i+1], x_[i]^[2], 2^[2<sup>n</sup>]": "$1101_2$ and $x_{i+1}$, $x_i^2$, $2^{2^n}$",
    "H_[2]SO_[4], H_[2]O, Ca^[2+] and ^[14]C": "$H_2SO_4$, $H_2O$, $Ca^{2+}$ and ${}^{14}C$",
    "15 m^[3 ]of oil, 3 km^[2], sin^[2] x": "15 $m^3$ of oil, 3 $km^2$, $sin^2$ x",
    '10<span style="color:red; vertical-align: super">4</span>': "$10^4$",
    '10^[<span style="vertical-align:super">4</span>]': "$10^4$",
    '1<span style="vertical-align:top">2</span> CO<span class=subscript>2</span>': "12 $CO_2$",
    'H<span class=subscript style="vertical-align:sub">2</span>O': "$H_2O$",
    "1^[1]⁄_[2] cups": r"1$\frac{1}{2}$ cups",
    "the 1^[st], 2^[e], M^[me] and the n^[th]": "the 1st, 2e, Mme and the nth",
    "Acme^[®], Acme^[TM] and name^[*]": "Acme®, AcmeTM and name*",
    "he said.^[4] In 2019^[3] the report^[1,2] came": "he said.[4] In 2019[3] the report[1,2] came",
    "as it (see Lee)^[2] and as x^[<a href=#n>2</a>]": "as it (see Lee)[2] and as x[2]",
    "^[1] A note, in Rome^[<a href=#n>[a]</a>]": "[1] A note, in Rome[a]",
    "only $949^[99], or $5^[†]": "only $949.99, or $5†",
    "_[Figure 6: how it is built]": "Figure 6: how it is built",
    "tea ^[(when available)]": "tea (when available)",
    "面积为 5 m^[2]。他说^[1]": "面积为 5 $m^2$。他说[1]",
    "(x_[i]+1)^[2], 10\n^[6] and 2^[d]": "$(x_i+1)^2$, $10^6$ and $2^d$",
    "AT&T^[1], McDonald's^[2], 5G^[2] and COVID-19^[3]": "AT&T[1], McDonald's[2], 5G[2] and COVID-19[3]",
    "yay^[AUR], Bloom^[SM:] 5 years^[^°], Disney^[+]": "yay AUR, BloomSM: 5 years[^°], Disney+",
    "John 3:16^[b], on Windows 10^[2] or iPhone 15^[3]": "John 3:16[b], on Windows 10[2] or iPhone 15[3]",
    "About 10^[3], ein Faktor 10^[6], 3^[k] or 5^[2]": "About $10^3$, ein Faktor $10^6$, $3^k$ or $5^2$",
    "Bo Li^[2], Doe J^[1,3], War II^[3], 8 GB^[2] or^[3]": "Bo Li[2], Doe J[1,3], War II[3], 8 GB[2] or[3]",
    "Henry V^[2], Pope Urban V^[3], Part I^[4]": "Henry V[2], Pope Urban V[3], Part I[4]",
    "Higgins I^[2], Cramér V^[2] and 300^[12]": "Higgins $I^2$, Cramér $V^2$ and $300^{12}$",
    "y = Ax^[2], Ax^[2] + b, AB^[2] and R^[2]": "y = $Ax^2$, $Ax^2$ + b, $AB^2$ and $R^2$",
    "5.9^[b] (6.7)^[c] SF^[d]": "5.9[b] (6.7)[c] SF[d]",
    "^[1]B.S.N. and ^[14]In it, ^[1]H or ^[131]I": "[1]B.S.N. and [14]In it, ${}^1H$ or ${}^{131}I$",
    "so.^[<a href=#n>1</a>]^[: 42] It^[1]^[,]^[2] is": "so.[1]: 42 It[1,2] is",
    "e^[ikx] mc^[2] day^[−1] NAD^[+] A^[T] z^[*]": "$e^{ikx}$ $mc^2$ $day^{-1}$ $NAD^+$ $A^T$ $z^*$",
    "भारत^[2] में^[3] 5 किमी^[2]": "भारत[2] में[3] 5 $किमी^2$",
    "كَتَب^[2] في^[3] он^[2] 5 км^[2], 5^[го]": "كَتَب[2] في[3] он[2] 5 $км^2$, 5го",
    "<pre>x = 2^[31] - a_[i]</pre>": "x = 2^{31} - a_i",
}


@pytest.mark.parametrize("short", SCRIPTS)
def test_superscripts_and_subscripts(short):
    tags = {"^": "sup", "_": "sub"}
    markup = re.sub(r"([\^_])\[((?:\[a\]|[^\]])*)\]", lambda m: f"<{tags[m[1]]}>{m[2]}</{tags[m[1]]}>", short)
    assert text_of(markup) == SCRIPTS[short]


def test_broken_formulas_raise_nothing_and_leave_no_marker():
    names = """math mfrac msup msubsup mroot mtable mtr mover mmultiscripts mfenced mi semantics annotation
        sup sub a"""
    classes = "katex katex-html mfrac vlist msupsub mtable sqrt accent op-limits math"
    scraps = [
        *(f"<{slash}{name}>" for name in names.split() for slash in ("", "", "/")),
        *(f"<mjx-{name}>" for name in ("container", "math", "mfrac", "mi", "msubsup", "c class=mjx-cD800")),
        *(f"<span class={name}>" for name in classes.split()),
        *["</span>", "x", "2", " ", r"\(", r"\)", "$$", "<br>", "<p>", "<script type=math/tex>", "</script>"]
        * 3,
    ]
    generator = random.Random(0)
    for _ in range(2000):
        page = "".join(generator.choices(scraps, k=generator.randrange(30)))
        assert not re.search("[\ufdd0-\ufdef]", text_of(page)), page
    assert text_of("<math>" + "<mrow>" * 3000 + X) == "$x$"
