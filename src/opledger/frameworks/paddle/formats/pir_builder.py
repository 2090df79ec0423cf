"""Builds a PIR program from nothing."""

import json
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from opledger.analysis.program import Attr, Block, Tensor
from opledger.frameworks.paddle.formats.pir import Pir, encode_attr, encode_type, saved_name

_ANY_PLACE = Attr("place", (0, 0, ""))


class PirBuilder:
    """Collects operators in the order that they run. A value is known by the number it is given.

    It checks nothing against a release's signatures. `version` is that of the format.
    """

    def __init__(self, version: int) -> None:
        self._version = version
        self._results, self._arguments = count(1), count(-1, -1)
        self._types: dict[int, dict[str, Any]] = {}
        self._names = count()
        self._columns = count()
        self.root = self.block()

    def block(self, *arguments: Tensor) -> Block:
        """An empty block for `node`'s `blocks`. `arguments_of` gives its arguments' values."""
        declared = [self._declare(next(self._arguments), tensor) for tensor in arguments]
        saved = [{"#": value, "TT": self._types[value]} for value in declared]
        raw = {"#": f"block_{next(self._names)}", "args": saved, "ops": []}
        return Block(arguments=tuple(map(str, declared)), raw=raw)

    def arguments_of(self, block: Block) -> list[int]:
        return list(map(int, block.arguments))

    def weight(self, tensor: Tensor) -> int:
        value = self._declare(next(self._results), tensor)
        result = {"%": value, "TT": self._types[value]}
        # Flags for distributed, is a parameter, needs clipping; persistable, stop gradient, trains.
        saved = {"#": "p", "A": [0, 1, 1, tensor.name], "O": result, "OA": [1, 1, 0]}
        self.root.raw["ops"].append({**saved, "DA": [], "QA": []})
        return value

    def input(self, tensor: Tensor) -> int:
        attrs = {
            "name": Attr("string", tensor.name),
            "shape": Attr("int_array", tensor.shape),
            "dtype": Attr("dtype", tensor.dtype),
            "place": _ANY_PLACE,
        }
        return self.node(self.root, "data", [], [tensor], attrs)[0]

    def output(self, name: str, value: int) -> None:
        attrs = {"name": Attr("string", name), "col": Attr("int32", next(self._columns))}
        self.node(self.root, "fetch", [value], [self._types[value]], attrs)

    def combine(self, block: Block, values: Sequence[int]) -> int:
        """One value for an operand that takes a list."""
        vector = {"#": "0.t_vec", "D": [self._types[value] for value in values]}
        return self.node(block, "builtin.combine", values, [vector], {})[0]

    def node(
        self,
        block: Block,
        op: str,
        operands: Sequence[int | None],
        results: Sequence[Tensor | dict[str, Any]],
        attrs: Mapping[str, Attr],
        blocks: Sequence[Block] = (),
    ) -> list[int]:
        """Add an operator and return its results. Each has a tensor's type, or one as saved."""
        values = [self._declare(next(self._results), result) for result in results]
        stop = encode_attr(Attr("bool[]", (True,) * len(values)), op)
        saved: dict[str, Any] = {
            "#": saved_name(op),
            "A": [
                {"AT": encode_attr(attr, f"{op}.{key}"), "N": key} for key, attr in attrs.items()
            ],
            "I": [{"%": operand or 0} for operand in operands],
            "O": [{"%": value, "TT": self._types[value]} for value in values],
            "OA": [{"AT": stop, "N": "stop_gradient"}] if values else [],
        }
        if blocks:
            saved["regions"] = [self._region(inner) for inner in blocks]
        block.raw["ops"].append(saved)
        return values

    def build(self, what: str = "the built program") -> Pir:
        document = {
            "base_code": {"magic": "pir", "trainable": True, "version": self._version},
            "program": {"regions": [self._region(self.root)]},
        }
        return Pir(json.dumps(document, separators=(",", ":")).encode(), what)

    def _region(self, block: Block) -> dict[str, Any]:
        return {"#": block.raw["#"].replace("block", "region"), "blocks": [block.raw]}

    def _declare(self, value: int, type: Tensor | dict[str, Any]) -> int:
        self._types[value] = (
            encode_type(type.dtype, type.shape) if isinstance(type, Tensor) else type
        )
        return value
