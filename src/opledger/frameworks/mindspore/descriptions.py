"""Describe layouts, operators and whole runs as text."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from math import prod

from opledger.frameworks.mindspore.fields import counted
from opledger.frameworks.mindspore.layout import Layout, has_plain_offsets, sharding_of
from opledger.frameworks.mindspore.model import Content, Groups


def describe(content: Content) -> str:
    """Describe a run in one line. The most finely cut parameter sets the model parallelism."""
    if isinstance(content, Groups):
        return counted(len(content.groups), "communication group")
    shardings = {sharding_of(layout) for layout in content.layouts.values()}
    if content.stage_devices is None:
        return f"{counted(len(content.operators), 'operator')} and no parameters"
    parts = [_parallelism(content.stage_devices, max(prod(each.ways) for each in shardings))]
    if (optimizer := max(each.optimizer for each in shardings)) > 1:
        parts.append(f"optimizer sharded {optimizer} ways")
    if content.stages != tuple(range(len(content.stages))):
        parts.append(f"pipeline {describe_stages(content.stages)} only")
    elif len(content.stages) > 1:
        parts.append(f"{len(content.stages)} pipeline stages")
    return ", ".join(parts)


def describe_layout(layout: Layout) -> str:
    sharding = sharding_of(layout)
    text = _parallelism(layout.devices, prod(sharding.ways))
    details = [describe_cuts(sharding.ways)] if prod(sharding.ways) > 1 else []
    if sharding.rows:
        details.append(f"rows {' + '.join(map(str, sharding.rows))}")
    if not has_plain_offsets(layout):
        details.append(f"index offsets {list(layout.indices_offset)}")
    if layout.field:
        details.append(counted(layout.field, "field"))
    if sharding.optimizer > 1:
        details.append(f"optimizer sharded {sharding.optimizer} ways")
    return f"{text} ({', '.join(details)})" if details else text


def describe_cuts(ways: Sequence[int]) -> str:
    cuts = [f"dimension {at} in {parts}" for at, parts in enumerate(ways) if parts != 1]
    return " and ".join(cuts) or "whole"


def describe_inputs(inputs: Sequence[Sequence[int]]) -> str:
    return f"inputs cut {', '.join(map(describe_grid, inputs))}" if inputs else "no inputs"


def describe_grid(ways: Sequence[int]) -> str:
    return " × ".join(map(str, ways)) or "1"


def describe_stages(stages: Iterable[int]) -> str:
    ordered = sorted(stages)
    return f"stage{'s' if len(ordered) > 1 else ''} {describe_ranks(ordered)}"


def describe_ranks(ranks: Sequence[int] | None) -> str:
    """List ranks in the order given, with runs shortened: 0-7, 16, 17."""
    if not ranks:
        return "absent" if ranks is None else "none"
    parts = []
    for _, pairs in groupby(enumerate(ranks), key=lambda pair: pair[1] - pair[0]):
        run = [str(rank) for _, rank in pairs]
        parts += [f"{run[0]}-{run[-1]}"] if len(run) > 2 else run
    return ", ".join(parts)


def _parallelism(devices: int, model: int) -> str:
    if devices == 1:
        return "one device"
    if model == 1:
        return f"{devices}-way data parallel"
    if model == devices:
        return f"{devices}-way model parallel"
    return f"{devices // model} × {model} model parallel"
