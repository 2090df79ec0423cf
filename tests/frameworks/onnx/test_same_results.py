"""Models on which onnx's inference, a function body or a wider type would change the result."""

import pytest

from tests.frameworks.onnx.models import (
    OLD_ENGINE,
    assert_same,
    converted,
    inputs_for,
    model_of,
    np,
    onnx,
)

pytestmark = pytest.mark.skipif(OLD_ENGINE, reason="the kernels are those of onnxruntime 1.32")

VECTOR = "(float[a] x) => (float[?] y)"
HEADS, RESULT = "float[1,2,{},4]".format, "float[?,?,?,?]"
LOWEST = np.finfo(np.float32).min


def assert_kept(convert, text, source, target, **feeds):
    model = model_of(text, source)
    result, _ = converted(convert, model, target)
    assert_same(model, result, {**inputs_for(model), **feeds}, 1e-5)


@pytest.mark.parametrize("sizes", ["2,3,4", "2,3,n"])
def test_a_size_of_one_that_einsum_broadcasts_is_not_believed(convert, sizes):
    nodes = '{t = Einsum<equation="bij,bij->bij">(a, b) y = Softmax<axis=1>(t)}'
    assert_kept(convert, f"(float[2,3,1] a, float[{sizes}] b) => (float[?,?,?] y) {nodes}", 13, 12)


def test_a_negative_axis_before_opset_11_counts_as_the_runtime_counts_it(convert):
    nodes = "{t = Unsqueeze<axes=[-2]>(x) u = Add(t, z) y = Softmax<axis=1>(u)}"
    assert_kept(convert, f"(float[3,1] x, float[1,1,4] z) => (float[?,?,?] y) {nodes}", 10, 13)


@pytest.mark.parametrize("keep", [0, 1])
def test_log_sum_exp_does_not_overflow_where_it_loses_its_kernel(convert, keep):
    text = f"(float[a,b] x) => (float[{'?,' * keep}?] y)"
    x = np.float32([[1000, 1001], [-1000, -1001], [-np.inf, -np.inf], [np.inf, 0]])
    assert_kept(
        convert, text + f"{{y = ReduceLogSumExp<axes=[1], keepdims={keep}>(x)}}", 13, 28, x=x
    )


def test_an_open_size_is_not_taken_to_survive_a_slice():
    from opledger.frameworks.onnx.inference.scope import Scope

    graph = model_of(VECTOR + "<int64[1] n = {1}> {t = Slice(x, n, n)}", 10).graph
    scope = Scope(graph)
    scope.infer(graph.node[0], onnx.defs.get_schema("Slice", 10))
    assert scope.sizes("t") != scope.sizes("x")


def test_two_inputs_that_name_a_size_alike_may_differ_in_it(convert):
    nodes = "{s = Shape(z) y = Reshape<allowzero=1>(x, s)}"
    empty = {"x": np.zeros((2, 0), "f4"), "z": np.zeros((0, 3), "f4")}
    text = f"(float[a,b] x, float[a,b] z) => (float[?,?] y) {nodes}"
    assert_kept(convert, text, 14, 13, **empty)


@pytest.mark.parametrize("alpha", [-2.0, 0.5])
def test_celu_follows_its_kernel_for_any_alpha(convert, alpha):
    assert_kept(convert, VECTOR + f"{{y = Celu<alpha={alpha}>(x)}}", 12, 11)


@pytest.mark.parametrize("spread", [1, 1e-9, 0])
def test_mean_variance_normalisation_survives_a_large_mean(convert, spread):
    x = np.float32([[0, 1, 2, 3]]) * spread + 8192 * (spread != 1e-9)
    text = "(float[a,b] x) => (float[?,?] y) {y = MeanVarianceNormalization<axes=[1]>(x)}"
    assert_kept(convert, text, 9, 8, x=x.astype("f4"))


@pytest.mark.parametrize(("source", "target"), [(23, 17), (24, 25), (25, 24), (25, 17)])
@pytest.mark.parametrize("queries", [1, 2])
def test_one_causal_query_with_a_past_sees_the_keys_that_it_saw(convert, source, target, queries):
    ports = f"({HEADS('n')} q, {HEADS(3)} k, {HEADS(2)} p) => ({RESULT} y, {RESULT} a, {RESULT} b)"
    node = '{y, a, b = Attention<is_causal=1>(q, k, k, "", p, p)}'
    assert_kept(convert, ports + node, source, target, q=np.ones((1, 2, queries, 4), "f4"))


@pytest.mark.parametrize(("source", "target"), [(23, 17), (24, 25), (25, 24)])
def test_a_row_that_the_lowest_float_masks_stays_as_it_was(convert, source, target):
    text = f"({HEADS(2)} q, float[2,2] m) => ({RESULT} y) {{y = Attention(q, q, q, m)}}"
    assert_kept(convert, text, source, target, m=np.float32([[LOWEST, LOWEST], [0, LOWEST]]))


@pytest.mark.parametrize("mask", ["1,1,1,3", "3,2", "3"])
@pytest.mark.parametrize("target", [23, 24])
def test_a_mask_that_is_broadcast_or_padded_does_not_reach_the_kernel(convert, mask, target):
    text = f"({HEADS(3)} q, bool[{mask}] m) => ({RESULT} y) {{y = Attention(q, q, q, m)}}"
    assert_kept(convert, text, 25, target)


@pytest.mark.parametrize(("low", "high"), [(np.nan, 1), (-1, np.nan), (1, -1), (-np.inf, np.inf)])
def test_clip_ignores_a_bound_that_is_nan(convert, low, high):
    text = "(float[a] x, float l, float h) => (float[?] y) {y = Clip(x, l, h)}"
    bounds = {"l": np.array(low, "f4"), "h": np.array(high, "f4")}
    assert_kept(convert, text, 13, 10, x=np.float32([-2, 0, 2, np.nan, np.inf]), **bounds)


@pytest.mark.parametrize("type", ["int8", "uint8"])
@pytest.mark.parametrize("op", ["ReduceMax", "ReduceMin"])
def test_the_extreme_of_no_bytes_is_the_limit_of_their_type(convert, op, type):
    text = f"({type}[a,b] x) => ({type}[?,?] y) {{y = {op}<axes=[1]>(x)}}"
    assert_kept(convert, text, 12, 11, x=np.zeros((2, 0), type))


def test_a_function_whose_body_loses_a_kernel_is_refused(convert):
    (blocker,) = convert(model_of("(double[a] x) => (double[?] y) {y = Mish(x)}", 18), 23)[2]
    assert blocker.kind == "missing-kernel"
    assert_kept(convert, VECTOR + "{y = Mish(x)}", 18, 23)


def calling(body):
    function = f'<domain: "l", opset_import: ["": 11]> F (a) => (b) {{b = {body}}}'
    text = "(float[2,3,4] x) => (float[?,?,?] y) {y = l.F(x)}"
    return model_of(text + function, 13, ir=8, imports=', "l": 1')


@pytest.mark.parametrize("target", [11, 13, 17])
def test_a_function_that_means_two_things_in_two_opsets_is_refused(convert, target):
    (blocker,) = convert(calling("Softmax<axis=1>(a)"), target)[2]
    assert (blocker.severity, blocker.op) == ("unknown", "Softmax")


@pytest.mark.parametrize("body", ["Softmax<axis=-1>(a)", "Relu(a)"])
def test_a_function_of_another_opset_that_means_one_thing_is_converted(convert, body):
    model = calling(body)
    assert_same(model, converted(convert, model, 17)[0], inputs_for(model))
