"""A runner for tract, and a pattern for any other runtime: only `run` is particular to it.

opledger measure tract --as tract@0.23.9 --runner "python examples/tract_runner.py"
"""

import json
import sys

import numpy as np
import tract


def run(path, inputs):
    """The model's outputs, in its own order. `inputs` are by name, in the model's order too."""
    model = tract.onnx().load(path).into_model().into_runnable()
    return [output.to_numpy() for output in model.run(list(inputs.values()))]


for line in sys.stdin:
    request = json.loads(line)
    inputs = {
        name: np.array(tensor["values"], tensor["dtype"]).reshape(tensor["shape"])
        for name, tensor in request["inputs"].items()
    }
    try:
        arrays = run(request["model"], inputs)
        answer = {"outputs": [{"shape": a.shape, "values": a.ravel().tolist()} for a in arrays]}
    except Exception as error:
        answer = {"error": str(error)}
    print(json.dumps({"id": request["id"], **answer}), flush=True)
