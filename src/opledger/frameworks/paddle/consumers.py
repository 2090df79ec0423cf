"""What a consumer of Paddle's models was seen to handle, and whether a node stays within that.

A node is described by its aspects, such as `strides` or `the type of X`. Each has an exact value
and a kind: 0.2 is "between 0 and 1". An operator's signature holds, as JSON in two traits, the
values and kinds that worked (`worked`) and the combinations that did not (`failed`).
"""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from opledger.analysis.findings import Finding
from opledger.analysis.program import Attr, Node
from opledger.analysis.target import Target
from opledger.domain.signatures import Signature

ABSENT = "absent"

_BOOKKEEPING = ("op_", "with_quant_attr", "struct_name")
_ENUMERATIONS = {"dtype", "in_dtype", "out_dtype", "align_mode"}
_NUMBERS_AS_TEXT = {"str_value"}
_LONGEST_EXACT_LIST = 8


class Aspect(NamedTuple):
    exact: str
    kind: str


_ABSENT = Aspect(ABSENT, ABSENT)


def aspects_of(node: Node, weights: set[str]) -> dict[str, Aspect]:
    """The aspects that must each have been tried."""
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
            found[f"input {port}"] = _literal("a weight" if stored else "computed")
            found[f"the type of {port}"] = _literal(" and ".join(dtypes))
            found[f"the rank of {port}"] = _literal(" and ".join(sorted({*map(_ranks, ranks)})))
    return found


def details_of(node: Node) -> dict[str, Aspect]:
    """Further aspects, which only serve to tell a node that failed from those that worked."""
    found = {}
    for side, ports in (("input", node.inputs), ("output", node.outputs)):
        for port, names in ports.items():
            shape = node.block.tensor(names[0]).shape if names else None
            if shape is not None and port != "XShape":
                found[f"the number of axes of {side} {port}"] = _literal(str(len(shape)))
                if side == "input":
                    fixed = all(size >= 0 for size in shape[1:])
                    found[f"the shape of {port}"] = _literal("fixed" if fixed else "dynamic")
    return found


def has(aspects: Mapping[str, Aspect], name: str, value: str) -> bool:
    return value in aspects.get(name, _ABSENT)


class Evidence:
    """One operator of one consumer."""

    def __init__(self, signature: Signature, consumer: Target) -> None:
        self._consumer = consumer
        self._worked: dict[str, list[str]] = json.loads(str(signature.traits["worked"]))
        self._failed: list[dict[str, str]] = json.loads(str(signature.traits.get("failed", "[]")))
        self._hints = {attr.name for attr in signature.attrs if attr.extra}

    def doubts(self, node: Node, weights: set[str], settled: set[str]) -> Iterator[Finding]:
        """What is unlike anything that worked. A rule has dealt with the attributes `settled`."""
        aspects = aspects_of(node, weights)
        untried = [
            (name, aspects.get(name, _ABSENT).exact)
            for name in sorted((aspects.keys() | self._worked.keys()) - self._hints - settled)
            if not any(has(aspects, name, value) for value in self._worked.get(name, [ABSENT]))
        ]
        if untried:
            yield self._finding(node, "untried-setting", "is not known to work", untried)
            return
        aspects |= details_of(node)
        for combination in self._failed:
            if all(has(aspects, name, value) for name, value in combination.items()):
                outcome = "has failed or given other results"
                yield self._finding(node, "failed-setting", outcome, list(combination.items()))
                return

    def _finding(self, node: Node, kind: str, outcome: str, on: list[tuple[str, str]]) -> Finding:
        where = ", ".join(f"{name} is {value}" for name, value in on[:4])
        return Finding(
            "unknown",
            kind,
            f"{self._consumer} {outcome}{' where ' if where else ''}{where}",
            op=node.op,
            basis="release",
            hint="Convert it, and compare the results yourself.",
            nodes=(node.id,),
        )


def _literal(text: str) -> Aspect:
    return Aspect(text, text)


def _ranks(rank: int | None) -> str:
    if rank is None:
        return "unknown"
    return "1 to 4" if 1 <= rank <= 4 else str(rank)


def _attribute(name: str, attr: Attr) -> Aspect:
    value = attr.value
    if value is None:
        return _literal(f"a {attr.type}")
    # Consumers read by type, and know only those of their day.
    prefix = "" if attr.type.removesuffix("[]") in _FIRST_TYPES else f"{attr.type} "
    exact = prefix + _shown(value)
    if isinstance(value, tuple) and value:
        kind = prefix + _list_kind(name, value)
        return Aspect(exact if len(value) <= _LONGEST_EXACT_LIST else kind, kind)
    if name in _NUMBERS_AS_TEXT and value:
        return Aspect(exact, "any text")
    if type(value) in (int, float) and value and name not in _ENUMERATIONS:
        return Aspect(exact, prefix + _number_kind(value))
    return _literal(exact)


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
