"""Which of the checker's complaints count."""

from copy import copy

import pytest

import opledger
from tests.frameworks.onnx.models import (
    OLD_ENGINE,
    assert_same,
    inputs_for,
    model_of,
    np,
    onnx,
    saved,
)

POOL = "MaxPool<kernel_shape=[2,2], strides=[2,2], pads=[1,1,1,1], ceil_mode=1>"
OVERLOOKED = {
    "STFT": "(float[1,16] x, float[8] w) => (float[1,3,5,2] y) <int64 h = {4}> {y = STFT(x, h, w)}",
    "pool": f"(float[1,1,5,5] x) => (float[1,1,3,3] y) {{y = {POOL}(x)}}",
    "measured pool": f"(float[1,1,5,5] x) => (int64[4] y, float[?,?,?,?] z) <float[1,1,3,3] t> "
    f"{{t = {POOL}(x) y = Shape(t) z = Gelu(x)}}",
    "axes": "(float[2,3,4,4] x) => (float[2,3,4,4] y) {y = MeanVarianceNormalization(x)}",
}


@pytest.mark.skipif(OLD_ENGINE, reason="an older onnx has other complaints")
@pytest.mark.parametrize("text", OVERLOOKED.values(), ids=OVERLOOKED)
@pytest.mark.parametrize("target", [13, 19])
def test_a_complaint_that_onnxruntime_overlooks_is_a_warning(text, target):
    path = saved(text, 20)
    report = opledger.check(path, "onnx@20")
    # The pools also get a warning about the runtimes that compute them wrongly.
    kinds = [each.kind for each in report.findings if each.kind != "failed-setting"]
    assert (report.verdict, kinds) == ("ok", ["invalid-model"])
    result = opledger.migrate(path, f"onnx@{target}", "result.onnx").output
    assert_same(str(path), str(result), inputs_for(onnx.load(path)), 1e-5)


def test_any_other_complaint_is_still_cannot_tell():
    text = f"(float[1,1,5,5] x, float[7] z) => (float[1,1,3,3] y) {{t = {POOL}(x) y = Add(t, z)}}"
    assert opledger.check(saved(text, 20), "onnx@20").verdict == "unknown"


@pytest.mark.parametrize("external", [False, True])
def test_the_checker_may_read_a_large_constant(external):
    text = "(float[2000] x) => (float[?] y) <int64 z = {0}>"
    model = model_of(text + "{s = SplitToSequence(x, sizes) y = SequenceAt(s, z)}", 13)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(2000, "i8"), "sizes"))
    onnx.save(copy(model), "model.onnx", save_as_external_data=external, location="sizes.bin")
    assert opledger.check("model.onnx", "onnx@13").findings == ()
    opledger.migrate("model.onnx", "onnx@11", "old.onnx")
    assert_same(model, onnx.load("old.onnx"), inputs_for(model))
