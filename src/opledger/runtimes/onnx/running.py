"""Runs a saved model on an installed onnxruntime."""

import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from onnx import GraphProto, TensorProto, helper

from opledger.analysis.comparing import Output, Run, compare_runs
from opledger.analysis.pipeline import Context
from opledger.domain.errors import InvalidInput
from opledger.domain.receipts import Comparison
from opledger.frameworks.onnx.formats.protos import dims_of
from opledger.frameworks.onnx.inference.constants import Array
from opledger.frameworks.onnx.program import OnnxProgram
from opledger.runtimes.launcher import launch
from opledger.runtimes.verification import Verification

TIME_LIMIT_SECONDS = 1800
_RUNNER = Path(__file__).with_name("runner.py")
_FREE_SIZES = ((2, 32), (1, 48), (1, 224), (1, 1))
"""Sizes for an unknown first axis and any other unknown axis. Tried until the original runs."""


def compare(context: Context, result: Path, request: Verification) -> Comparison:
    """Run the original and the migrated model at `result`, with the same inputs."""
    assert isinstance(context.program, OnnxProgram)
    original = context.program.model
    pythons = request.pythons or (sys.executable, sys.executable)
    with tempfile.TemporaryDirectory(prefix="opledger-") as folder:
        given = [_readable(request.inputs)] if request.inputs else None
        for inputs in given or _seeded(original.proto.graph, Path(folder, "inputs.npz")):
            before = run(pythons[0], original.path, inputs)
            if not before.error:
                break
        after = run(pythons[1], result, inputs)
    return compare_runs(before, after, request.inputs_name, request.tolerance)


def run(python: str, model: Path, inputs: Path) -> Run:
    """Feed the arrays in `inputs`, an .npy or .npz file."""
    with tempfile.TemporaryDirectory(prefix="opledger-") as folder:
        outputs = Path(folder, "outputs.npz")
        paths = (model.absolute(), inputs.absolute(), outputs)
        ended = launch(python, _RUNNER, *paths, time_limit=TIME_LIMIT_SECONDS, cwd=Path(folder))
        engine = ended.stdout.partition("\n")[0] or "onnxruntime"
        if ended.status != 0 or not outputs.exists():
            return Run(engine, error=ended.failure)
        with np.load(outputs) as arrays:
            return Run(engine, [Output(a.shape, a.ravel().tolist()) for a in arrays.values()])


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
