"""A node's route to a consumer, with the work-arounds for what that lacks or gets wrong."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from opledger.analysis.converter import Converter
from opledger.analysis.edit import CannotRewrite
from opledger.analysis.findings import Finding
from opledger.analysis.graph import OperatorGraph
from opledger.analysis.node_view import NodeView
from opledger.analysis.program import Node
from opledger.analysis.route import Repair, Route
from opledger.domain.coverage import NodeSettings
from opledger.frameworks.paddle.consumers.settings import settings_of, weights_of
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.formats.model import PaddleProgram
from opledger.frameworks.paddle.origin import Origin
from opledger.frameworks.paddle.rewrites.common import GraphRewrite
from opledger.frameworks.paddle.routes import Loader, PaddleRoute, PaddleRoutes

_MOST_NESTED = 4
"""A work-around's nodes may need work-arounds of their own. Each level multiplies the search."""


@dataclass(eq=False)
class ConsumerRoute(PaddleRoute):
    routes: "ConsumerRoutes" = field(kw_only=True)

    def settings(self, edit: NodeView) -> NodeSettings:
        return settings_of(edit, self.routes.weights)

    def work_arounds(self, edit: PaddleEdit, finding: Finding) -> Iterator[Repair]:
        from opledger.frameworks.paddle.consumers.work_arounds import candidates

        within = self.routes.within
        if edit.is_pir or edit.node.blocks or len(within) >= _MOST_NESTED:
            return
        for rewrite in candidates(edit.node.op):
            if (edit.node.op, rewrite) not in within:
                action = f"rewrite with {rewrite.__name__}"
                attempt = partial(self.routes.attempt, rewrite)
                yield Repair.of(replace(finding, hint=None), action, attempt)

    def added_nodes(self, edit: PaddleEdit) -> Iterator[tuple[Route, PaddleEdit]]:
        added = super().added_nodes(edit)
        return (each for each in added if each[1].node not in self.routes.accepted)


class ConsumerRoutes(PaddleRoutes):
    def __init__(
        self,
        program: PaddleProgram,
        graph: OperatorGraph,
        origin: Origin,
        loader: Loader,
        converter: Converter,
    ) -> None:
        super().__init__(program, graph, origin, loader)
        # A work-around is worth nothing unless its own nodes are known to work.
        self._converter = Converter(converter.target)
        self.within: list[tuple[str, GraphRewrite]] = []
        """The work-arounds that are being tried, the outermost first."""
        self.accepted: set[Node] = set()
        """Those that a work-around made, and that the target is known to run."""

    @cached_property
    def weights(self) -> set[str]:
        return weights_of(self.program)

    def _new_route(self, **fields: Any) -> ConsumerRoute:
        return ConsumerRoute(**fields)

    def attempt(self, rewrite: GraphRewrite, edit: PaddleEdit) -> None:
        """Replace the node by what `rewrite` makes of it. After an error, nothing has changed."""
        node = edit.node
        saved = node.op, node.attrs, node.inputs, node.outputs, node.edited
        node.attrs = dict(node.attrs)
        node.inputs = {port: [*names] for port, names in node.inputs.items()}
        node.outputs = {port: [*names] for port, names in node.outputs.items()}
        self.within.append((node.op, rewrite))
        try:
            made = self._rewritten(
                rewrite, replace(edit, before=[], after=[], nested={}, _taken={})
            )
        except Exception:
            node.op, node.attrs, node.inputs, node.outputs, node.edited = saved
            raise
        finally:
            self.within.pop()
        self.accepted.update(made)
        edit.before += made
        edit.removed = True

    def _rewritten(self, rewrite: GraphRewrite, trial: PaddleEdit) -> list[Node]:
        before = trial.state()
        rewrite(trial)
        if trial.state() == before:
            raise CannotRewrite("there is nothing to change")
        made = []
        for node in trial.result():
            edit = self.edit(node, is_new=node is not trial.node)
            route = self.route(node.op, added=True, is_new=True)
            self._converter.convert(route, edit).require_success()
            made += edit.result()
        return made
