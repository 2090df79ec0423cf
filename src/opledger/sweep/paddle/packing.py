"""Joins small models side by side into one. Starting a Predictor costs far more than running it."""

import json
from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple

from opledger.frameworks.paddle.formats.schema import SCHEMA
from opledger.sweep.paddle.models import SavedModel

_SHARED_VARIABLES = ("feed", "fetch")
_NAMED_OPERATORS = ("1.data", "1.feed", "1.fetch")
_LARGEST_MEMBER_BYTES = 30_000


class Pack(NamedTuple):
    program: bytes
    weights: bytes
    output_counts: Sequence[int]


def prefix(position: int) -> str:
    """Of a member's tensors. A weights file is in the order of their names, which this keeps."""
    return f"m{position:03}_"


def has_channels_last(program: bytes) -> bool:
    """oneDNN keeps one layout for the whole thread, so such a model upsets those that follow it."""
    return b"HWC" in program


def can_share(model: SavedModel) -> bool:
    """Whether it is small, and has neither branches nor loops nor channels last."""
    nested = b"sub_block" in model.program or b'"block_1"' in model.program
    is_apart = nested or has_channels_last(model.program)
    return not is_apart and len(model.program) + len(model.weights) <= _LARGEST_MEMBER_BYTES


def pack(models: Sequence[SavedModel]) -> Pack:
    """The models must have one format, and bear one release's stamp."""
    join = _join_pir if models[0].suffix == ".json" else _join_program_descs
    program, counts = join([model.program for model in models])
    return Pack(program, b"".join(model.weights for model in models), counts)


def _join_program_descs(programs: Sequence[bytes]) -> tuple[bytes, list[int]]:
    joined = SCHEMA.parse("Program", programs[0], "a case")
    block = joined.blocks[0]
    del block.ops[:]
    shared = [each for each in block.variables if each.name in _SHARED_VARIABLES]
    variables, stages = list(shared), {"feed": [], "": [], "fetch": []}  # type: ignore[var-annotated]
    counts = []
    for position, data in enumerate(programs):
        member, start = SCHEMA.parse("Program", data, "a case").blocks[0], prefix(position)
        for variable in member.variables:
            if variable.name not in _SHARED_VARIABLES:
                variable.name = start + variable.name
                variables.append(variable)
        first = {kind: len(ops) for kind, ops in stages.items()}
        for op in member.ops:
            _rename(op, start)
            if op.type in _SHARED_VARIABLES:
                next(a for a in op.attributes if a.name == "col").int32_value += first[op.type]
            stages[op.type if op.type in _SHARED_VARIABLES else ""].append(op)
        counts.append(len(stages["fetch"]) - first["fetch"])
    block.variables.extend(variables[len(shared) :])
    del block.variables[: len(block.variables) - len(variables) + len(shared)]
    block.variables.extend(shared)
    block.ops.extend(op for ops in stages.values() for op in ops)
    return joined.SerializeToString(), counts


def _rename(op: Any, start: str) -> None:
    for port in (*op.inputs, *op.outputs):
        port.variables[:] = [n if n in _SHARED_VARIABLES else start + n for n in port.variables]
    for attribute in op.attributes:
        if attribute.var_value:
            attribute.var_value = start + attribute.var_value
        elif attribute.var_list:
            attribute.var_list[:] = [start + name for name in attribute.var_list]


def _join_pir(programs: Sequence[bytes]) -> tuple[bytes, list[int]]:
    joined, ops, counts, numbers = json.loads(programs[0]), [], [], count(1)
    columns = dict.fromkeys(_NAMED_OPERATORS, 0)
    for position, data in enumerate(programs):
        values, start, first = {0: 0}, prefix(position), dict(columns)
        for op in _root(json.loads(data))["ops"]:
            kind = op["#"]
            for use in op.get("I", ()):
                use["%"] = values[use["%"]]
            for result in [op["O"]] if kind == "p" else op["O"]:
                result["%"] = values.setdefault(result["%"], next(numbers))
            if kind == "p":
                op["A"][3] = start + op["A"][3]
            elif kind in _NAMED_OPERATORS:
                columns[kind] += 1
                for attribute in op["A"]:
                    if attribute["N"] == "name":
                        attribute["AT"]["D"] = start + attribute["AT"]["D"]
                    elif attribute["N"] == "col":
                        attribute["AT"]["D"] += first[kind]
            ops.append(op)
        counts.append(columns["1.fetch"] - first["1.fetch"])
    _root(joined)["ops"] = ops
    return json.dumps(joined, separators=(",", ":")).encode(), counts


def _root(document: Any) -> Any:
    return document["program"]["regions"][0]["blocks"][0]
