"""Rewrites rare markup, in the parsed page, as the plain markup that the kernels read."""

from selectolax.lexbor import LexborHTMLParser

from webtext.pipeline.stages.extract.html import signs
from webtext.pipeline.stages.extract.html.formulas.finding import rewrite_formulas
from webtext.pipeline.stages.extract.html.formulas.superscripts import mark_scripts
from webtext.pipeline.stages.extract.html.rewriting.hidden_text import open_shadows, spell_initials
from webtext.pipeline.stages.extract.html.rewriting.listings import mark_listings, rewrite_raw_text
from webtext.pipeline.stages.extract.html.rewriting.notes import mark_notes
from webtext.pipeline.stages.extract.html.rewriting.tables import fill_spans

_REWRITES = (
    (signs.SHADOWS, open_shadows),
    (signs.RAW_TEXT, rewrite_raw_text),
    (signs.LISTINGS, mark_listings),
    (signs.FORMULAS, rewrite_formulas),
    (signs.INITIALS, spell_initials),
    (signs.NOTES, mark_notes),
    (signs.SCRIPTS, mark_scripts),
    (signs.SPANS, fill_spans),
)


def rewrite(document: LexborHTMLParser, page_signs: int) -> None:
    for sign, apply in _REWRITES:
        if page_signs & sign:
            apply(document)
