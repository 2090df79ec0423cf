"""What strategy and group files hold. An object that exists is valid, and never changes."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any, Literal, TypeVar

from opledger.domain.base import abridged
from opledger.domain.errors import InvalidInput
from opledger.frameworks.mindspore.fields import UINT32, integer, integers, items, name_of
from opledger.frameworks.mindspore.layout import Layout, broken_rule

FileFormat = Literal["protobuf", "json"]
STAGES = range(10_000)
STAGE_PREFIX = re.compile(r"(0|[1-9][0-9]{0,3})-(.+)", re.DOTALL)
_SHOWN_FAULTS = 10

T = TypeVar("T")


@dataclass(frozen=True)
class LoadedFile:
    """The file that an object was read from."""

    label: str
    format: FileFormat
    data: bytes
    unread: Mapping[str, str]
    """The fields that opledger does not interpret, by their place in the file."""


@dataclass(frozen=True)
class _Loadable:
    # Not an argument, so dataclasses.replace() drops it: a changed copy is encoded afresh.
    _origin: LoadedFile | None = field(default=None, init=False, compare=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: dict(value) if isinstance(value, MappingProxyType) else value
            for name, value in vars(self).items()
            if name in self.__dataclass_fields__
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            vars(self)[name] = MappingProxyType(value) if isinstance(value, dict) else value


@dataclass(frozen=True)
class OperatorStrategy:
    """`inputs` says, for each input, into how many parts each of its dimensions is cut."""

    name: str
    inputs: Sequence[Sequence[int]]
    stage: int = 0

    def __post_init__(self) -> None:
        what = f"operator {name_of(self.name, 'operator')}"
        vars(self).update(
            inputs=tuple(integers(cuts, what, UINT32) for cuts in items(self.inputs, what)),
            stage=integer(self.stage, f"{what}: stage", STAGES),
        )


Operator = OperatorStrategy
"""The public name. Within opledger, an Operator is a ledger's."""


@dataclass(frozen=True)
class Strategy(_Loadable):
    """How a run, or one pipeline stage of it, is split over devices.

    In a merged file `layouts` has keys STAGE-NAME. `saves` is MindSpore's `current_stage`, which
    counts saves and says nothing about the pipeline.
    """

    layouts: Mapping[str, Layout] = field(default_factory=dict)
    operators: Sequence[OperatorStrategy] = ()
    saves: int = 1

    def __post_init__(self) -> None:
        layouts = _named(self.layouts, "parameter")
        operators = items(self.operators, "operators")
        for kind, values in ((Layout, layouts.values()), (OperatorStrategy, operators)):
            for value in values:
                if not isinstance(value, kind):
                    raise InvalidInput(f"{abridged(value)} is not of type {kind.__name__}")
        if not layouts and not operators:
            raise InvalidInput("the strategy is empty: it has no operators and no parameters")
        unique([((op.name, op.stage), op) for op in operators], "operator")
        _refuse_broken_rules(layouts)
        vars(self).update(
            layouts=MappingProxyType(layouts),
            operators=operators,
            saves=integer(self.saves, "the save counter (current_stage)", UINT32),
        )

    @cached_property
    def merged(self) -> bool:
        """Whether it joins pipeline stages: every parameter's name starts with its stage."""
        return bool(self.layouts) and all(map(STAGE_PREFIX.fullmatch, self.layouts))

    @cached_property
    def stages(self) -> tuple[int, ...]:
        """The pipeline stages that the file describes."""
        if self.merged:
            return tuple(sorted({int(name.partition("-")[0]) for name in self.layouts}))
        return tuple(sorted({operator.stage for operator in self.operators})) or (0,)

    @property
    def stage_devices(self) -> int | None:
        """The number of devices in each stage; None without parameters."""
        return next((layout.devices for layout in self.layouts.values()), None)


@dataclass(frozen=True)
class Groups(_Loadable):
    """The ranks of each communication group. Older files have no `restore_ranks`."""

    groups: Mapping[str, Sequence[int]]
    restore_ranks: Sequence[int] | None = None

    def __post_init__(self) -> None:
        groups = {
            name: integers(ranks, f"group {name}", UINT32)
            for name, ranks in _named(self.groups, "group").items()
        }
        vars(self)["groups"] = MappingProxyType(groups)
        if self.restore_ranks is not None:
            vars(self)["restore_ranks"] = integers(self.restore_ranks, "restore_ranks", UINT32)
        elif not groups:
            raise InvalidInput("the group file is empty: it has no groups and no restore list")


Content = Strategy | Groups


def label_of(content: Content, otherwise: str) -> str:
    return content._origin.label if content._origin else otherwise


def unread_in(content: Content) -> Mapping[str, str]:
    return content._origin.unread if content._origin else {}


def placements(strategy: Strategy) -> dict[str, dict[int, Layout]]:
    """Map each parameter's name, without a stage prefix, to its layout in each stage."""
    found: dict[str, dict[int, Layout]] = {}
    for key, layout in strategy.layouts.items():
        stage, name = key.split("-", 1) if strategy.merged else (strategy.stages[0], key)
        found.setdefault(name, {})[int(stage)] = layout
    return found


def missing_stages(strategy: Strategy) -> list[int]:
    """Stages that the run must have had, and whose parameters are not in this file."""
    last = max([*strategy.stages, *(operator.stage for operator in strategy.operators)])
    return sorted(set(range(last + 1)) - set(strategy.stages))


def unique(pairs: Sequence[tuple[Any, T]], what: str) -> dict[Any, T]:
    """The pairs as a dict. An item may repeat, but may not contradict itself."""
    found: dict[Any, T] = {}
    for key, value in pairs:
        if key in found and found[key] != value:
            name = key[0] if isinstance(key, tuple) else key
            raise InvalidInput(f"{what} {name} appears twice, with different values")
        found[key] = value
    return found


def _named(mapping: Mapping[str, T], what: str) -> dict[str, T]:
    if not isinstance(mapping, Mapping):
        raise InvalidInput(f"{what}s must be given by name, not as {abridged(mapping)}")
    return {name_of(name, what): value for name, value in mapping.items()}


def _refuse_broken_rules(layouts: Mapping[str, Layout]) -> None:
    rules = {layout: broken_rule(layout) for layout in set(layouts.values())}
    faults = {name: rules[layout] for name, layout in layouts.items() if rules[layout]}
    valid = {name: layout.devices for name, layout in layouts.items() if name not in faults}
    if valid:
        usual = Counter(valid.values()).most_common(1)[0][0]
        example = next(name for name, devices in valid.items() if devices == usual)
        for name, devices in valid.items():
            if devices != usual:
                faults[name] = (
                    f"the product of dev_matrix {list(layouts[name].dev_matrix)} is {devices} "
                    f"devices, but {example} has {usual}; it must be the same for every parameter"
                )
    if faults:
        lines = [f"parameter {name}: {rule}" for name, rule in faults.items()]
        if len(lines) > _SHOWN_FAULTS:
            lines[_SHOWN_FAULTS:] = [f"and {len(lines) - _SHOWN_FAULTS} more"]
        raise InvalidInput("\n".join(lines))
