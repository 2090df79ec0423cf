"""Runs a model and its migrated form on onnxruntime, with the same inputs."""

import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from onnx import GraphProto, TensorProto, helper

from opledger.analysis.comparing import Output, Run, compare_runs
from opledger.analysis.framework import Verification
from opledger.domain.errors import InvalidInput
from opledger.domain.receipts import Comparison
from opledger.frameworks.onnx.formats.protos import dims_of
from opledger.frameworks.onnx.formats.reader import OnnxModel
from opledger.frameworks.onnx.scope import Array

TIMEOUT_SECONDS = 1800
_FREE_SIZES = ((2, 32), (1, 48), (1, 224), (1, 1))
"""For the first axis and for any other, tried in turn until the original runs."""


def compare(original: OnnxModel, result: Path, request: Verification) -> Comparison:
    pythons = request.pythons or (sys.executable, sys.executable)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        given = [_readable(request.inputs)] if request.inputs else None
        for inputs in given or _seeded(original.proto.graph, folder / "inputs.npz"):
            before = _run(pythons[0], original.path, inputs, folder / "before.npz")
            if not before.error:
                break
        after = _run(pythons[1], result, inputs, folder / "after.npz")
    return compare_runs(before, after, request.inputs.name if request.inputs else "seeded")


def _readable(path: Path) -> Path:
    if path.suffix != ".npy" and not zipfile.is_zipfile(path):
        raise InvalidInput(
            f"{path} is neither an .npy nor an .npz file",
            "Save one array for each input, by its name, with numpy.savez.",
        )
    return path


def _seeded(graph: GraphProto, path: Path) -> Iterator[Path]:
    weights, tried = {tensor.name for tensor in graph.initializer}, []
    for first, other in _FREE_SIZES:
        random, feeds = np.random.default_rng(0), {}
        for value in graph.input:
            dims = dims_of(value.type)
            if value.name in weights:
                continue
            if dims is None:
                raise InvalidInput(
                    f"input {value.name} is not a tensor of known rank, so none can be made up",
                    "Give the inputs with --inputs FILE.npz.",
                )
            free = [first, *[other] * len(dims)]
            shape = [free[axis] if size is None else size for axis, size in enumerate(dims)]
            feeds[value.name] = _random(random, value.type.tensor_type.elem_type, shape)
        if (shapes := [array.shape for array in feeds.values()]) not in tried:
            tried.append(shapes)
            # Not numpy.savez, which cannot take an input named `file`.
            with zipfile.ZipFile(path, "w") as archive:
                for name, array in feeds.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.save(member, array)
            yield path


def _random(random: np.random.Generator, element: int, shape: list[int]) -> Array:
    """Integers are 0 and 1, which serve as indices, token ids and masks alike."""
    dtype = (
        np.dtype(str) if element == TensorProto.STRING else helper.tensor_dtype_to_np_dtype(element)
    )
    values = random.standard_normal(shape) if dtype.kind == "f" else random.integers(0, 2, shape)
    return np.asarray(values).astype(dtype)


def _run(python: str, model: Path, inputs: Path, outputs: Path) -> Run:
    # By runpy, so that this folder's modules do not shadow the interpreter's own.
    launch = "import runpy, sys; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    program = os.path.abspath(shutil.which(python) or python)
    runner = Path(__file__).with_name("runner.py")
    paths = (str(path.absolute()) for path in (runner, model, inputs, outputs))
    try:
        done = subprocess.run(
            [program, "-c", launch, *paths],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_SECONDS,
            cwd=outputs.parent,
        )
    except subprocess.TimeoutExpired:
        return Run("onnxruntime", error=f"it ran for more than {TIMEOUT_SECONDS} seconds")
    except OSError as error:
        raise InvalidInput(f"cannot run {python}: {error.strerror}") from None
    engine = done.stdout.partition("\n")[0] or "onnxruntime"
    if done.returncode:
        last = done.stderr.strip().rpartition("\n")[2][:400]
        return Run(engine, error=last or f"it crashed with status {done.returncode}")
    with np.load(outputs) as arrays:
        return Run(engine, [Output(each.shape, each.ravel().tolist()) for each in arrays.values()])
