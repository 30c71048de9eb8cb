"""Removes the codes of page builders and forums that a site failed to expand, such as [vc_row width="1"]."""

import re

_CODE = re.compile(r"\[/?([a-zA-Z][\w-]+)((?:=| [\w-]+=)[^\[\]]*| ?/)?\]", re.ASCII)
_CLOSING = re.compile(rb"\[/([\w-]+)\]")
_BUILDERS = ("vc_", "et_pb_", "fusion_", "av_", "cs_", "su_", "ux_")
_FORMULAS = {"math", "tex", "latex"}


def closed_names(page_text: bytes) -> set[str]:
    return {name.decode() for name in _CLOSING.findall(page_text)} - _FORMULAS


def has_shortcode(text: str) -> bool:
    return bool(_CODE.search(text))


def without_shortcodes(text: str, closed: set[str]) -> str:
    """`closed` are the names that have a closing code on the page. A sentence may just mention another.

    >>> without_shortcodes("[box size=2]Type [gallery id=3] there [sic].[/box]", {"box"})
    'Type [gallery id=3] there [sic].'
    """
    is_all_codes = not _CODE.sub("", text).strip()

    def replacement(code: re.Match[str]) -> str:
        name, attributes = code.groups()
        is_builders = name.startswith(_BUILDERS) and (attributes or not _is_between_blanks(code))
        return "\0" if name in closed or is_builders or (attributes and is_all_codes) else code[0]

    marked = _CODE.sub(replacement, text)
    marked = re.sub(r"(?<=[^\s\0])\0++(?=[^\s.,;:!?)])", " ", marked)
    return re.sub(r"(?:(?<= )|^)\0[\0 ]*|\0", "", marked).strip()


def _is_between_blanks(code: re.Match[str]) -> bool:
    return code.string[code.start() - 1 : code.start()] == code.string[code.end() : code.end() + 1] == " "
