"""The right result of each case, from two implementations, neither of which is always right.

They are onnx's reference evaluator, and the installed onnxruntime with its optimiser off.
"""

import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto
from onnx.reference import ReferenceEvaluator
from packaging.version import Version

from opledger.frameworks.onnx.inference.constants import Array
from opledger.runtimes.onnx.protocol import ModelRun, as_answer, engine_runner, read_answer
from opledger.sweep.onnx.building import Case
from opledger.sweep.onnx.running import deviation, run_cases, tolerance
from opledger.sweep.results import Results

_EVALUATOR_IS_WRONG = {
    **dict.fromkeys(("Hardmax", "LogSoftmax", "Softmax"), "it does not flatten before opset 13"),
    **dict.fromkeys(("GRU", "LSTM", "RNN"), "it ignores sequence_lens and input_forget"),
    **dict.fromkeys(("Optional", "OptionalGetElement"), "it returns a list"),
    "BatchNormalization": "it trains at opset 9",
    "Loop": "it concatenates what it should stack",
    "MaxPool": "it mistakes SAME_LOWER",
    "MeanVarianceNormalization": "it loses a small variance beside a large mean",
    "RoiAlign": "it shifts by half a pixel at opset 10 too",
}
"""Where the two disagree on these operators, onnxruntime is right."""
_QUANTISERS = ("DynamicQuantizeLinear", "QuantizeLinear")
_RIGHT_DIVISOR_FROM = Version("1.29")
"""Older releases, like the evaluator, miscount an AveragePool's window that overhangs."""


class Expected(NamedTuple):
    outputs: Sequence[Array]
    witnesses: int
    """How many of the two gave it. 0 if they disagree, and neither is known to be wrong."""


def expected_results(cases: Mapping[str, Case], folder: Path) -> dict[str, Expected]:
    """By digest. A case is left out if it has no finite result."""
    quantised = {key: case for key, case in cases.items() if _is_quantised_pattern(case)}
    others = {key: case for key, case in cases.items() if key not in quantised}
    runtime = {
        **_answers("onnxruntime-unoptimised", others, folder),
        **_answers("onnxruntime", quantised, folder),
    }
    evaluator = _answers("onnx", others, folder)
    found = {key: _settle(cases[key], runtime[key], evaluator.get(key, {})) for key in cases}
    return {key: expected for key, expected in found.items() if expected}


def _is_quantised_pattern(case: Case) -> bool:
    """These round and saturate by how they are fused, and a network amplifies one level.

    So they must agree with onnxruntime at its defaults, where such models are made and validated.
    """
    return case.is_pattern and any(node.op in _QUANTISERS for node in case.nodes)


def _answers(engine: str, cases: Mapping[str, Case], folder: Path) -> Mapping[str, Any]:
    def find(keys: list[str]) -> Iterator[tuple[str, Any]]:
        if engine == "onnx":
            yield from ((key, _evaluate(cases[key])) for key in keys)
            return
        with engine_runner(engine) as runner:
            for key, run in run_cases(runner, {key: cases[key] for key in keys}):
                yield key, as_answer(run)

    package = engine.partition("-")[0]
    results = Results(folder / f"expected-{engine}-{version(package)}.jsonl")
    return results.complete(cases, find, f"Asking {package} for the right results")


def _settle(case: Case, *answers: Any) -> Expected | None:
    runtime, evaluator = (read_answer(answer).outputs for answer in answers)
    is_trusted = not any(node.op in _EVALUATOR_IS_WRONG for node in case.nodes)
    if _overhangs(case):
        found = Expected(runtime or evaluator, int(bool(runtime) and _has_right_divisor()))
    elif runtime and evaluator and deviation(case, evaluator, runtime) <= tolerance(case):
        found = Expected(runtime, 2)
    elif runtime:
        found = Expected(runtime, 0 if evaluator and is_trusted else 1)
    elif evaluator:
        found = Expected(evaluator, 1)
    else:
        return None
    is_finite = all(np.isfinite(array).all() for array in found.outputs if array.dtype.kind == "f")
    return found if is_finite else None


def _overhangs(case: Case) -> bool:
    settings = case.subject.settings.with_details()
    return "count_include_pad" in settings and "the end of the last window" in settings


def _has_right_divisor() -> bool:
    return Version(version("onnxruntime")) >= _RIGHT_DIVISOR_FROM


def _evaluate(case: Case) -> dict[str, Any]:
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            model = ModelProto.FromString(case.model)
            feeds = {name: array.copy() for name, array in case.feeds.items()}
            results = ReferenceEvaluator(model).run(None, feeds)
            arrays = [np.asarray(result) for result in results]
            plain = [array.astype(str) if array.dtype == object else array for array in arrays]
            return dict(json.loads(json.dumps(as_answer(ModelRun(plain)))))
    except Exception as error:  # it raises whatever NumPy does
        return {"error": f"{type(error).__name__}: {error}"[:200]}
