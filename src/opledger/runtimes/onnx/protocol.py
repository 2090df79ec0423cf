"""Asks a runner to run ONNX models, and reads its answers."""

import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from opledger.frameworks.onnx.inference.constants import Array
from opledger.runtimes.launcher import ScriptExit, script_command
from opledger.runtimes.requests import Answer, Runner
from opledger.store.files import StrPath

_SCRIPT = Path(__file__).with_name("engines.py")
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_LOG_LEVEL": "SILENT",
    "ORT_DISABLE_TELEMETRY": "1",
}


class ModelRun(NamedTuple):
    outputs: Sequence[Array] = ()
    """In the order asked for. Their types are not the runtime's: numbers are widened."""
    error: str | None = None


@contextmanager
def engine_runner(
    engine: str, python: StrPath | None = None, time_limit: float = Runner.time_limit
) -> Iterator[Runner]:
    """Our runner for onnxruntime, opencv or openvino, as installed for `python`."""
    with script_command(python or sys.executable, _SCRIPT) as command:
        yield Runner([*command, engine], time_limit, os.environ | _ENVIRONMENT)


def request(
    id: str, model: Path, feeds: Mapping[str, Array], outputs: Sequence[str], **options: bool
) -> str:
    inputs = {name: {"dtype": a.dtype.name, **_encoded(a)} for name, a in feeds.items()}
    return json.dumps(
        {"id": id, "model": str(model), "inputs": inputs, "outputs": outputs, **options}
    )


def as_answer(run: ModelRun) -> Answer:
    return {"error": run.error} if run.error else {"outputs": list(map(_encoded, run.outputs))}


def _encoded(array: Array) -> dict[str, Any]:
    return {"shape": array.shape, "values": array.ravel().tolist()}


def read_answer(answer: Answer | ScriptExit) -> ModelRun:
    if isinstance(answer, ScriptExit):
        return ModelRun(error=answer.failure)
    if "error" in answer:
        return ModelRun(error=" ".join(str(answer["error"]).split()))
    try:
        return ModelRun([np.array(t["values"]).reshape(t["shape"]) for t in answer["outputs"]])
    except (KeyError, TypeError, ValueError):
        return ModelRun(error="the answer has no `outputs` with a `shape` and `values` that fit")


def run_model(
    runner: Runner, model: Path, feeds: Mapping[str, Array], outputs: Sequence[str]
) -> ModelRun:
    """Run one model, in a process of its own."""
    ((_, answer),) = runner.answers({"1": request("1", model.absolute(), feeds, outputs)})
    return read_answer(answer)
