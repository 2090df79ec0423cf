"""--verify and --verify-with for ONNX."""

import sys

import pytest

import opledger
from opledger.domain.errors import InvalidInput, VerificationFailed
from opledger.domain.rules import Rule
from tests.frameworks.onnx.models import np, saved

HERE = (sys.executable, sys.executable)
HALF = {"type": "float32", "value": 0.5}


@pytest.mark.parametrize(
    ("text", "caveat"),
    [
        ("(float[2] x) => (float[2] y) {y = Neg(x)}", None),
        ("(int64[2] x) => (int64[2] y) {y = Neg(x)}", None),
        ("(float[2] x) => (float[2] y) {y = Sub(x, x)}", "the outputs did not depend on the input"),
        ("(float[0] x) => (float[0] y) {y = Neg(x)}", "the outputs were empty"),
    ],
)
def test_equal_outputs_that_show_little_are_pointed_out(catalog, text, caveat):
    done = opledger.migrate(saved(text, 14), "onnx@12", "o.onnx", ledger=catalog, verify_with=HERE)
    assert done.receipt.verification.same
    assert done.receipt.verification.caveat == caveat


def test_the_first_node_that_differs_is_named(ledger):
    wrong = Rule(
        name="wrong", ops={"ai.onnx": "LeakyRelu"}, effect="differs", summary="a mistake",
        direction="always", up=[{"do": "set_attr", "name": "alpha", "value": HALF}],
        when=[{"attr": "alpha", "present": False}],
    )  # fmt: skip
    ledger.add_rule(wrong, registry="onnx")
    path = saved("(float[9] x) => (float[9] y) {a = Neg(x) [leak] b = LeakyRelu(a) y = Exp(b)}", 13)
    with pytest.raises(VerificationFailed, match="first at LeakyRelu leak, in its output b"):
        opledger.migrate(path, "onnx@12", "old.onnx", ledger=ledger, verify=True)


def test_the_result_runs_on_the_targets_own_engine(catalog, tmp_path, monkeypatch):
    (tmp_path / "cv2.py").write_text("raise ImportError('this interpreter has no OpenCV')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    path = saved("(float[2,3] x) => (float[2,3] y) {y = Relu(x)}", 13)
    with pytest.raises(VerificationFailed, match=r"the result failed: .*has no OpenCV"):
        opledger.migrate(path, "opencv@5.1", "old.onnx", ledger=catalog, verify_with=HERE)


def test_inputs_that_are_not_arrays_are_refused(catalog):
    np.save("inputs.npy", np.array([{}], object))
    path = saved("(float[1] x) => (float[1] y) {y = Neg(x)}", 13)
    with pytest.raises(InvalidInput, match="neither"):
        opledger.migrate(
            path, "onnx@12", "o.onnx", ledger=catalog, verify=True, inputs="inputs.npy"
        )
