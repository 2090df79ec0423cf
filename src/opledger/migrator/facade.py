"""Migrator: takes an application's saved nodes between two stamps or releases."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, TypeVar
from warnings import warn

from opledger.domain.base import abridged
from opledger.domain.errors import InvalidInput, NotFound, OpledgerWarning
from opledger.domain.refs import LOCAL
from opledger.domain.rules import Direction
from opledger.ledger import Ledger, journal_of
from opledger.ledger.queries import require_text
from opledger.migrator import stamps
from opledger.migrator.functions import CheckpointFunction
from opledger.migrator.missing import MissingMigration, missing_migrations
from opledger.migrator.planning import Leg, plan_legs
from opledger.migrator.registry import OperatorHistory, RegistryHistory, from_ledger, from_snapshot
from opledger.migrator.run import MigrationRun
from opledger.store.files import StrPath

F = TypeVar("F", bound=Callable[..., object])
Stamp = Mapping[str, int]


class Migrator:
    """Migrates saved nodes by one registry's checkpoints and rules, and by your own functions.

    It reads the registry once, so the ledger can be closed, and later writes are not seen.
    Once its functions are registered, any number of threads can share it.
    """

    def __init__(self, ledger: Ledger, registry: str = LOCAL) -> None:
        if not isinstance(ledger, Ledger):
            raise InvalidInput(
                f"Migrator takes a Ledger, not {abridged(ledger)}",
                "Use Migrator.load(path) for an operator file, and Ledger.open(path) for a ledger.",
            )
        history = from_ledger(ledger, ledger.at(require_text(registry, "registry")))
        if not history.operators and (others := journal_of(ledger).index.registries()):
            raise NotFound(
                f"{ledger.name} has no operators in {registry}",
                f"Its registries are: {', '.join(others)}. Name one with `registry=`.",
            )
        self._begin(history)

    @classmethod
    def load(cls, path: StrPath) -> "Migrator":
        """From an operator file, or a folder of them. It has no releases, and writes no file."""
        from opledger.sources.reading import read_source

        source, label = read_source(path), os.fspath(path)
        if not source.snapshot.operators():
            raise InvalidInput(f"{label} registers no operator", " ".join(source.notes))
        history = from_snapshot(source.registry or LOCAL, label, source.snapshot, source.rules)
        migrator = cls.__new__(cls)
        migrator._begin(history)
        return migrator

    def _begin(self, registry: RegistryHistory) -> None:
        self._registry = registry
        self._newest = stamps.newest(registry)
        self._functions: dict[tuple[OperatorHistory, int, int], CheckpointFunction] = {}
        self._plans: dict[tuple[object, ...], list[Leg]] = {}
        for doubt in registry.misplaced_rules:
            warn(doubt, OpledgerWarning, stacklevel=3)

    def version_map(self, at: str | None = None) -> dict[str, int]:
        """The stamp to save beside a graph: the newest one, or that of the release `at`."""
        end = self._newest if at is None else stamps.resolve(self._registry, at, "at")
        return {name: version for name, op in end.names.items() if (version := end.version(op))}

    def upgrade(self, op: str, version: int, *, versions: Stamp | None = None) -> Callable[[F], F]:
        """Register the function that takes a node from `version - 1` to `version`.

        It stands for the whole checkpoint, and for that checkpoint's rules. It gets a copy of the
        attributes, and of the whole node if it has a parameter `node`. It returns the new
        attributes or a list of nodes, or raises MigrationRefused. `versions` says at which version
        it writes the nodes of other operators; by default, their newest.
        """
        return self._decorator(op, version, "up", versions)

    def downgrade(
        self, op: str, version: int, *, versions: Stamp | None = None
    ) -> Callable[[F], F]:
        """As `upgrade`, for the way back from `version` to `version - 1`."""
        return self._decorator(op, version, "down", versions)

    def migrate(
        self,
        nodes: Iterable[Mapping[str, Any]],
        saved: Stamp | str,
        to: Stamp | str | None = None,
        *,
        allow_lossy: bool = False,
    ) -> list[dict[str, Any]]:
        """New nodes that compute at `to` what `nodes` did at `saved`. Each is a stamp or a release.

        A node is a mapping with `op` and `attrs`, and its other keys pass through. Without `to`,
        the goal is the newest versions. MigrationRefused lists every node that blocks.
        """
        if isinstance(nodes, Mapping | str | bytes) or not isinstance(nodes, Iterable):
            raise InvalidInput(f"the nodes must be a list of mappings, not {abridged(nodes)}")
        registry = self._registry
        start = stamps.resolve(registry, saved, "saved")
        goal = self._newest if to is None else stamps.resolve(registry, to, "to")
        run = MigrationRun(registry, partial(self._plan, allow_lossy), start, goal)
        migrated = run.migrate(nodes)
        for text in run.warnings:
            warn(text, OpledgerWarning, stacklevel=2)
        return migrated

    def missing_migrations(self, direction: Direction | None = None) -> list[MissingMigration]:
        """The checkpoints that have no way `up`, no way `down`, or by default either.

        A checkpoint that has a way may still refuse a node, such as one that uses a new attribute.
        """
        if direction not in (None, "up", "down"):
            raise InvalidInput(f"the direction is up or down, not {abridged(direction)}")
        found = missing_migrations(self._registry, self._functions)
        return [each for each in found if direction in (None, each.direction)]

    def _plan(
        self, allow_lossy: bool, op: OperatorHistory, start: stamps.Position, end: stamps.Position
    ) -> list[Leg]:
        key = op, start, end, allow_lossy
        if key not in self._plans:
            registry, functions = self._registry, self._functions
            self._plans[key] = plan_legs(registry, op, start, end, functions, allow_lossy)
        return self._plans[key]

    def _decorator(
        self, name: str, version: int, direction: Direction, versions: Stamp | None
    ) -> Callable[[F], F]:
        op = self._registry.find(require_text(name, "operator"))
        if type(version) is not int or not 1 <= version <= len(op.checkpoints):
            raise InvalidInput(
                f"{op.name} is at version {len(op.checkpoints)} in {self._registry.label}, so it"
                f" has no checkpoint {abridged(version)}",
                "Both ways, name the checkpoint by the newer of its two versions.",
            )
        near, far = (version - 1, version) if direction == "up" else (version, version - 1)
        pinned = stamps.resolve(self._registry, versions or {}, "versions").versions

        def register(function: F) -> F:
            if not callable(function):
                raise InvalidInput(f"{abridged(function)} is not a function")
            if taken := self._functions.get((op, near, far)):
                raise InvalidInput(f"{taken} is registered already")
            self._functions[op, near, far] = CheckpointFunction(function, op, near, far, pinned)
            self._plans = {}
            return function

        return register
