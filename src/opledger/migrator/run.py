"""One call of `Migrator.migrate`: every node along its operator's plan."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from opledger.analysis.converter import MAX_REWRITE_DEPTH
from opledger.domain.errors import MigrationRefused
from opledger.migrator.functions import CheckpointFunction, SavedNode, require_node
from opledger.migrator.planning import Leg, PortChange
from opledger.migrator.registry import UNRELEASED, OperatorHistory, RegistryHistory
from opledger.migrator.stamps import Endpoint, Position, newest

Planner = Callable[[OperatorHistory, Position, Position], Sequence[Leg]]

_HINT = (
    "Nothing was migrated. A rule's steps, or a function given to Migrator.upgrade or"
    " Migrator.downgrade, can take a node across a checkpoint. Where versions leave a doubt,"
    " name the release in place of the stamp."
)


class _Blocked(Exception):
    """Its arguments are the reasons why one node cannot be migrated."""


class _Way(NamedTuple):
    op: OperatorHistory
    name: str
    """The operator's name on arrival."""
    legs: Sequence[Leg]
    is_same_stamp: bool = False


class MigrationRun:
    def __init__(
        self, registry: RegistryHistory, planner: Planner, saved: Endpoint, goal: Endpoint
    ) -> None:
        self._registry, self._planner, self._saved, self._goal = registry, planner, saved, goal
        self._ways: dict[str, _Way] = {}
        self._added_ways: dict[tuple[OperatorHistory, int], _Way] = {}
        self._done: list[dict[str, Any]] = []
        self.warnings: dict[str, None] = {}

    def migrate(self, nodes: Iterable[SavedNode]) -> list[dict[str, Any]]:
        blockers: list[str] = []
        blocked = 0
        for index, node in enumerate(nodes):
            is_usual = type(node) is dict and type(node.get("op")) is str
            if not (is_usual and type(attrs := node.get("attrs")) is dict):
                require_node(node, f"node {index}")
                attrs = node.get("attrs", {})
            try:
                way = self._ways.get(node["op"]) or self._way_of_saved(node["op"], index)
                self._follow(way, way.legs, node, attrs, 0)
            except _Blocked as error:
                blocked += 1
                blockers += [f"{_label(index, node)}: {reason}" for reason in error.args]
        if blocked:
            count = "1 node" if blocked == 1 else f"{blocked:,} nodes"
            raise MigrationRefused(f"cannot migrate {count} and keep the result", _HINT, blockers)
        return self._done

    def _way_of_saved(self, name: str, index: int) -> _Way:
        saved, registry = self._saved, self._registry
        op = saved.operator(name)
        if op is None:
            if name in registry.dropped:
                raise _Blocked(f"{registry.dropped[name]} had it, but {registry.label} does not")
            op = registry.find(name, f"node {index}: ")
            raise _Blocked(
                saved.blocker(op)
                or f"it was saved at version {saved.version(op)}, where it is {saved.name_of(op)}"
            )
        # Two equal stamps are one release, as far as anyone can tell.
        is_same_stamp = not saved.is_release and saved.has_stamp_of(self._goal)
        way = self._ways[name] = self._way(op, saved)._replace(is_same_stamp=is_same_stamp)
        return way

    def _way(self, op: OperatorHistory, start: Endpoint) -> _Way:
        goal = self._goal
        if reasons := dict.fromkeys(filter(None, (start.blocker(op), goal.blocker(op)))):
            raise _Blocked(*reasons)
        return _Way(op, goal.name_of(op), self._planner(op, start.position(op), goal.position(op)))

    def _follow(
        self, way: _Way, legs: Sequence[Leg], node: SavedNode, attrs: Any, depth: int
    ) -> None:
        for leg in legs:
            segment, ports, function = leg
            if segment:
                decision = segment.decide(attrs)
                if ports or decision.blockers or decision.warnings:
                    self._report(way, decision.blockers, decision.warnings, _misfits(ports, node))
                attrs = decision.apply(attrs)
                if decision.replacement:
                    name, release = decision.replacement
                    other = self._registry.find(
                        name, f"a rule replaces {way.op.name}, but there is "
                    )
                    added = {**node, "op": name, "attrs": attrs}
                    return self._add(added, other, self._version_in(other, release), depth)
            if function:
                attrs = _call(function, node, attrs)
                if isinstance(attrs, list):
                    return self._add_all(way, legs[legs.index(leg) + 1 :], function, attrs, depth)
        return self._done.append({**node, "op": way.name, "attrs": attrs if legs else dict(attrs)})

    def _report(
        self, way: _Way, blockers: Sequence[str], warnings: Sequence[str], misfits: Sequence[str]
    ) -> None:
        if way.is_same_stamp:
            warnings = [*warnings, *blockers]
        elif blockers or misfits:
            raise _Blocked(*blockers, *misfits)
        self.warnings.update(dict.fromkeys(f"{way.op.name}: {text}" for text in warnings))

    def _add_all(
        self,
        way: _Way,
        rest: Sequence[Leg],
        function: CheckpointFunction,
        nodes: Sequence[SavedNode],
        depth: int,
    ) -> None:
        """A node of the same operator goes on from the checkpoint. Others take their own way."""
        for node in nodes:
            name = node["op"]
            if name in (way.op.names[function.near], way.op.names[function.far]):
                self._follow(way, rest, node, dict(node.get("attrs", {})), depth)
                continue
            op = self._registry.find(name, f"{function} returned a node, but there is ")
            last_so_named = len(op.names) - 1 - op.names[::-1].index(name)
            self._add(node, op, function.versions.get(op, last_so_named), depth)

    def _add(self, node: SavedNode, op: OperatorHistory, version: int, depth: int) -> None:
        if depth >= MAX_REWRITE_DEPTH:
            raise _Blocked("rules and functions replace it without end")
        try:
            if (op, version) not in self._added_ways:
                is_newest = version == len(op.checkpoints)
                registry = self._registry
                start = newest(registry) if is_newest else Endpoint(registry, {op: version})
                self._added_ways[op, version] = self._way(op, start)
            way = self._added_ways[op, version]
            self._follow(way, way.legs, node, node.get("attrs", {}), depth + 1)
        except _Blocked as error:
            if depth:
                raise
            raise _Blocked(*(f"it becomes {node['op']}: {why}" for why in error.args)) from None

    def _version_in(self, op: OperatorHistory, release: str | None) -> int:
        """The version of an operator that a rule's `rename_op` meant."""
        if not op.checkpoints:
            return 0
        states = self._registry.states
        if release in states and release != UNRELEASED and (held := op.held[states.index(release)]):
            return held.version
        raise _Blocked(f"a rule replaces it by {op.name}, and no release shows at which version")


def _call(function: CheckpointFunction, node: SavedNode, attrs: Mapping[str, Any]) -> Any:
    try:
        return function(node, attrs)
    except MigrationRefused as refusal:
        version = max(function.near, function.far)
        raise _Blocked(f"version {version}: {'; '.join(str(refusal).splitlines())}") from None


def _misfits(ports: Sequence[PortChange], node: SavedNode) -> list[str]:
    """Only `inputs` and `outputs` that are mappings by port name show what is connected."""

    def is_connected(port: PortChange) -> bool:
        named = node.get(f"{port.slot}s")
        return isinstance(named, Mapping) and not _is_empty(named.get(port.name))

    return [str(port) for port in ports if is_connected(port) == port.is_lost]


def _is_empty(connection: object) -> bool:
    return connection is None or (isinstance(connection, str | list | tuple) and not connection)


def _label(index: int, node: SavedNode) -> str:
    name = node.get("name", node.get("id"))
    return f"node {index} ({node['op']}{f' {name!r}' if isinstance(name, str | int) else ''})"
