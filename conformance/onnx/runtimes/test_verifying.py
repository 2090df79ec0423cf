"""--verify-with runs the result on the real runtime, in its own interpreter."""

import sys

import pytest

import opledger
from tests.frameworks.onnx.models import saved
from tools import envs

MODEL = """(float[1,3,5,5] x) => (float[1,3,3,3] y) {
    p = MaxPool<kernel_shape=[2,2], strides=[2,2], ceil_mode=1>(x)
    y = Relu(p)
}"""


@pytest.mark.parametrize("runtime", ["onnxruntime-1.2.0", "opencv-4.10.0", "openvino-2023.0.2"])
def test_the_result_runs_on_the_targets_engine(runtime, catalog):
    pythons = sys.executable, envs.python_of(runtime)
    target = runtime.replace("-", "@")
    done = opledger.migrate(saved(MODEL, 20), target, "o.onnx", ledger=catalog, verify_with=pythons)
    comparison = done.receipt.verification
    assert (comparison.same, comparison.after) == (True, runtime.replace("-", " "))
