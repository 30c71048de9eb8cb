"""Questions about a node of the parsed page. `mem_id` tells nodes apart, since == compares their HTML."""

from collections.abc import Iterable, Iterator

from selectolax.lexbor import LexborNode


def classes_of(node: LexborNode | None) -> str:
    return (node.attributes.get("class") or "") if node and node.is_element_node else ""


def tag_of(node: LexborNode | None) -> str:
    return (node and node.tag) or ""


def is_blank(node: LexborNode) -> bool:
    """Whether it is white space or a comment."""
    return not (node.is_element_node or (node.text_content or "").strip())


def siblings_of(node: LexborNode) -> Iterator[LexborNode]:
    """Those that are not blank."""
    children = node.parent.iter(include_text=True) if node.parent else ()
    return (each for each in children if each.mem_id != node.mem_id and not is_blank(each))


def parents_of(nodes: Iterable[LexborNode]) -> list[LexborNode]:
    """Each of them once."""
    return list({parent.mem_id: parent for node in nodes if (parent := node.parent)}.values())
