"""What an element's tag, attributes and class names say about it, as bits."""

from functools import cache

from webtext.pipeline.stages.extract.html.lexicon import Lexicon, lexicon_of

# Roles. The model sees how near each is above a block.
LINK, BOLD, ITALIC, CODE, HEADING, HEADLINE, PARAGRAPH, ITEM, CELL, PRE, QUOTE, HIDDEN = (
    1 << bit for bit in range(12)
)
_HINTS = (
    "<nav nav navigation navbar menu breadcrumb breadcrumbs pagination pager toc",
    "<header header banner masthead hero",
    "<footer footer contentinfo copyright",
    "<aside aside sidebar complementary rail",
    "<form form newsletter subscribe signup login cta",
    "<button <label button btn",
    "<article article entry story",
    "<main main",
    "<figure <figcaption caption credit gallery",
    "<time date time meta byline author tags bio",
    "<noscript",
    "<dialog dialog modal popup cookie cookies consent gdpr",
    "comment comments respond disqus",
    "related recommended recommendations popular trending teaser more",
    "ad ads advert advertisement promo sponsor sponsored share sharing social",
    "content body text prose markdown description",
    "post message reply thread topic answer forum",
    "product products price",
    "review reviews testimonial testimonials",
    "card tile carousel slider swiper",
    "faq accordion <details",
    "forum forums thread topic discussion question answers bbs",
    "signature",
    "widget",
)
ROLE_COUNT = 12 + len(_HINTS)
ROLES = (1 << ROLE_COUNT) - 1


def _bits_of(hints: str) -> list[int]:
    return [bit for bit, names in enumerate(_HINTS, 12) if names.split()[0] in hints.split()]


def _roles_of(hints: str) -> int:
    return sum(1 << bit for bit in _bits_of(hints))


# Their shares tell the kind of page
PAGE_ROLES = tuple(_bits_of("<article <main comment post forum product card"))
BESIDE_TEXT = HIDDEN | _roles_of("<nav <aside <button <figure <time <noscript <dialog related ad")
MARGINS, REPLY, FORUM = _roles_of("<header <footer"), _roles_of("comment"), _roles_of("forum")

# Layout
BLOCK, VOID, UNREAD, BREAK, IMAGE, GRID, GUTTER, ORDERED, NOTE, LINE, KEEPS_LINES, RAW, INSET = (
    1 << bit for bit in range(43, 56)
)
DEFINITION, SECTION, HOVERING, ICON = (1 << bit for bit in range(36, 40))
POP_UP = HOVERING | _roles_of("<dialog")
# How the parser treats it
SELF_ENDING, FORMATTING, SCRIPT = (1 << bit for bit in range(40, 43))
# Attributes. Those that have no trait are dropped before parsing
NAMING, STYLING, HIDING, CLASSED, DESCRIBING = (1 << bit for bit in range(56, 61))
# Classes that count only as a whole name: "hidden", but not "overflow-hidden"
HIDING_CLASS, SHOWING_CLASS = 1 << 61, 1 << 62

VOID_TAGS = """<area <base <basefont <bgsound <br <col <embed <frame <hr <img <input <keygen <link <meta
    <param <source <track <wbr"""
FORMATTING_TAGS = "<b <big <code <em <font <i <nobr <s <small <strike <strong <tt <u"
SCRIPT_TAGS = "<iframe <noembed <noframes <script <style <textarea"  # no tags inside

# "<" starts a tag's name and "@" an attribute's. A bare name is a class, id or role, or one word of it.
_NAMES = {
    LINK: "<a",
    BOLD: "<b <strong",
    ITALIC: "<i <em <small <cite",
    CODE: "<code <tt <kbd <samp <pre",
    HEADING: "<h1 <h2 <h3 <h4 <h5 <h6 <dt <caption",
    HEADLINE: "<h1",
    PARAGRAPH: "<p",
    ITEM: "<li",
    CELL: "<td <th",
    PRE: "<pre <listing crayon-pre urvanov-syntax-highlighter-pre js-file-line-container",
    QUOTE: "<blockquote",
    HIDDEN: """@hidden headerlink lineno linenos
        sr-only sronly u-sr-only show-for-sr screen-reader-text screen-reader-only screenreader-text
        screenreader-only visually-hidden visuallyhidden hidden-visually u-visually-hidden
        govuk-visually-hidden assistive-text element-invisible a-offscreen
        @popover popover-content popover-body tooltiptext tooltip-text tooltip-content tooltip-body
        tooltip-inner popuptext footnote-tooltip hovercard-content hover-card-content rollover-people-block
        material-icons material-icons-outlined material-icons-round material-icons-sharp
        material-symbols-outlined material-symbols-rounded material-symbols-sharp""",
    BLOCK: """<address <article <aside <blockquote <body <button <caption <center <dd <details <dialog <dir
        <div <dl <dt <fieldset <figcaption <figure <footer <form <h1 <h2 <h3 <h4 <h5 <h6 <header <hgroup <hr
        <legend <li <listing <main <menu <nav <noscript <ol <p <plaintext <pre <search <section <summary
        <table <tbody <td <tfoot <th <thead <tr <ul <xmp""",
    VOID: VOID_TAGS,
    UNREAD: """<annotation <annotation-xml <audio <canvas <datalist <object <rp <rt <select <template
        <textarea <title <video editsection ttname ttdeci ttdoc ttdef
        footnote-backref footnote-back reversefootnote mw-cite-backlink""",
    RAW: "<xmp <plaintext",  # its text holds no tags
    INSET: "<button <noscript",  # blocks, except within a paragraph
    BREAK: "<br",
    IMAGE: "<img",
    GRID: "<table <thead <tbody <tfoot <tr",
    GUTTER: """ln lnt linenumber line-number linenum line-num blob-num crayon-num
        source-line-no""",  # if it holds only digits
    ORDERED: "<ol",
    NOTE: "footnote footnotes endnote endnotes footdef sidenote",
    DEFINITION: "<dd",
    SECTION: "<section section subsection subsubsection chapter appendixsec unnumberedsec sect refsect",
    HOVERING: "tooltip popover popup hovercard",  # a term, or the card that explains it, or both
    ICON: "<i icon icons fa glyphicon emoji",
    LINE: "line @data-line",  # of code or verse
    SELF_ENDING: "<a <dd <dt <li <option <p <td <th <tr",
    FORMATTING: FORMATTING_TAGS,
    SCRIPT: SCRIPT_TAGS,
    NAMING: "@class @id @role @itemprop @itemtype @rel @data-testid @slot",
    CLASSED: "@class",
    DESCRIBING: """@name @property @content @alt @display @mode @encoding @mathvariant
        @linethickness @open @close @separators @data-mml-node @data-c @transform @start""",
    STYLING: "@style",
    HIDING: "@aria-hidden",
    HIDING_CLASS: """hidden hide invisible is-hidden is-invisible u-hidden u-hide js-hidden d-none
        display-none ng-hide slds-hide uk-hidden""",
    SHOWING_CLASS: " ".join(  # on a wide screen, as in Tailwind's "hidden md:inline"
        f"{prefix}{width}-{display}"
        for prefix in ("", "d-")
        for width in ("sm", "md", "lg", "xl")
        for display in ("inline", "block", "inline-block", "flex", "inline-flex", "grid", "table-cell")
    ),
} | {1 << bit: names for bit, names in enumerate(_HINTS, 12)}


@cache
def trait_lexicon() -> Lexicon:
    return lexicon_of(_NAMES)
