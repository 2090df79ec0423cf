"""The newest IR version and opsets that a runtime loads, found by trying each."""

from dataclasses import replace

import onnx
from onnx import ModelProto, defs, helper

from opledger.domain.errors import InvalidInput
from opledger.domain.targets import Reader
from opledger.frameworks.onnx.extra import DEFAULT_DOMAIN
from opledger.runtimes.requests import Runner
from opledger.sweep.onnx.building import Case, build
from opledger.sweep.onnx.calls import data, op
from opledger.sweep.onnx.cases import OLDEST_OPSET
from opledger.sweep.onnx.running import run_cases

_IR = "IR"
_ONLY_IMPORTED = (
    "ai.onnx.preview.training", "ai.onnx.training", "com.microsoft.experimental",
    "com.microsoft.nchwc", "com.ms.internal.nhwc", "org.pytorch.aten",
)  # fmt: skip
"""onnxruntime's optimiser imports these into every model, and some releases limit them."""


def require_working(runner: Runner) -> Case:
    """The simplest case. Raises InvalidInput if the runner fails on it."""
    plain = build(op("Relu", data(1, 2, 3, 3)), OLDEST_OPSET)
    ((_, run),) = run_cases(runner, {"plain": plain})
    if run.error:
        raise InvalidInput(
            f"the runtime cannot run a model of one Relu: {run.error}",
            "Check that it is installed for --python, or that --runner answers each request.",
        )
    return plain


def limits_of(runner: Runner) -> Reader:
    """A runtime that checks no number gets the newest that the installed onnx knows."""
    plain = require_working(runner)
    newest = defs.onnx_opset_version()
    tried = {
        _IR: range(plain.ir_version, onnx.IR_VERSION + 1),
        DEFAULT_DOMAIN: range(OLDEST_OPSET, newest + 1),
        "ai.onnx.ml": range(1, defs.onnx_ml_opset_version() + 1),
        "ai.onnx.preview": range(1, 2),
        "com.microsoft": range(1, 2),
        **dict.fromkeys(_ONLY_IMPORTED, range(1, newest + 1)),
    }
    probes = {f"{what}-{n}": _probe(plain, what, n) for what in tried for n in tried[what]}
    loaded = {key for key, run in run_cases(runner, probes) if not run.error}
    limits = {w: max((n for n in tried[w] if f"{w}-{n}" in loaded), default=0) for w in tried}
    format_version = limits.pop(_IR)
    opsets = {k: n for k, n in limits.items() if n and not (k in _ONLY_IMPORTED and n == newest)}
    return Reader(opsets=opsets, format_version=format_version)


def _probe(plain: Case, what: str, number: int) -> Case:
    model = ModelProto.FromString(plain.model)
    if what == _IR:
        model.ir_version = number
    elif what == DEFAULT_DOMAIN:
        model.opset_import[0].version = number
    else:
        model.opset_import.append(helper.make_opsetid(what, number))
    return replace(plain, model=model.SerializeToString())
