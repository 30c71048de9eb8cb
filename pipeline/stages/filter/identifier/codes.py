"""Language codes: the two-letter one where a language has it, as in BCP 47, and otherwise three letters."""

import numpy as np

UNDETERMINED = "und"

# These have profiles, so that their text does not get a neighbour's name, but are not named themselves.
UNCLAIMED = (
    UNDETERMINED,
    *("bem", "bm", "cjk", "co", "gn", "luo", "umb"),  # too few good excerpts to learn from
    *("dyu", "kam", "kg", "kmb", "lua", "pag", "qu", "tum"),  # little but religious text
    *("awa", "fon", "lmo", "mag", "mni"),  # misnamed in text of another kind
    *("ace", "bjn", "hne", "min"),  # much of it spam and listings
    *("bug", "crh", "dik", "fuv", "knc", "li", "taq", "yue"),  # mixed with others
)
# These need only half of the fit. Code, formulas and names lower it in much good English, which has no
# close neighbour but Scots. Each of the others has a script to itself.
DISTINCT = (
    "en",
    *("el", "hy", "ja", "ka", "km", "ko", "lo", "th"),
    *("gu", "kn", "ml", "or", "pa", "si", "ta", "te"),
)


def share_needed(codes: np.ndarray) -> np.ndarray:
    """The share of `filter.min_language_fit` that a text needs, to be given each of these names."""
    return np.where(np.isin(codes, DISTINCT), 0.5, 1)


def pairs(text: str) -> dict[str, str]:
    return dict(pair.split(":") for pair in text.split())


# A standard form has the code of its whole language: Bokmål is "no", Tosk is "sq", and Dari is "fa".
SHORT_CODES = pairs("""
    afr:af als:sq amh:am ara:ar arb:ar asm:as ayr:ay azj:az bak:ba bam:bm bel:be ben:bn bod:bo bos:bs bre:br
    bul:bg cat:ca ces:cs cmn:zh cos:co cym:cy dan:da deu:de div:dv dzo:dz ekk:et ell:el eng:en epo:eo est:et
    eus:eu ewe:ee fao:fo fas:fa fij:fj fil:tl fin:fi fra:fr fry:fy gaz:om gla:gd gle:ga glg:gl grn:gn gug:gn
    guj:gu hat:ht hau:ha heb:he hin:hi hrv:hr hun:hu hye:hy ibo:ig ind:id isl:is ita:it jav:jv jpn:ja kan:kn
    kat:ka kaz:kk khk:mn khm:km kik:ki kin:rw kir:ky kmr:ku kon:kg kor:ko lao:lo lat:la lav:lv lim:li lin:ln
    lit:lt ltz:lb lug:lg lvs:lv mal:ml mar:mr mkd:mk mlt:mt mri:mi msa:ms mya:my nep:ne nld:nl nno:nn nob:no
    nor:no npi:ne nya:ny oci:oc ory:or pan:pa pbt:ps pes:fa plt:mg pol:pl por:pt prs:fa quy:qu roh:rm ron:ro
    run:rn rus:ru sag:sg san:sa sin:si slk:sk slv:sl smo:sm sna:sn snd:sd som:so sot:st spa:es sqi:sq srd:sc
    srp:sr ssw:ss sun:su swa:sw swe:sv swh:sw tam:ta tat:tt tel:te tgk:tg tgl:tl tha:th tir:ti tsn:tn tso:ts
    tuk:tk tur:tr twi:ak uig:ug ukr:uk urd:ur uzn:uz vie:vi wol:wo xho:xh ydd:yi yor:yo zho:zh zsm:ms zul:zu
""")


def code_of(label: str) -> str:
    """Our code for a model's label. Only with a script is a label of three letters sure to be ISO 639-3's.

    >>> [code_of(label) for label in ("__label__eng_Latn", "ceb_Latn", "zh-cn", "__label__als")]
    ['en', 'ceb', 'zh', 'als']
    """
    language, _, script = label.removeprefix("__label__").partition("_")
    if language == "zxx":  # no language at all
        return UNDETERMINED
    return SHORT_CODES.get(language, language) if script else language.partition("-")[0]
