"""The plan for one operator between two versions: segments, with functions between them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from opledger.analysis.converter import Converter
from opledger.analysis.plan import Stage
from opledger.domain.changes import EFFECTS
from opledger.migrator.checkpoint import CheckpointStep
from opledger.migrator.functions import CheckpointFunction
from opledger.migrator.registry import OperatorHistory, RegistryHistory
from opledger.migrator.routes import route_between
from opledger.migrator.segment import Segment
from opledger.migrator.stamps import Position

Functions = Mapping[tuple[OperatorHistory, int, int], CheckpointFunction]
"""By operator, and the versions that each goes from and to."""


class PortChange(NamedTuple):
    """An input or output that one side of a checkpoint has, and the other lacks."""

    version: int
    slot: str
    name: str
    is_lost: bool
    """Whether it is the far side that lacks it. Otherwise the far side requires it."""

    def __str__(self) -> str:
        change = "is connected, and goes" if self.is_lost else "becomes required"
        return f"version {self.version}: the {self.slot} {self.name} {change}"


class Leg(NamedTuple):
    segment: Segment | None
    """None if the converter has nothing to do before the function."""
    ports: Sequence[PortChange]
    function: CheckpointFunction | None


def plan_legs(
    registry: RegistryHistory,
    op: OperatorHistory,
    start: Position,
    end: Position,
    functions: Functions,
    allow_lossy: bool = False,
) -> list[Leg]:
    way = 1 if start.version <= end.version else -1
    own = {
        max(near, near + way): functions[op, near, near + way]
        for near in range(start.version, end.version, way)
        if (op, near, near + way) in functions
    }
    route = route_between(registry, op, start, end, own)
    converter = Converter(route.release, allow_lossy=allow_lossy)
    legs: list[Leg] = []
    stages: list[Stage] = []
    for stage in converter.stages(route):
        version = stage.transition.version
        if stage.rules or isinstance(stage.transition, CheckpointStep):
            stages.append(stage)
        if version in own or (version is None and stages):
            steps = (each.transition for each in stages)
            ports = [p for s in steps if isinstance(s, CheckpointStep) for p in port_changes(op, s)]
            segment = Segment(op, converter, route, stages) if stages else None
            legs.append(Leg(segment, ports, own.get(version or 0)))
            stages = []
    return legs


def port_changes(op: OperatorHistory, step: CheckpointStep) -> Iterator[PortChange]:
    checkpoint = op.checkpoints[max(step.near, step.far) - 1]
    is_up = step.direction == "up"
    # The nearest signature on the far side says whether an input is required there.
    beyond = [s for v, s in op.signatures if (v >= step.far if is_up else v <= step.far)]
    inputs = beyond[0 if is_up else -1].inputs if beyond else ()
    required = {port.name for port in inputs if not (port.optional or port.variadic)}
    for change in checkpoint.changes:
        action, slot = EFFECTS.get(change.kind, ("modified", "attribute"))
        if slot != "attribute" and action != "modified":
            is_lost = (action == "removed") == is_up
            if is_lost or (slot == "input" and change.name in required):
                yield PortChange(checkpoint.version, slot, str(change.name), is_lost)
