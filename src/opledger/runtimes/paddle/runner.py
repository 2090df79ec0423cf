"""Runs one saved model on the Paddle of another interpreter: python runner.py JOB_FOLDER

It imports nothing of opledger's, and works on Python 3.7, which Paddle 1.8 needs.
"""

import importlib
import json
import os
import sys
from typing import Any, Dict, List  # noqa: UP035

SEED = 0
BATCH, SIDE = 1, 64
"""The sizes given to an unknown first dimension, and to any later unknown one."""


def feeds(numpy: Any, job: Any) -> Dict[str, Any]:  # noqa: UP006
    names = [name for name, _, _ in job["inputs"]]
    if job["given"]:
        given = numpy.load(job["given"], allow_pickle=False)
        arrays = dict(given) if hasattr(given, "files") else dict.fromkeys(names[:1], given)
        if sorted(arrays) != sorted(names):
            raise ValueError(f"the model takes {names}, and the inputs file has {list(arrays)}")
        return arrays
    random = numpy.random.RandomState(SEED)
    arrays = {}
    for name, dtype, shape in job["inputs"]:
        sizes = [n if n >= 0 else SIDE if axis else BATCH for axis, n in enumerate(shape or ())]
        draw = random.normal(size=sizes) if "float" in dtype else random.randint(2, size=sizes)
        arrays[name] = numpy.asarray(draw, dtype=dtype)
    return arrays


def other_feeds(numpy: Any, arrays: Any) -> Any:
    """Like `arrays`, with other values: noise on the floats, or else the integers rotated."""
    random = numpy.random.RandomState(SEED + 1)
    floats = {name: array for name, array in arrays.items() if array.dtype.kind == "f"}
    noisy = {n: (a * random.uniform(0.5, 1.5, a.shape)).astype(a.dtype) for n, a in floats.items()}
    return {**arrays, **(noisy or {name: numpy.roll(array, 1) for name, array in arrays.items()})}


def differ(first: Any, second: Any) -> bool:
    return any(a.shape != b.shape or a.tobytes() != b.tobytes() for a, b in zip(first, second))  # noqa: B905


def load(version: str, job: Any) -> Any:
    """A function from the inputs, by name, to the list of outputs."""
    fluid = version.startswith("1.")
    api = importlib.import_module("paddle.fluid.core" if fluid else "paddle.inference")
    config = (api.AnalysisConfig if fluid else api.Config)(*job["model"])
    config.disable_gpu()
    config.disable_glog_info()
    if hasattr(config, "disable_mkldnn") and not job["with_defaults"]:
        config.disable_mkldnn()
    if fluid:
        config.switch_use_feed_fetch_ops(False)
    predictor = (api.create_paddle_predictor if fluid else api.create_predictor)(config)
    noun = "tensor" if fluid else "handle"

    def predict(arrays: Any) -> List[Any]:  # noqa: UP006
        for name, array in arrays.items():
            getattr(predictor, "get_input_" + noun)(name).copy_from_cpu(array.copy(order="C"))
        (predictor.zero_copy_run if fluid else predictor.run)()
        handle = getattr(predictor, "get_output_" + noun)
        return [handle(name).copy_to_cpu() for name in predictor.get_output_names()]

    return predict


def main(folder: str) -> None:
    def report(**fields: Any) -> None:
        result.update(fields)
        with open(os.path.join(folder, "result.json"), "w", encoding="utf-8") as file:
            json.dump(result, file)

    result: Any = {}
    with open(os.path.join(folder, "job.json"), encoding="utf-8") as file:
        job = json.load(file)
    try:
        numpy, paddle = importlib.import_module("numpy"), importlib.import_module("paddle")
        report(version=paddle.__version__)
        outputs = []
        predict, arrays = load(paddle.__version__, job), feeds(numpy, job)
        results = predict(arrays)
        for index, array in enumerate(results):
            flat = array.ravel()
            flat = flat.view(flat.real.dtype) if flat.dtype.kind == "c" else flat
            code = "d" if flat.dtype.kind == "f" else "q"
            flat.astype(code).tofile(os.path.join(folder, str(index)))
            outputs.append([array.shape, code])
        report(outputs=outputs)
        # The outputs are reported already, so a failure from here on is not held against the model.
        others = other_feeds(numpy, arrays)
        if differ(arrays.values(), others.values()):
            report(varies=differ(results, predict(others)))
    except Exception as error:
        summary = str(error).split("Error Message Summary:")[-1].strip("-\n")
        report(error=" ".join(summary.split())[:300] or type(error).__name__)


if __name__ == "__main__":
    main(sys.argv[1])
