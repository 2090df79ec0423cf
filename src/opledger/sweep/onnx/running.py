"""Runs cases on a runner, and compares results."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from opledger.frameworks.onnx.inference.constants import Array
from opledger.frameworks.onnx.inference.origins import RANDOM_OPERATORS
from opledger.runtimes.onnx.protocol import ModelRun, read_answer, request
from opledger.runtimes.requests import Runner
from opledger.sweep.onnx.building import Case

_CASES_A_PROCESS = 2000
_SMALLEST_SCALE = 1e-3


def run_cases(
    runner: Runner, cases: Mapping[str, Case], **options: bool
) -> Iterator[tuple[str, ModelRun]]:
    """Each process gets a bounded share, since runtimes leak."""
    keys = list(cases)
    for start in range(0, len(keys), _CASES_A_PROCESS):
        with tempfile.TemporaryDirectory(prefix="opledger-") as folder:
            requests = {}
            for key in keys[start : start + _CASES_A_PROCESS]:
                case, path = cases[key], Path(folder, f"{key}.onnx")
                path.write_bytes(case.model)
                requests[key] = request(key, path, case.feeds, case.outputs, **options)
            for key, answer in runner.answers(requests):
                run = read_answer(answer)
                if run.error:
                    run = ModelRun(error=run.error.replace(str(Path(folder, key)), "model"))
                yield key, run


def deviation(
    case: Case, got: Sequence[Array], wanted: Sequence[Array], lowest_rank: int = 0
) -> float:
    """The greatest difference, as a share of the largest value. 1 for other shapes or integers.

    A runtime that has no tensors below `lowest_rank` may return them with more axes.
    """
    if len(got) != len(wanted):
        return 1
    worst = 0.0
    for ours, theirs in zip(got, wanted, strict=True):
        if theirs.ndim < lowest_rank and ours.size == theirs.size:
            ours = ours.reshape(theirs.shape)
        if ours.shape != theirs.shape:
            return 1
        if case.subject.op not in RANDOM_OPERATORS and theirs.size:
            worst = max(worst, _share(ours, theirs))
    return worst


def _share(got: Array, wanted: Array) -> float:
    if wanted.dtype.kind != "f" or got.dtype.kind not in "biuf":
        return float(got.tolist() != wanted.tolist())
    with np.errstate(all="ignore"):
        share = np.abs(got - wanted).max() / np.abs(wanted).max(initial=_SMALLEST_SCALE)
    return min(float(share), 1) if np.isfinite(share) else 1


def tolerance(case: Case) -> float:
    """Of `deviation`. It is tighter than a whole model needs, because errors add up."""
    types = (node.settings.required.get("the type") for node in case.nodes)
    return 4e-3 if any(each and "float16" in each.exact for each in types) else 2e-4
