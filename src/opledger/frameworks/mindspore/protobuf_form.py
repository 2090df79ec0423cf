"""Strategies and groups in protobuf, the form that MindSpore writes by default."""

from collections.abc import Iterator, Sequence
from typing import Any

from opledger.domain.errors import InvalidInput
from opledger.frameworks.mindspore.fields import counted, first_few
from opledger.frameworks.mindspore.layout import Layout
from opledger.frameworks.mindspore.model import Content, Groups, OperatorStrategy, Strategy, unique
from opledger.frameworks.mindspore.schema import SCHEMA

_LATER_FIELDS = ("opt_weight_shard_step", "opt_weight_shard_size")


def parse(data: bytes) -> Any | None:
    """The StrategyFile or GroupFile message in `data`, if there is one.

    Field 1 is a required number in the first and a message in the second, so at most one fits.
    """
    for kind in ("StrategyFile", "GroupFile"):
        try:
            message = SCHEMA.parse(kind, data, kind)
        except InvalidInput:
            continue
        if kind == "StrategyFile":
            return message
        # Many other files parse as groups, weights among them, but leave fields over.
        lists = [message.restore_ranks, *(group.ranks for group in message.groups)]
        if message.ListFields() and not any(map(_has_unknown_fields, lists)):
            return message
    return None


def read(message: Any) -> tuple[Content, dict[str, str]]:
    """The content of a parsed message, and its unknown fields by place."""
    unread = dict(_unknown_fields(message, "")) if _has_unknown_fields(message) else {}
    if message.DESCRIPTOR.name == "GroupFile":
        groups = unique([(item.name, list(item.ranks.values)) for item in message.groups], "group")
        restore = message.restore_ranks.values if message.HasField("restore_ranks") else None
        return Groups(groups, restore), unread
    known: dict[bytes, Layout] = {}  # thousands of parameters share a handful of layouts
    layouts = []
    for item in message.parameters:
        key = item.layout.SerializeToString()
        if key not in known:
            try:
                known[key] = _read_layout(item.layout)
            except InvalidInput as error:
                raise InvalidInput(f"parameter {item.name}: {error}") from None
        layouts.append((item.name, known[key]))
    operators = [
        OperatorStrategy(item.name, _lists(item.splits.inputs), item.splits.stage)
        for item in message.operators
    ]
    return Strategy(unique(layouts, "parameter"), operators, message.saves), unread


def write(content: Content) -> tuple[bytes, list[str]]:
    """Return the bytes, and a warning for each thing that this form cannot hold."""
    lost = []
    if isinstance(content, Groups):
        message = SCHEMA.new("GroupFile")
        for name, ranks in content.groups.items():
            message.groups.add(name=name, ranks={"values": ranks}).ranks.SetInParent()
        if content.restore_ranks is not None:
            message.restore_ranks.SetInParent()
            message.restore_ranks.values.extend(content.restore_ranks)
    else:
        message = SCHEMA.new("StrategyFile", saves=content.saves)
        for operator in content.operators:
            splits = {"stage": operator.stage, "inputs": _messages(operator.inputs)}
            message.operators.add(name=operator.name, splits=splits)
        for name, layout in content.layouts.items():
            message.parameters.add(name=name, layout=_layout_fields(layout))
        shaped = [name for name, item in content.layouts.items() if item.tensor_shape is not None]
        if shaped:
            lost.append(
                f"tensor_shape is lost for {counted(len(shaped), 'parameter')} "
                f"({first_few(shaped)}): protobuf has no such field"
            )
    return message.SerializeToString(), lost


def _lists(messages: Any) -> list[list[int]]:
    return [list(message.values) for message in messages]


def _messages(lists: Sequence[Sequence[int]]) -> list[dict[str, Sequence[int]]]:
    return [{"values": values} for values in lists]


def _read_layout(message: Any) -> Layout:
    fields: dict[str, Any] = {}
    for name in ("dev_matrix", "param_split_shape", "indices_offset"):
        first, *others = _lists(getattr(message, name)) or [[]]
        if others:
            raise InvalidInput(f"{name} is given {len(others) + 1} times, but must be one list")
        fields[name] = first
    for name in _LATER_FIELDS:
        fields[name] = getattr(message, name) if message.HasField(name) else None
    maps = _lists(message.tensor_map)
    tensor_map = maps[0] if len(maps) == 1 else [axes for axes in maps if axes]
    return Layout(tensor_map=tensor_map, field=message.field, **fields)


def _layout_fields(layout: Layout) -> dict[str, Any]:
    flat = [entry for entry in layout.tensor_map if isinstance(entry, int)]
    maps: list[Sequence[int]] = [flat]
    if len(flat) < len(layout.tensor_map):
        maps = [[entry] if isinstance(entry, int) else entry for entry in layout.tensor_map]
        if len(maps) == 1:  # alone, it would read as one axis for each of several dimensions
            maps.append([])
    return {
        "dev_matrix": _messages([layout.dev_matrix]),
        "tensor_map": _messages(maps),
        # Written even when empty, because MindSpore indexes them.
        "param_split_shape": _messages([layout.param_split_shape]),
        "indices_offset": _messages([layout.indices_offset]),
        "field": layout.field,
        **{name: getattr(layout, name) for name in _LATER_FIELDS},
    }


def _has_unknown_fields(message: Any) -> bool:
    known = type(message)()
    known.CopyFrom(message)
    known.DiscardUnknownFields()
    return bool(known.SerializeToString() != message.SerializeToString())


def _unknown_fields(message: Any, place: str) -> Iterator[tuple[str, str]]:
    rest = type(message)()
    rest.CopyFrom(message)
    for field, value in message.ListFields():
        rest.ClearField(field.name)
        if field.message_type:
            for child in [value] if hasattr(value, "ListFields") else value:
                yield from _unknown_fields(child, f"{place}/{getattr(child, 'name', field.name)}")
    if data := rest.SerializePartialToString():
        yield f"unknown protobuf fields in {place[1:] or 'the file'}", data.hex()
