"""Runs a model before and after its migration, each on an installed engine."""

import json
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import GraphProto, TensorProto, helper

from opledger.analysis.comparing import Output, Run, compare_runs
from opledger.analysis.pipeline import Context
from opledger.domain.errors import InvalidInput
from opledger.domain.receipts import Comparison
from opledger.frameworks.onnx.extra import REFERENCE_RUNTIME
from opledger.frameworks.onnx.formats.protos import dims_of
from opledger.frameworks.onnx.inference.constants import Array
from opledger.frameworks.onnx.program import OnnxProgram
from opledger.runtimes.launcher import ScriptExit
from opledger.runtimes.onnx.engines import ENGINES
from opledger.runtimes.onnx.first_difference import shared_values, with_outputs
from opledger.runtimes.onnx.protocol import engine_runner, read_answer
from opledger.runtimes.requests import Runner
from opledger.runtimes.verification import Verification

TIME_LIMIT_SECONDS = 1800
_FREE_SIZES = ((2, 32), (1, 48), (1, 224), (1, 1))
"""Sizes for an unknown first axis and any other unknown axis. Tried until the original runs."""

Feeds = Mapping[str, Array]


@dataclass(frozen=True)
class _Results:
    """One run, with the arrays of each value apart. A sequence has several."""

    engine: str
    values: Sequence[Sequence[Array]] = ()
    error: str | None = None

    def as_run(self, only: int | None = None) -> Run:
        values = self.values if only is None else [self.values[only]]
        outputs = [Output(a.shape, a.ravel().tolist()) for arrays in values for a in arrays]
        return Run(self.engine, outputs, self.error)


@dataclass(frozen=True)
class _Engine:
    name: str
    runner: Runner
    folder: Path

    def run(self, model: Path, feeds: Feeds, names: Sequence[str]) -> _Results:
        inputs, outputs = self.folder / "inputs.npz", self.folder / "outputs.npz"
        _save(feeds, inputs)
        job = {"model": str(model.absolute()), "archives": [str(inputs), str(outputs)]}
        requests = {"about": {}, "run": {**job, "outputs": list(names)}}
        lines = {id: json.dumps({"id": id, **fields}) for id, fields in requests.items()}
        about, answer = (answer for _, answer in self.runner.answers(lines))
        version = "" if isinstance(about, ScriptExit) else about.get("version", "")
        engine = f"{self.name} {version}".strip()
        if isinstance(answer, ScriptExit) or "error" in answer:
            return _Results(engine, error=read_answer(answer).error)
        with np.load(outputs) as archive:
            arrays = iter(archive.values())
            return _Results(engine, [[next(arrays) for _ in range(n)] for n in answer["counts"]])

    def run_like(self, old: _Results, model: Path, feeds: Feeds, names: Sequence[str]) -> _Results:
        """OpenCV's bindings return a scalar or a vector as a matrix."""
        new = self.run(model, feeds, names)
        if self.name != "opencv" or new.error or old.error:
            return new
        values = [
            [b.reshape(a.shape) if a.ndim < 2 and a.size == b.size else b for a, b in pairs]
            for pairs in map(zip, old.values, new.values)
        ]
        return replace(new, values=values)


def compare(context: Context, result: Path, request: Verification) -> Comparison:
    """Run the original on onnxruntime, and the model at `result` with the same inputs.

    In an interpreter that was named for it, the result runs on the target's own engine.
    """
    assert isinstance(context.program, OnnxProgram)
    original, registry = context.program.model, context.target.timeline.registry
    engines = REFERENCE_RUNTIME, registry if request.pythons and registry in ENGINES else None
    graph, outputs = original.proto.graph, list(context.program.outputs())
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="opledger-")))

        def start(name: str | None, python: str | None) -> _Engine:
            name = name or REFERENCE_RUNTIME
            runner = stack.enter_context(engine_runner(name, python, TIME_LIMIT_SECONDS))
            return _Engine(name, runner, folder)

        old, new = map(start, engines, request.pythons or (None, None))
        for feeds in [_given(request.inputs, graph)] if request.inputs else _seeded(graph):
            before = old.run(original.path, feeds, outputs)
            if not before.error:
                break
        after = new.run_like(before, result, feeds, outputs)
        comparison = compare_runs(
            before.as_run(), after.as_run(), request.inputs_name, request.tolerance
        )
        if comparison.same and not comparison.caveat and feeds:
            other = old.run(original.path, _other_values(feeds), outputs)
            if not other.error and other.as_run() == before.as_run():
                unmoved = replace(before.as_run(), varies=False)
                return compare_runs(unmoved, after.as_run(), request.inputs_name, request.tolerance)
        if comparison.same or before.error or after.error:
            return comparison
        node = _first_difference((old, new), (original.path, result), feeds, request)
        return comparison.model_copy(update={"first_difference": node})


def _first_difference(
    engines: tuple[_Engine, _Engine], models: tuple[Path, Path], feeds: Feeds, request: Verification
) -> str | None:
    """None if no node differs once each is an output, which keeps an optimiser from fusing."""
    old, new = engines
    nodes = shared_values(*(onnx.load(path, load_external_data=False) for path in models))
    names = list(nodes)
    before = old.run(with_outputs(models[0], names, old.folder / "before.onnx"), feeds, names)
    after = new.run_like(
        before, with_outputs(models[1], names, new.folder / "after.onnx"), feeds, names
    )
    for index, name in enumerate([] if before.error or after.error else names):
        runs = before.as_run(index), after.as_run(index)
        if runs[0].outputs and not compare_runs(*runs, name, request.tolerance).same:
            return nodes[name]
    return None


def _save(feeds: Feeds, path: Path) -> None:
    """Not numpy.savez, which cannot take an input named `file`."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in feeds.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)


def _inputs(graph: GraphProto) -> list[onnx.ValueInfoProto]:
    weights = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def _given(path: Path, graph: GraphProto) -> Feeds:
    try:
        found = np.load(path)
        if isinstance(found, np.ndarray):
            return {value.name: found for value in _inputs(graph)[:1]}
        with found:
            return {name: np.asarray(array) for name, array in found.items()}
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        raise InvalidInput(
            f"{path} is neither an .npy nor an .npz file",
            "Save one array for each input, by its name, with numpy.savez.",
        ) from None


def _seeded(graph: GraphProto) -> Iterator[Feeds]:
    tried = []
    for first, other in _FREE_SIZES:
        random, feeds = np.random.default_rng(0), {}
        for value in _inputs(graph):
            dims = dims_of(value.type)
            if dims is None:
                raise InvalidInput(
                    f"input {value.name} is not a tensor of known rank, so none can be made up",
                    "Give the inputs with --inputs FILE.npz.",
                )
            free = [first, *[other] * len(dims)]
            shape = [free[axis] if size is None else size for axis, size in enumerate(dims)]
            element = value.type.tensor_type.elem_type
            is_text = element == TensorProto.STRING
            dtype = np.dtype(str) if is_text else helper.tensor_dtype_to_np_dtype(element)
            feeds[value.name] = _random(random, dtype, shape)
        if (shapes := [array.shape for array in feeds.values()]) not in tried:
            tried.append(shapes)
            yield feeds


def _other_values(feeds: Feeds) -> Feeds:
    """Of the same shapes and types. Each whole number becomes 0 or 1, and none stays as it was."""
    random = np.random.default_rng(1)
    return {
        name: np.asarray(array == 0, array.dtype)
        if array.dtype.kind in "biu"
        else _random(random, array.dtype, array.shape)
        for name, array in feeds.items()
    }


def _random(random: np.random.Generator, dtype: np.dtype[Any], shape: Sequence[int]) -> Array:
    """Integers are 0 and 1, which serve as indices, token ids and masks alike."""
    values = random.standard_normal(shape) if dtype.kind == "f" else random.integers(0, 2, shape)
    return np.asarray(values).astype(dtype)
