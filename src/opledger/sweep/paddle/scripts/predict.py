"""The task that runs a saved model on the CPU Predictor, once for each set of inputs."""

from __future__ import annotations

import importlib
import re
from typing import Any

np: Any = importlib.import_module("numpy")
paddle: Any = importlib.import_module("paddle")
FLUID = paddle.__version__.startswith("1.")
api: Any = importlib.import_module("paddle.fluid.core" if FLUID else "paddle.inference")
_LARGEST_RESULT = 2**18


def predictor_of(job: Any) -> Any:
    files = ["model" + job["suffix"], "model.pdiparams" if job["weights"] else ""]
    for name, content in zip(files, (job["program"], job["weights"])):  # noqa: B905
        if name:
            with open(name, "wb") as file:
                file.write(content)
    config = (api.AnalysisConfig if FLUID else api.Config)(*files)
    config.disable_gpu()
    config.disable_glog_info()
    if FLUID:
        config.switch_use_feed_fetch_ops(False)
        return api.create_paddle_predictor(config)
    if not job["onednn"]:
        config.disable_mkldnn()
    return api.create_predictor(config)


def predict(predictor: Any, feed: Any) -> Any:
    noun = "tensor" if FLUID else "handle"
    for name in predictor.get_input_names():
        dtype, shape, data = feed[name]
        values = np.frombuffer(data, dtype).reshape(shape).copy()
        getattr(predictor, "get_input_" + noun)(name).copy_from_cpu(values)
    (predictor.zero_copy_run if FLUID else predictor.run)()
    fetch = getattr(predictor, "get_output_" + noun)
    results = [np.array(fetch(name).copy_to_cpu()) for name in predictor.get_output_names()]
    if any(result.size > _LARGEST_RESULT for result in results):
        raise ValueError("a result is too large to keep")
    return tuple((str(result.dtype), result.shape, result.tobytes()) for result in results)


def summary(error: Exception) -> str:
    """Paddle's message, without its stacks, hints and source locations."""
    text = " ".join(str(error).split("Error Message Summary:")[-1].strip("-\n").split())
    start = re.search(r"\([A-Z][A-Za-z]+\) |\w*Error: ", text)
    text = text[start.start() if start else 0 :]
    return re.split(r" \[Hint| \(at [/.]| at \(/", text)[0][:200] or type(error).__name__


def perform(job: Any) -> Any:
    """Yields, for each set of inputs, the outputs or an error."""
    try:
        predictor = predictor_of(job)
    except Exception as error:
        yield summary(error)
        return
    for index, feed in enumerate(job["feeds"]):
        try:
            yield predict(predictor, feed)
        except Exception as error:
            yield summary(error)
            if not index:
                return
