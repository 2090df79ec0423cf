"""The checkpoints that no declaration, rule or function gives a way across."""

from collections.abc import Iterator
from dataclasses import dataclass

from opledger.analysis.plan import plan
from opledger.analysis.rules import SelectedRule
from opledger.domain.rules import Direction
from opledger.migrator.checkpoint import CheckpointStep, conditions_of
from opledger.migrator.edit import can_run
from opledger.migrator.planning import Functions, port_changes
from opledger.migrator.registry import OperatorHistory, RegistryHistory
from opledger.migrator.routes import route_between
from opledger.migrator.stamps import Position


@dataclass(frozen=True)
class MissingMigration:
    """A checkpoint that needs a rule's steps or a function, in one direction."""

    op: str
    version: int
    direction: Direction
    reasons: tuple[str, ...]

    def __str__(self) -> str:
        what = f"{self.op} version {self.version} has no way {self.direction}"
        return f"{what}: {'; '.join(self.reasons)}"


def missing_migrations(
    registry: RegistryHistory, functions: Functions
) -> Iterator[MissingMigration]:
    for op in registry.operators.values():
        for version in range(1, len(op.checkpoints) + 1):
            for near, far in ((version - 1, version), (version, version - 1)):
                if (op, near, far) in functions:
                    continue
                if reasons := tuple(_reasons(registry, op, near, far)):
                    yield MissingMigration(
                        op.name, version, "up" if near < far else "down", reasons
                    )


def _reasons(registry: RegistryHistory, op: OperatorHistory, near: int, far: int) -> Iterator[str]:
    route = route_between(registry, op, Position(near), Position(far))
    stage = plan(route, route.release)[0]
    step = stage.transition
    assert isinstance(step, CheckpointStep)
    yield from (finding.message for finding in stage.findings)
    yield from step.unknowns
    for port in port_changes(op, step):
        if not port.is_lost:
            yield f"the input {port.name} becomes required"
    for selected in stage.rules:
        if selected.rule.version == step.version and (lack := _lack(selected)):
            yield f"rule {selected.rule.name} {lack}"


def _lack(selected: SelectedRule) -> str | None:
    rule = selected.rule
    if rule.engine:
        return None
    if not selected.steps:
        return f"has no `{selected.direction}` steps"
    asks_more = any(
        each.test or each.input is not None or each.output is not None
        for each in conditions_of(rule)
    )
    if asks_more or not all(map(can_run, selected.steps)):
        return "needs more than a node's attributes"
    return "is lossy" if rule.lossy else None
