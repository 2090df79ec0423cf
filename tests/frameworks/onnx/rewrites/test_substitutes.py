"""Each substitute gives the numbers of the node that it stands in for."""

import pytest

from opledger.analysis.converter import Converter
from opledger.analysis.findings import Finding
from opledger.frameworks.onnx import work_arounds
from opledger.frameworks.onnx.rewrites import SUBSTITUTES
from opledger.frameworks.onnx.rewrites.substitutes import in_a_wider_type
from tests.frameworks.onnx.models import assert_same, converted, inputs_for, model_of

M, X = "(float[3,4] x, float[4] b) => (float[?,?] y)", "(float[a,3,4] x) => (float[?,?,?] y)"
CASES = [
    ("with_equal_ranks", M + "{y = Sub(b, x)}"),
    ("quotient_as_reciprocal", M + "<float one = {1}> {y = Div(one, x)}"),
    ("clip_as_extremes", M + "<float low = {-0.5}> {y = Clip(x, low)}"),
    ("erf_of_the_negative", X + "{y = Erf(x)}"),
    ("tanh_of_the_negative", X + "{y = Tanh(x)}"),
    ("half_as_quotient", X + "<float half = {0.5}> {y = Mul(half, x)}"),
    ("with_inputs_swapped", X + "<float[4] w = {1, 2, 3, 4}> {y = Add(w, x)}"),
    ("softplus_without_overflow", X + "<float k = {90}> {t = Mul(x, k) y = Softplus(t)}"),
    ("instance_norm_by_reductions", X + "<float[3] g = {1, 2, 3}, float[3] b = {3, 0, 1}>"
                                        "{y = InstanceNormalization<epsilon=0.1>(x, g, b)}"),
    ("convolution_of_an_image", X + "<float[2,3,2] w = {1,2,3,4,5,6,7,8,9,1,2,3},"
                                    "float[2] b = {1,2}>"
                                    "{y = Conv<pads=[2,1], strides=[2], dilations=[2]>(x, w, b)}"),
    ("convolution_of_an_image", X + "<float[1,3,2] w = {1,2,3,4,5,6}>"
                                    '{y = Conv<auto_pad="SAME_LOWER">(x, w)}'),
    ("padding_of_an_image", X + '<int64[6] p = {0,1,2,0,0,3}> {y = Pad<mode="reflect">(x, p)}'),
    ("expansion_by_ones", "(float[a,1] x) => (float[?,?,?] y) <int64[3] s = {2,1,4}>"
                          "{y = Expand(x, s)}"),
    ("mask_as_bounds", X + "<bool[4] m = {1,0,0,1}, float c = {0.25}> {y = Where(m, x, c)}"),
    ("mask_as_bounds", X + "<bool[4] m = {1,0,0,1}, float c = {-inf}> {y = Where(m, c, x)}"),
    ("norm_by_sum", X + "<int64[1] k = {-2}> {y = ReduceL2(x, k)}"),
    ("gemm_by_product", M + "{y = Gemm<transA=1, alpha=2.0, beta=0.5>(x, x, b)}"),
    ("count_indices_from_front", X + "<int64[2] i = {-1, 0}> {y = Gather(x, i)}"),
    ("mean_by_pooling", "(float[a,3,4] x) => (float[?,?] y) <int64[1] k = {2}>"
                        "{y = ReduceMean<keepdims=0>(x, k)}"),
    ("reshape_to_a_constant", "(float[a,3,4] x) => (float[?,?] y) {y = Flatten(x)}"),
    ("shape_in_full", "(float[a,3,b] x) => (int64[2] y) {y = Shape<start=1>(x)}"),
    ("truth_by_comparison", "(int64[9] x) => (bool[9] y) {y = Cast<to=9>(x)}"),
    ("nan_by_comparison", "(float[9] x) => (bool[9] y) {s = Sqrt(x) y = IsNaN(s)}"),
    ("product_of_int32", "(uint8[2,3] x, int8[3,4] w, uint8 p, int8[4] q) => (int32[2,4] y)"
                         "{y = MatMulInteger(x, w, p, q)}"),
    ("in_a_wider_type", "(int32[4] x) => (int32[2] y, int32[2] z)"
                        "{y, z = Split<num_outputs=2>(x)}"),
    ("in_a_wider_type", "(uint8[2,4] x) => (int64[1,4] y) {y = ArgMax(x)}"),
]  # fmt: skip


@pytest.fixture
def only(monkeypatch):
    """Makes the target refuse an operator, and leaves one substitute for it."""

    def restrict(op, name):
        def ask_target(self, route, view, settled):
            is_refused = view.node.op == op and not view.is_added
            return [Finding("fails", "missing-kernel", "it has no kernel")] if is_refused else []

        offered = (*SUBSTITUTES.get(op, ()), in_a_wider_type)
        chosen = [each for each in offered if each.__name__ == name]
        monkeypatch.setattr(Converter, "_ask_target", ask_target)
        monkeypatch.setattr(work_arounds, "candidates", lambda *_: chosen)

    return restrict


@pytest.mark.parametrize(("name", "text"), CASES)
def test_a_substitute_computes_the_same(convert, only, name, text):
    model = model_of(text, 18)
    only(model.graph.node[-1].op_type, name)
    result, _ = converted(convert, model, 18)
    assert model.graph.node[-1] not in result.graph.node
    assert_same(model, result, inputs_for(model), 1e-5)


@pytest.mark.parametrize(
    ("name", "opset", "text"),
    [
        ("clip_as_extremes", 10, X + "{y = Clip<min=0.0>(x)}"),
        ("in_a_wider_type", 18, "(uint8[4] x) => (uint8[4] y) {y = Add(x, x)}"),
        ("in_a_wider_type", 18, "(float16[2,2] x) => (float16[2,2] y) {y = EyeLike(x)}"),
    ],
)
def test_a_substitute_refuses_what_it_would_change(convert, only, name, opset, text):
    model = model_of(text, opset)
    only(model.graph.node[-1].op_type, name)
    assert [blocker.message for blocker in convert(model, opset)[2]] == ["it has no kernel"]
