"""Checkpoints as Paddle writes them: calls to chain in C++, or steps of op_version.yaml."""

import math
from collections.abc import Sequence
from dataclasses import replace

from opledger.domain.changes import Change, Checkpoint, without_renames
from opledger.domain.values import Value
from opledger.sources.operator_file.writer import checkpoints_as_yaml, scalar
from opledger.sources.paddle.literals import quoted

_TYPES = {
    "bool": "bool", "int32": "int", "int64": "int64_t", "float32": "float", "float64": "double",
    "string": "std::string", "scalar": "paddle::experimental::Scalar",
}  # fmt: skip


def checkpoints_as_cpp(steps: Sequence[Checkpoint]) -> str:
    lines = []
    for step in map(_complete, steps):
        lines.append(f".AddCheckpoint(\n    {quoted(step.note.strip())},")
        lines.append("    paddle::framework::compatible::OpVersionDesc()")
        for change in step.changes:
            texts = [quoted(text) for text in (change.name, change.remark) if text is not None]
            default = [expression(change.default)] if change.default else []
            lines.append(f"        .{change.kind}({', '.join(texts + default)})")
        lines[-1] += ")"
    return "\n".join(lines)


def checkpoints_as_paddle_yaml(steps: Sequence[Checkpoint]) -> str:
    completed = [_complete(step) for step in steps]
    return checkpoints_as_yaml(completed, lambda value: {"default": scalar(expression(value))})


def _complete(step: Checkpoint) -> Checkpoint:
    """Fill in the remarks and the defaults that Paddle's generator and its C++ require."""

    def completed(change: Change) -> Change:
        none = Value.of(None) if change.kind in ("NewAttr", "ModifyAttr") else None
        remark = change.remark or f"Say what {change.name or 'the fix'} does."
        return replace(change, remark=remark, default=change.default or none)

    return replace(step, changes=tuple(map(completed, without_renames(step.changes))))


def expression(value: Value) -> str:
    type, item = value.type.removesuffix("[]"), value.value
    if type not in _TYPES:
        return "paddle::none"
    if type != value.type:
        items = ", ".join(expression(Value.of(each, type)) for each in item)
        return f"std::vector<{_TYPES[type]}>{{{items}}}"
    if type in ("string", "scalar"):
        return f"{_TYPES[type]}({quoted(item) if type == 'string' else expression(item)})"
    if type == "int64" or item == -(2**31):
        return "INT64_MIN" if item == -(2**63) else f"static_cast<{_TYPES[type]}>({item!r})"
    if isinstance(item, float) and not math.isfinite(item):
        name = "NAN" if math.isnan(item) else "INFINITY" if item > 0 else "-INFINITY"
        return f"static_cast<{_TYPES[type]}>({name})"
    return repr(item).lower() + ("f" if type == "float32" else "")
