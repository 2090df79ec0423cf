"""C++ expressions as syntax trees, through tree-sitter."""

import re
from functools import cache
from typing import TYPE_CHECKING

from opledger.domain.base import abridged
from opledger.domain.errors import InvalidInput, MissingDependency

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

PREFIX = "auto x = "
MAX_EXPRESSION_DEPTH = 32


class NotUnderstood(InvalidInput):
    """`offset` counts bytes into the expression."""

    def __init__(self, node: "Node", message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.offset = offset_of(node)


@cache
def _parser() -> "Parser":
    try:
        import tree_sitter_cpp
        from tree_sitter import Language, Parser
    except ImportError:
        raise MissingDependency("Reading C++", "cpp") from None
    return Parser(Language(tree_sitter_cpp.language()))


def parse_expression(text: str) -> "Node":
    root = _parser().parse(f"{PREFIX}{text};".encode(errors="surrogateescape")).root_node
    if root.has_error:
        node = root
        while flawed := [child for child in node.children if child.has_error]:
            node = flawed[0]
        if node.is_missing:
            raise NotUnderstood(node, f"not valid C++: expected {node.type}")
        near = abridged(text_of(node).removeprefix(PREFIX))
        raise NotUnderstood(node, f"not valid C++, near {near}")
    declarators = root.children[0].children_by_field_name("declarator")
    if len(parts(root)) != 1 or len(declarators) != 1:
        raise NotUnderstood(root, f"{abridged(text)} is not one expression")
    return field(declarators[0], "value")


def offset_of(node: "Node") -> int:
    return max(0, node.start_byte - len(PREFIX))


def text_of(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def name_of(node: "Node") -> str:
    """A type or a function, without spaces or namespaces: `vector<int>`."""
    return re.sub(r"\s+|(\w+\s*)?::", "", text_of(node))


def parts(node: "Node") -> list["Node"]:
    return [child for child in node.named_children if child.type != "comment"]


def field(node: "Node", name: str) -> "Node":
    child = node.child_by_field_name(name)
    if child is None:
        raise NotUnderstood(node, f"cannot understand {abridged(text_of(node))}")
    return child
