"""The runner for onnxruntime, OpenCV and OpenVINO, each on the CPU with its default options.

Usage: python engines.py ENGINE. It speaks the protocol of docs/guide/measuring.md, needs only
NumPy and the engine, and must keep working on Python 3.7.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
import warnings
import zlib
from collections.abc import Iterator
from typing import Any


class OnnxRuntime:
    def __init__(self, optimise: bool = True) -> None:
        self.module = importlib.import_module("onnxruntime")
        self.version = str(self.module.__version__)
        if hasattr(self.module, "disable_telemetry_events"):
            self.module.disable_telemetry_events()
        self.module.set_default_logger_severity(4)
        self.options = self.module.SessionOptions()
        self.options.intra_op_num_threads = 1
        if not optimise:
            levels = self.module.GraphOptimizationLevel
            self.options.graph_optimization_level = levels.ORT_DISABLE_ALL

    def run(self, model: str, feeds: dict[str, Any], names: list[str]) -> Any:
        if hasattr(self.module, "set_seed"):
            self.module.set_seed(0)
        session = self.module.InferenceSession(model, self.options, ["CPUExecutionProvider"])
        return session.run(names, feeds)

    def schemas(self) -> list[dict[str, Any]]:
        """Those of the runtime's own operators. Releases before 1.16 do not list them."""
        bindings = importlib.import_module("onnxruntime.capi.onnxruntime_pybind11_state")
        schemas: Any = getattr(bindings, "get_all_operator_schema", list)()
        return [_schema(schema) for schema in schemas if schema.domain == "com.microsoft"]


def _schema(schema: Any) -> dict[str, Any]:
    def formals(side: Any) -> list[Any]:
        return [[one.name, one.typeStr, one.option.name, sorted(one.types)] for one in side]

    attributes = sorted(schema.attributes.items())
    return {
        "op": schema.name,
        "inputs": formals(schema.inputs),
        "outputs": formals(schema.outputs),
        "attributes": [[name, one.type.name, one.required] for name, one in attributes],
    }


class OpenCv:
    def __init__(self) -> None:
        self.module = importlib.import_module("cv2")
        self.version = str(self.module.__version__)
        self.module.setNumThreads(1)

    def run(self, model: str, feeds: dict[str, Any], names: list[str]) -> Any:
        net = self.module.dnn.readNetFromONNX(model)
        for name, value in feeds.items():
            net.setInput(value, name)
        return net.forward(names)

    def without_channels(self, array: Any) -> Any:
        """Otherwise, older bindings take an array of three axes for an image."""
        return self.module.Mat(array, wrap_channels=False) if array.ndim == 3 else array


class OpenVino:
    def __init__(self) -> None:
        module = importlib.import_module("openvino")
        if not hasattr(module, "Core"):
            module = importlib.import_module("openvino.runtime")
        self.version = str(module.get_version()).partition("-")[0]
        self.core = module.Core()

    def run(self, model: str, feeds: dict[str, Any], names: list[str]) -> Any:
        # Its default is bfloat16 on the processors that have it, and float32 on the others.
        options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": "1"}
        compiled = self.core.compile_model(self.core.read_model(model), "CPU", options)
        results = compiled.create_infer_request().infer(feeds)
        return [results[compiled.output(name)] for name in names]


ENGINES: dict[str, Any] = {
    "onnxruntime": OnnxRuntime,
    "onnxruntime-unoptimised": lambda: OnnxRuntime(optimise=False),
    "opencv": OpenCv,
    "openvino": OpenVino,
}


def answer(engine: Any, request: dict[str, Any]) -> dict[str, Any]:
    import numpy as np

    if "model" not in request:
        return {"version": engine.version, "schemas": getattr(engine, "schemas", list)()}
    if "archives" in request:
        return _through_archives(engine, request)
    feeds = {
        name: np.array(tensor["values"], tensor["dtype"]).reshape(tensor["shape"])
        for name, tensor in request["inputs"].items()
    }
    if request.get("without_channels"):
        feeds = {name: engine.without_channels(array) for name, array in feeds.items()}
    outputs = []
    for result in engine.run(request["model"], feeds, request["outputs"]):
        if isinstance(result, list):  # a sequence, or the maps that a classifier ends with
            result = [[*item.values()] if isinstance(item, dict) else item for item in result]
        array = np.asarray(result)
        outputs.append({"shape": array.shape, "values": array.ravel().tolist()})
    return {"outputs": outputs}


def _through_archives(engine: Any, request: dict[str, Any]) -> dict[str, Any]:
    """For a real model, whose tensors are too large for JSON. Both files are .npz."""
    import numpy as np

    inputs, outputs = request["archives"]
    results = engine.run(request["model"], dict(np.load(inputs)), request["outputs"])
    parts = [list(_arrays(result)) for result in results]
    np.savez(outputs, *(array for arrays in parts for array in arrays))
    return {"counts": [len(arrays) for arrays in parts]}


def _arrays(value: Any) -> Iterator[Any]:
    """An output as arrays of plain numbers. Text is replaced by its checksum."""
    import numpy as np

    if isinstance(value, dict):
        yield from _arrays([np.array(list(value)), np.array(list(value.values()))])
    elif isinstance(value, list):
        for item in value:
            yield from _arrays(item)
    elif value is not None:
        array = np.asarray(value)
        if array.dtype.kind in "OSU":
            sums = [zlib.crc32(str(item).encode()) for item in array.flat]
            array = np.array(sums, np.int64).reshape(array.shape)
        yield array if array.dtype.kind in "iuf" else array.astype(np.int64)


def serve(engine: Any, answers: Any) -> None:
    for line in sys.stdin:
        request = json.loads(line)
        try:
            reply = json.dumps({"id": request["id"], **answer(engine, request)})
        except Exception as error:  # each engine has its own
            reply = json.dumps({"id": request["id"], "error": str(error) or type(error).__name__})
        print(reply, file=answers, flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with os.fdopen(os.dup(1), "w") as private:
        os.dup2(2, 1)  # what an engine prints must not land in the middle of an answer
        serve(ENGINES[sys.argv[1]](), private)
