"""Text that a reader sees, though no text node of the page holds it."""

from selectolax.lexbor import LexborHTMLParser, LexborNode

_DEEPEST_SHADOW = 4


def open_shadows(document: LexborHTMLParser) -> None:
    """Shows each declarative shadow tree in its host, with the host's own children in its slots."""
    for _ in range(_DEEPEST_SHADOW):
        for template in document.css("template[shadowrootmode], template[shadowroot]"):
            if template.parent:
                _open_shadow(template, template.parent)


def _open_shadow(template: LexborNode, host: LexborNode) -> None:
    slotted: dict[str, list[LexborNode]] = {}
    for child in host.iter(include_text=True):
        if child.mem_id != template.mem_id:
            name = child.attributes.get("slot") if child.is_element_node else ""
            slotted.setdefault(name or "", []).append(child)
    shadow = host.parser.create_node("span")
    shadow.inner_html = (template.html or "").partition(">")[2].removesuffix("</template>")
    for slot in shadow.css("slot"):
        if children := slotted.pop(slot.attributes.get("name") or "", None):
            for child in children:
                slot.insert_before(child, move=True)
            slot.decompose(recursive=False)
    template.replace_with(shadow, move=True)


def spell_initials(document: LexborHTMLParser) -> None:
    """A drop cap may be a picture of its letter."""
    for picture in document.css("img[alt]"):
        letter, following = (
            picture.attributes["alt"] or "",
            picture.next or (picture.parent and picture.parent.next),
        )
        if len(letter) == 1 and letter.isupper() and following and following.text()[:1].isalpha():
            picture.replace_with(letter)
