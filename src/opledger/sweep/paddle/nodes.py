"""The nodes of a saved model, with their settings on a release."""

from collections.abc import Mapping
from typing import Any, NamedTuple, cast

from opledger.analysis.graph import OperatorGraph
from opledger.analysis.node_view import NodeView
from opledger.domain.coverage import NodeSettings
from opledger.domain.signatures import Signature
from opledger.frameworks.paddle.release_settings import covered_as, release_settings
from opledger.sweep.paddle.models import SavedModel

Signatures = Mapping[str, Mapping[str, Signature]]
"""A release's, by dialect and operator."""


class SweptNode(NamedTuple):
    dialect: str
    op: str
    """The name under which its coverage is kept."""
    required: frozenset[tuple[str, Any]]
    details: frozenset[tuple[str, Any]]

    @property
    def settings(self) -> NodeSettings:
        return NodeSettings(dict(self.required), dict(self.details))


class NodeReader:
    """Reads a model again only for a release in which one of its operators has other ports or
    attributes."""

    def __init__(self, signatures: Mapping[str, Signatures]) -> None:
        self._signatures = signatures
        self._forms: dict[tuple[str, str, str], int] = {}
        self._numbers: dict[Any, int] = {}
        self._operators: dict[str, tuple[str, tuple[str, ...]]] = {}
        self._found: dict[tuple[str, tuple[int, ...]], tuple[SweptNode, ...]] = {}
        self._shared: dict[SweptNode, SweptNode] = {}

    def nodes(self, model: SavedModel, release: str) -> tuple[SweptNode, ...]:
        """The distinct ones."""
        program = None
        if model.key not in self._operators:
            program = model.read()
            self._operators[model.key] = program.dialect, tuple({n.op for n in program.nodes()})
        dialect, ops = self._operators[model.key]
        key = model.key, tuple([self._form(release, dialect, op) for op in ops])
        if key not in self._found:
            program = program or model.read()
            graph, signatures = OperatorGraph.of(program), self._signatures[release][dialect]
            found: dict[SweptNode, None] = {}
            for node in program.nodes():
                view = NodeView(node, program, graph, (), cast(Any, _NoTarget))
                settings = release_settings(view, signatures.get(node.op))
                items = frozenset(settings.required.items()), frozenset(settings.details.items())
                swept = SweptNode(dialect, covered_as(node.op, dialect), *items)
                found[self._shared.setdefault(swept, swept)] = None
            self._found[key] = tuple(found)
        return self._found[key]

    def _form(self, release: str, dialect: str, op: str) -> int:
        """A number that releases share if they give the operator's nodes the same settings."""
        if (release, dialect, op) not in self._forms:
            known = self._signatures[release][dialect].get(op)
            form = known and (
                [port.name for port in known.inputs],
                [port.name for port in known.outputs],
                [(attr.name, attr.default) for attr in known.attrs if not attr.extra],
            )
            number = self._numbers.setdefault(repr(form), len(self._numbers))
            self._forms[release, dialect, op] = number
        return self._forms[release, dialect, op]


class _NoTarget:
    """Settings name only the ports that a node has, so no signature is looked up for them."""

    @staticmethod
    def signature(op: str, dialect: str) -> None:
        return None
