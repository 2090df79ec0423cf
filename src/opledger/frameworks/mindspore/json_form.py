"""Strategies in JSON, which MindSpore writes when the file's name ends in .json."""

import json
from collections import Counter
from dataclasses import fields, replace
from typing import Any

from opledger.domain.base import abridged
from opledger.domain.errors import InvalidInput
from opledger.frameworks.mindspore.fields import counted, first_few
from opledger.frameworks.mindspore.layout import Layout, grid_text, sharding_of
from opledger.frameworks.mindspore.model import Content, Groups, OperatorStrategy, Strategy, unique

_SAVES, _OPERATORS, _LAYOUTS = "current_stage", "parallel_strategy_item", "parallel_layout_item"
_LAYOUT_KEYS = tuple(field.name for field in fields(Layout))


def parse(data: bytes) -> Any:
    """Raises ValueError if `data` is not JSON."""
    return json.loads(data, object_pairs_hook=lambda pairs: unique(pairs, "key"))


def read(document: Any) -> tuple[Strategy, dict[str, str]]:
    """The strategy in a parsed document, and its other keys by place."""
    unread: dict[str, str] = {}

    def known(item: Any, what: str, required: tuple[str, ...], keys: tuple[str, ...]) -> Any:
        for key in required:
            if key not in _object(item, what):
                raise InvalidInput(f"{what} lacks the key {key}")
        for key in item.keys() - {*keys, *required}:
            unread[f"the key {key} of {what}"] = json.dumps(item[key], sort_keys=True)
        return {key: item[key] for key in keys if key in item}

    if not isinstance(document, dict) or not document.keys() & {_SAVES, _OPERATORS, _LAYOUTS}:
        raise InvalidInput(f"this JSON is not a strategy: it has no {_SAVES} or {_LAYOUTS}")
    known(document, "the file", (_SAVES,), (_OPERATORS, _LAYOUTS))
    operators = []
    for name, item in _object(document.get(_OPERATORS, {}), _OPERATORS).items():
        known(item, f"operator {name}", ("parallel_strategy", "stage"), ())
        operators.append(OperatorStrategy(name, item["parallel_strategy"], item["stage"]))
    layouts = {}
    shared: dict[Layout, Layout] = {}  # equal layouts then work out their meaning only once
    for name, item in _object(document.get(_LAYOUTS, {}), _LAYOUTS).items():
        given = known(item, f"parameter {name}", ("dev_matrix", "tensor_map"), _LAYOUT_KEYS)
        try:
            layout = Layout(**given)
        except InvalidInput as error:
            raise InvalidInput(f"parameter {name}: {error}") from None
        layouts[name] = shared.setdefault(layout, layout)
    return Strategy(layouts, operators, document[_SAVES]), unread


def write(content: Content) -> tuple[bytes, list[str]]:
    """Return the bytes, and a warning for each thing that this form cannot hold."""
    if isinstance(content, Groups):
        raise InvalidInput("communication groups have no JSON form", "Write a .pb file.")
    operators: dict[str, Any] = {}
    for operator in content.operators:
        item = {"parallel_strategy": operator.inputs, "stage": operator.stage}
        operators.setdefault(operator.name, item)
    layouts = {name: _layout_item(name, layout) for name, layout in content.layouts.items()}
    document = {_SAVES: content.saves, _LAYOUTS: layouts, _OPERATORS: operators}
    return json.dumps(document).encode(), _losses(content)


def _object(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InvalidInput(f"{what} must be an object, not {abridged(value)}")
    return value


def _is_multi_axis(layout: Layout) -> bool:
    return not all(isinstance(entry, int) for entry in layout.tensor_map)


def _layout_item(name: str, layout: Layout) -> dict[str, Any]:
    if _is_multi_axis(layout):
        layout = _with_one_axis_a_dimension(name, layout)
    item = {key: getattr(layout, key) for key in sorted(_LAYOUT_KEYS)}
    for key in ("opt_weight_shard_step", "opt_weight_shard_size"):
        item[key] = item[key] or 0
    if not layout.param_split_shape:
        del item["param_split_shape"], item["indices_offset"]
    if layout.tensor_shape is None:
        del item["tensor_shape"]
    return item


def _with_one_axis_a_dimension(name: str, layout: Layout) -> Layout:
    """The same placement with neighbouring axes joined, since JSON's tensor_map is flat."""
    sharding = sharding_of(layout)
    if any(len(axes) > 1 for axes in sharding.dimensions):
        raise InvalidInput(
            f"parameter {name}: JSON cannot hold this multi-axis layout ({grid_text(layout)})",
            "Keep the strategy in protobuf.",
        )
    used = [axis for axes in sharding.dimensions for axis in axes]
    from_right = sorted([*used, *sharding.replicas], key=lambda axis: axis.stride)
    step = layout.opt_weight_shard_step
    return replace(
        layout,
        dev_matrix=[axis.size for axis in reversed(from_right)] or [1],
        tensor_map=[from_right.index(axes[0]) if axes else -1 for axes in sharding.dimensions],
        opt_weight_shard_step=step and (sharding.replicas[-1].stride if sharding.replicas else 0),
    )


def _losses(strategy: Strategy) -> list[str]:
    layouts = strategy.layouts.items()
    stages = Counter(name for name, _ in {(op.name, op.stage) for op in strategy.operators})
    cases = [
        (
            "tensor_shape is missing for {}: MindSpore's Python tools read the file, "
            "but its C++ loader needs that key",
            "parameter",
            [name for name, layout in layouts if layout.tensor_shape is None],
        ),
        (
            "the optimizer sharding fields are missing for {}, and are written as 0 (off)",
            "parameter",
            [name for name, layout in layouts if layout.opt_weight_shard_size is None],
        ),
        (
            "the multi-axis spelling is lost for {}: its axes are joined, with the same placement",
            "parameter",
            [name for name, layout in layouts if _is_multi_axis(layout)],
        ),
        (
            "all stages but one are lost for {}: JSON holds each name once",
            "operator",
            sorted(name for name, count in stages.items() if count > 1),
        ),
    ]
    return [
        text.format(f"{counted(len(names), noun)} ({first_few(names)})")
        for text, noun, names in cases
        if names
    ]
