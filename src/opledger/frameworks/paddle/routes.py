"""Each operator's route from the release that saved a Paddle model to the target.

Paddle loads a node in one step, so a route has one transition.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from opledger.analysis.findings import Finding
from opledger.analysis.graph import OperatorGraph
from opledger.analysis.node_view import NodeView
from opledger.analysis.program import Node
from opledger.analysis.route import DeclaredChange, Mismatch, Route, Transition
from opledger.analysis.target import Target
from opledger.domain.coverage import NodeSettings
from opledger.domain.targets import Reader
from opledger.frameworks.paddle.alike import WatchedGraph
from opledger.frameworks.paddle.checkpoints import changes_between
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.formats.model import PaddleProgram, names_of
from opledger.frameworks.paddle.origin import Origin
from opledger.frameworks.paddle.release_settings import covered_as, is_plumbing, release_settings
from opledger.frameworks.paddle.rewrites import REWRITES, TESTS
from opledger.frameworks.paddle.signatures.operator import SignatureCheck

_CUSTOM = Finding(
    "unknown",
    "custom-operator",
    "no release in the ledger has this operator, so it may be a custom one",
    hint="If it is yours, add a rule for it to your ledger.",
)


@dataclass(frozen=True)
class Loader:
    """How a target loads Paddle's models."""

    reader: Reader
    release: Target
    """The release whose signatures new nodes follow."""
    is_paddle: bool
    """Whether the target loads a model as `release` does. Otherwise it is a consumer."""

    @classmethod
    def of(cls, target: Target, origin: Origin) -> "Loader":
        paddle = origin.timeline
        if target.timeline.registry == paddle.registry:
            return cls(target.own_reader, target, True)
        reader = target.reader(paddle.registry) or Reader(dialects=("program",))
        if reader.follows:
            release = paddle.release(reader.follows)
            return cls(release.own_reader, release, True)
        if reader.compared_with:
            return cls(reader, paddle.release(reader.compared_with), False)
        return cls(reader, next(iter(origin.described_by), paddle.measured[-1]), False)


class PaddleRoutes:
    """Makes the routes and edits for one program and one target."""

    def __init__(
        self, program: PaddleProgram, graph: OperatorGraph, origin: Origin, loader: Loader
    ) -> None:
        self.program, self.origin, self.loader = program, origin, loader
        self.graph = WatchedGraph(program, graph)
        self._routes: dict[tuple[str, bool, bool], PaddleRoute] = {}

    def edit(self, node: Node, is_new: bool = False) -> PaddleEdit:
        release = self.loader.release
        sources = [release] if is_new else self.origin.described_by
        return PaddleEdit(
            node, self.program, self.graph, sources, release, tests=TESTS, rewrites=REWRITES
        )

    def route(self, op: str, *, added: bool = False, is_new: bool = False) -> "PaddleRoute":
        """`added` is for a node that a rule renamed or made, and `is_new` for one that it made."""
        if (op, added, is_new) not in self._routes:
            self._routes[op, added, is_new] = self._route(op, added, is_new)
        return self._routes[op, added, is_new]

    def _new_route(self, **fields: Any) -> "PaddleRoute":
        return PaddleRoute(**fields)

    def _route(self, op: str, added: bool, is_new: bool) -> "PaddleRoute":
        program, origin, loader, release = (
            self.program,
            self.origin,
            self.loader,
            self.loader.release,
        )
        stamp = None if program.stamps is None else program.stamps.get(op, 0)
        signatures = None
        if loader.is_paddle:
            saved = Origin(origin.timeline, [release], [release]) if is_new else origin
            signatures = SignatureCheck(program, op, saved, release)
        has_reference = loader.is_paddle or loader.reader.compared_with is not None
        declared = changes_between(op, program.dialect, stamp, origin, release)
        return self._new_route(
            names=names_of(op, program.dialect),
            dialect=program.dialect,
            transitions=[_Load(signatures, list(declared) if has_reference else [])],
            release=release,
            sources=origin.candidates if has_reference else (),
            ran_on=None if is_new else origin.ran_on,
            stamp=stamp,
            compared=not loader.is_paddle,
            custom=_CUSTOM if signatures and signatures.is_custom else None,
            added=added,
            routes=self,
        )


@dataclass(eq=False)
class PaddleRoute(Route):
    routes: PaddleRoutes = field(kw_only=True)

    def covered_as(self, op: str) -> str | None:
        return None if is_plumbing(op) else covered_as(op, self.dialect)

    def settings(self, edit: NodeView) -> NodeSettings:
        return release_settings(edit, self.release.signature(edit.node.op, self.dialect))

    def settings_as_saved(self, edit: NodeView) -> NodeSettings:
        saver = self.routes.origin.described_by[0]
        return release_settings(edit, saver.signature(edit.node.op, self.dialect))

    def added_nodes(self, edit: PaddleEdit) -> Iterator[tuple[Route, PaddleEdit]]:
        for node in edit.result():
            is_new = node is not edit.node
            if is_new or node.op != self.names[0]:
                edit.nested[node] = self.routes.edit(node, is_new)
                yield self.routes.route(node.op, added=True, is_new=is_new), edit.nested[node]


class _Load(Transition):
    def __init__(self, signatures: SignatureCheck | None, declared: Sequence[DeclaredChange]):
        self._signatures, self.declared = signatures, declared

    def mismatches(self, edit: NodeView) -> Iterable[Mismatch]:
        return self._signatures.mismatches(edit) if self._signatures else ()
