"""The settings of a Paddle node, as a target's coverage names them."""

import json
import math
from collections.abc import Container
from typing import Any

from opledger.analysis.node_view import NodeView, same_value
from opledger.analysis.program import Attr, Node
from opledger.domain.coverage import NodeSettings, Setting

_BOOKKEEPING = ("op_", "with_quant_attr", "struct_name")
_ENUMERATIONS = {"dtype", "in_dtype", "out_dtype", "align_mode"}
_NUMBERS_AS_TEXT = {"str_value"}
_LONGEST_EXACT_LIST = 8


def settings_of(node: Node, weights: Container[str]) -> NodeSettings:
    # Every model has feed and fetch, so they say nothing about why one fails.
    if node.op in ("feed", "fetch"):
        return NodeSettings({})
    return NodeSettings(_required(node, weights), _details(node))


def neutral_attributes(view: NodeView) -> frozenset[str]:
    """Those that the view's target no longer reads, and that have the saving release's default."""
    node = view.node
    current = view.target.signature(node.op, node.dialect)
    read = {attr.name for attr in current.attrs if not attr.extra} if current else node.attrs
    saved = (release.signature(node.op, node.dialect) for release in view.sources)
    return frozenset(
        attr.name
        for signature in filter(None, saved)
        for attr in signature.attrs
        if attr.default and attr.name in node.attrs and attr.name not in read
        if same_value(node.attrs[attr.name], attr.default.to_python())
    )


def _required(node: Node, weights: Container[str]) -> dict[str, Setting]:
    found = {
        name: _attribute(name, attr)
        for name, attr in node.attrs.items()
        if not name.startswith(_BOOKKEEPING)
    }
    for port, names in node.inputs.items():
        if names:
            tensors = [node.block.tensor(name) for name in names]
            stored = all(name in weights for name in names)
            ranks = {tensor.rank for tensor in tensors}
            dtypes = sorted({str(tensor.dtype) for tensor in tensors})
            found[f"input {port}"] = Setting.literal("a weight" if stored else "computed")
            found[f"the type of {port}"] = Setting.literal(" and ".join(dtypes))
            found[f"the rank of {port}"] = Setting.literal(
                " and ".join(sorted({*map(_ranks, ranks)}))
            )
    return found


def _details(node: Node) -> dict[str, Setting]:
    found = {}
    for side, ports in (("input", node.inputs), ("output", node.outputs)):
        for port, names in ports.items():
            shape = node.block.tensor(names[0]).shape if names else None
            if shape is not None and port != "XShape":
                found[f"the number of axes of {side} {port}"] = Setting.literal(str(len(shape)))
                if side == "input":
                    fixed = all(size >= 0 for size in shape[1:])
                    found[f"the shape of {port}"] = Setting.literal("fixed" if fixed else "dynamic")
    return found


def _ranks(rank: int | None) -> str:
    if rank is None:
        return "unknown"
    return "1 to 4" if 1 <= rank <= 4 else str(rank)


def _attribute(name: str, attr: Attr) -> Setting:
    value = attr.value
    if value is None:
        return Setting.literal(f"a {attr.type}")
    # Consumers read by type, and know only those of their day.
    prefix = "" if attr.type.removesuffix("[]") in _FIRST_TYPES else f"{attr.type} "
    exact = prefix + _shown(value)
    if isinstance(value, tuple) and value:
        kind = prefix + _list_kind(name, value)
        return Setting(exact if len(value) <= _LONGEST_EXACT_LIST else kind, kind)
    if name in _NUMBERS_AS_TEXT and value:
        return Setting(exact, "any text")
    if type(value) in (int, float) and value and name not in _ENUMERATIONS:
        return Setting(exact, prefix + _number_kind(value))
    return Setting.literal(exact)


_FIRST_TYPES = {"bool", "int32", "float32", "string"}


def _number_kind(number: float) -> str:
    if not math.isfinite(number):
        return "not finite"
    if number < 0:
        return "negative"
    if isinstance(number, int):
        return "positive"
    return "1" if number == 1 else "above 1" if number > 1 else "between 0 and 1"


def _list_kind(name: str, items: tuple[Any, ...]) -> str:
    if name == "ksize" and set(items) == {1}:  # adaptive pooling to one value is a simpler job
        return "all ones"
    length = f" of {len(items)}" if name == "paddings" else ""
    negative = any(isinstance(item, int | float) and item < 0 for item in items)
    return f"a list{length} {'with' if negative else 'without'} negative items"


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_shown, value[: _LONGEST_EXACT_LIST + 1]))}]"
    if isinstance(value, float | complex):
        return f"{value:.7g}"
    return json.dumps(value[:80] if isinstance(value, str) else value, ensure_ascii=False)
