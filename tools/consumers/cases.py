"""The models on which the consumers are measured: a sample of the sweep's, and cases.txt."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from opledger.analysis.program import Tensor
from opledger.frameworks.paddle.consumers.retyping import EMPTY, NONE, weight_kinds
from opledger.frameworks.paddle.formats.programdesc import DENSE, DTYPE_CODES
from opledger.frameworks.paddle.formats.schema import SCHEMA
from opledger.frameworks.paddle.weights import ITEM_BYTES, declared_weights, record_header
from opledger.sweep.paddle import variation
from opledger.sweep.paddle.cases import PaddleCase, expressions
from opledger.sweep.paddle.lab import Lab
from opledger.sweep.paddle.models import SavedModel, Saver
from opledger.sweep.paddle.nodes import NodeReader, Signatures
from opledger.sweep.paddle.selection import Selection, saved

OLD, NEW = Saver("2.6.2"), Saver("3.3.1", pir=True)
_OWN_LISTING = str(Path(__file__).with_suffix(""))
_COMMON = (_OWN_LISTING, "consumers", "networks")
_WEIGHT_TYPES = (
    "bool", "float16", "float32", "float64", "int16", "int32", "int64", "int8", "uint8",
)  # fmt: skip
_DEPLOYED_TYPES = {"float32", "int32", "int64", "bool"}


def _written(*listings: str) -> list[PaddleCase]:
    return [PaddleCase.written(text) for listing in listings for text in expressions(listing)]


@cache
def common_keys() -> frozenset[str]:
    return frozenset(case.key for case in _written(*_COMMON))


def _stable(lab: Lab, saver: Saver, cases: Sequence[PaddleCase]) -> list[SavedModel]:
    return [model for model in lab.stable(saved(lab, saver, cases)) if _is_deployable(model)]


def _is_deployable(model: SavedModel) -> bool:
    return not model.is_random and all(
        str(each.values.dtype) in _DEPLOYED_TYPES and each.values.size and not each.cast
        for each in model.case.inputs.values()
    )


def candidates(lab: Lab, signatures: Mapping[str, Signatures]) -> Iterator[tuple[SavedModel, bool]]:
    """In order of merit, each with whether it is worth a run for any new combination of settings.

    The others are run only for a value that no model has had.
    """
    common = _written(*_COMMON)
    yield from ((model, True) for model in _stable(lab, NEW, common))
    yield from ((model, model.case.is_network) for model in _stable(lab, OLD, common))
    yield from ((model, True) for model in _stable(lab, OLD, _written("chains")))
    opened = [variation.with_open_sizes(9, case) for case in _written("consumers")]
    yield from ((model, False) for model in _stable(lab, NEW, opened + _written("operators")))
    selection = Selection(lab, signatures, NodeReader(signatures))
    selection.add(OLD, "every variation")
    yield from ((model, False) for model in selection.models if _is_deployable(model))


def by_weight_kind(lab: Lab) -> dict[str, SavedModel]:
    """Models that every consumer runs, but for their weights."""
    plain, weighted = _stable(lab, OLD, [*map(PaddleCase.written, ("F.relu(x)", "x * w(6)"))])
    idle = {dtype: Tensor("~", dtype, (1,)) for dtype in _WEIGHT_TYPES}
    idle[EMPTY] = Tensor("~", "float32", (0,))
    found = {kind: with_weight(weighted, tensor) for kind, tensor in idle.items()}
    return found | {NONE: with_a_weight(plain)}


def held_out(lab: Lab, saver: Saver, seed: int, step: int) -> list[SavedModel]:
    """A random variation of every `step`th written case, for judging the coverage."""
    cases = _written(_OWN_LISTING, "consumers")[seed % step :: step]
    return _stable(lab, saver, [variation.at_random(c, seed) for c in cases if not c.is_network])


def with_a_weight(model: SavedModel) -> SavedModel:
    """The consumers insist on a weights file, which every real model has."""
    return model if model.weights else with_weight(model, Tensor("opledger.tmp_0", "float32", (1,)))


def with_weight(model: SavedModel, idle: Tensor) -> SavedModel:
    """With one more, of zeros. Its name must sort after the others."""
    program = SCHEMA.parse("Program", model.program, str(model))
    dense = {"tensor": {"dtype": DTYPE_CODES[idle.dtype], "shape": idle.shape}}
    kind = {"kind": DENSE, "dense": dense}
    program.blocks[0].variables.add(name=idle.name, type=kind, persistable=True)
    record = record_header(idle) + bytes(ITEM_BYTES[idle.dtype] * math.prod(idle.shape))
    files = {"program": program.SerializeToString(), "weights": model.weights + record}
    return replace(model, **files, original=model.original or model)


def reading_a_weight(model: SavedModel) -> SavedModel:
    """If it reads none, its first weight is handed out as one more output."""
    program = model.read()
    if NONE not in weight_kinds(program):
        return model
    message, name = (
        SCHEMA.parse("Program", model.program, str(model)),
        declared_weights(program)[0].name,
    )
    block = message.blocks[0]
    copy = block.variables.add()
    copy.CopyFrom(next(each for each in block.variables if each.name == name))
    copy.name, copy.persistable = "idle", False
    ports = {"inputs": [{"name": "X", "variables": [name]}]}
    block.ops.add(type="relu", outputs=[{"name": "Out", "variables": ["idle"]}], **ports)
    fetch = block.ops.add()
    fetch.CopyFrom(next(op for op in block.ops if op.type == "fetch"))
    fetch.inputs[0].variables[:] = ["idle"]
    next(a for a in fetch.attributes if a.name == "col").int32_value = len(program.outputs())
    return replace(model, program=message.SerializeToString(), original=model.original or model)
