"""Each rewrite keeps the result on sizes that the model leaves open, or refuses."""

import pytest

from tests.frameworks.onnx.models import (
    OLD_ENGINE,
    assert_same,
    inputs_for,
    model_of,
    np,
    onnx,
    require_opset,
    run,
)

F2, F3, F4 = "float[a,b]", "float[a,b,c]", "float[n,4,h,w]"
Y2, Y3, Y4 = "float[?,?]", "float[?,?,?]", "float[?,?,?,?]"
SAME3 = f"({F3} x) => ({Y3} y)"
IMAGE = f"({F4} x) => ({Y4} y)"
ANY_RANK = "s = Shape(x) t = Compress(s, keep) z = Reshape(x, t)"
KEEP = "<bool[3] keep = {1, 1, 1}>"
NORM = "<float[4] s = {1, 2, 3, 4}, float[4] b = {4, 3, 2, 1}>"
QUANTISED = "<float s = {0.1}> {y = QuantizeLinear<output_dtype=3>(x, s)}"

# The rewrite that must be used, from which opset to which, and the model.
KEPT = [
    ("softmax_over_flattened", 11, 13, SAME3 + "{y = Softmax(x)}"),
    ("softmax_over_flattened", 9, 21, SAME3 + "{y = LogSoftmax<axis=0>(x)}"),
    ("softmax_over_flattened", 11, 13, SAME3 + KEEP + "{" + ANY_RANK + " y = Hardmax(z)}"),
    ("softmax_over_one_axis", 13, 12, SAME3 + "{y = Softmax<axis=1>(x)}"),
    ("softmax_over_one_axis", 13, 9, SAME3 + "{y = Hardmax<axis=-3>(x)}"),
    ("softmax_over_one_axis", 13, 11,
     SAME3 + KEEP + "{" + ANY_RANK + " y = LogSoftmax<axis=1>(z)}"),
    ("count_axes_from_front", 13, 9, SAME3 + "{y = Softmax(x)}"),
    ("count_axes_from_front", 11, 10, f"({F2} x) => ({Y4} y) {{y = Unsqueeze<axes=[-1,1]>(x)}}"),
    ("count_slice_axes_from_front", 13, 9,
     SAME3 + "<int64[1] s = {1}, int64[1] e = {-1}> {y = Slice(x, s, e, e, s)}"),
    ("slice_without_steps", 10, 9,
     SAME3 + "<int32[1] s = {1}, int32[1] e = {3}> {y = Slice(x, s, e, s, s)}"),
    ("count_indices_from_front", 13, 9,
     SAME3 + "<int32[2] i = {-1, 0}> {y = Gather<axis=-2>(x, i)}"),
    ("reduce_without_noop", 18, 17, SAME3 + "{y = ReduceSumSquare<noop_with_empty_axes=1>(x)}"),
    ("reduce_without_noop", 18, 13,
     SAME3 + "<int64[1] a = {1}> {b = Neg(a) y = ReduceMax<noop_with_empty_axes=1>(x, b)}"),
    ("dft_axis", 17, 20, f"(float[a,b,c,1] x) => ({Y4} y) {{y = DFT(x)}}"),
    ("dft_axis", 20, 17, f"(float[a,b,c,1] x) => ({Y4} y) {{y = DFT(x)}}"),
    ("top_k_count", 9, 13, SAME3 + "{y, i = TopK<k=2>(x)}"),
    ("top_k_count", 13, 9, SAME3 + "<int64[1] k = {2}> {y, i = TopK<axis=1>(x, k)}"),
    ("shape_then_slice", 15, 11, f"({F3} x) => (int64[?] y) {{y = Shape<start=-9, end=-1>(x)}}"),
    ("reshape_without_allowzero", 14, 11, SAME3 + "{s = Shape(x) y = Reshape<allowzero=1>(x, s)}"),
    ("split_count", 13, 18, f"({F4} x) => ({Y4} y, {Y4} z) {{y, z = Split<axis=1>(x)}}"),
    ("split_sizes", 18, 13, f"({F2} x) => ({Y2} y, {Y2} z) {{y, z = Split<num_outputs=2>(x)}}"),
    ("split_sizes", 18, 11, f"({F2} x) => ({Y2} y, {Y2} z) {{y, z = Split<num_outputs=2>(x)}}"),
    ("pad_every_axis", 18, 11,
     SAME3 + '<int64[4] p = {1, 0, 2, 1}, int64[2] a = {-1, 0}> {y = Pad(x, p, "", a)}'),
    ("pad_value", 9, 13, "(double[a] x) => (double[?] y) {y = Pad<pads=[1,2], value=0.1>(x)}"),
    ("pad_value", 13, 9,
     "(float[a] x) => (float[?] y) <int64[2] p = {1, 2}, float v = {0.1}> {y = Pad(x, p, v)}"),
    ("triangle_by_mask", 14, 11, SAME3 + "<int64 k = {-1}> {y = Trilu<upper=0>(x, k)}"),
    ("extreme_by_comparison", 13, 11, "(int64[a] x, int64 z) => (int64[?] y) {y = Min(x, z)}"),
    ("clip_by_extremes", 13, 11, "(int32[a] x, int32 z) => (int32[?] y) {y = Clip(x, z)}"),
    ("clip_bounds", 11, 9, f"({F3} x, float z) => ({Y3} y) {{y = Clip(x, z)}}"),
    ("clip_bounds", 13, 9, SAME3 + "<float low = {1}, float high = {0}> {y = Clip(x, low, high)}"),
    ("relu_as_max", 14, 13, "(int32[a] x) => (int32[?] y) {y = Relu(x)}"),
    ("compute_as", 14, 13, "(uint8[a] x) => (uint8[?] y) {y = Mul(x, x)}"),
    ("pow_in_one_type", 15, 11, SAME3 + "<int64 e = {3}> {y = Pow(x, e)}"),
    ("gemm_with_addend", 13, 9, f"({F2} x) => ({Y2} y) {{y = Gemm<transB=1, beta=2.0>(x, x)}}"),
    ("gemm_of_matrices", 29, 13, f"({F3} x, {F2} w) => ({Y3} y) {{y = Gemm<alpha=2.0>(x, w)}}"),
    ("indices_as_int64", 29, 13,
     f"({F2} x) => ({Y2} y) <int32[2,1] i = {{1, -1}}> {{y = GatherND(x, i)}}"),
    ("constant_as_tensor", 13, 11, SAME3 + "{c = Constant<value_float=0.1>() y = Add(x, c)}"),
    ("constant_as_initializer", 9, 8,
     SAME3 + "{c = Constant<value=int64[3] {0, -1, 1}>() y = Reshape(x, c)}"),
    ("cast_like_as_cast", 21, 13, "(int32[a] x, double z) => (double[?] y) {y = CastLike(x, z)}"),
    ("output_type_as_zero_point", 21, 13, "(float[a] x) => (int8[?] y)" + QUANTISED),
    ("quantise_by_rounding", 21, 28, "(float[a] x) => (int8[?] y)" + QUANTISED),
    ("dropout_for_inference", 13, 9, f"({F2} x) => ({Y2} y, bool[?,?] m) {{y, m = Dropout(x)}}"),
    ("hamming_coefficients", 17, 29, "() => (float[?] y) <int32 n = {9}> {y = HammingWindow(n)}"),
    ("hamming_coefficients", 29, 17, "() => (float[?] y) <int32 n = {9}> {y = HammingWindow(n)}"),
    ("plain_optional", 18, 15, SAME3 + "{y = OptionalGetElement(x)}"),
    ("inline", 20, 11, SAME3 + '{y = Gelu<approximate="tanh">(x)}'),
    ("inline", 24, 28, SAME3 + "{y = Swish<alpha=0.5>(x)}"),
    ("layer_norm_by_reductions", 17, 11,
     f"(float[a,b,4] x) => ({Y3} y, {Y3} m, {Y3} r) {NORM}"
     "{y, m, r = LayerNormalization(x, s, b)}"),
    ("group_norm_by_reductions", 21, 18,
     IMAGE + NORM + "{y = GroupNormalization<num_groups=2>(x, s, b)}"),
    ("group_norm_by_channel", 18, 21,
     IMAGE + "<float[2] s = {2, 3}> {y = GroupNormalization<num_groups=2>(x, s, s)}"),
    ("attention_mask_in_full", 23, 24,
     f"({F4} q, float[h,k] m) => ({Y4} y) {{y = Attention(q, q, q, m)}}"),
    ("upsample_as_resize", 7, 13, IMAGE + "{y = Upsample<scales=[1.0, 1.0, 1.5, 2.0]>(x)}"),
    ("upsample_as_resize", 7, 10,
     IMAGE + '{y = Upsample<mode="linear", scales=[1.0, 1.0, 1.7, 2.0]>(x)}'),
    ("resize_as_upsample", 10, 7, IMAGE + "<float[4] s = {1, 1, 2.5, 3}> {y = Resize(x, s)}"),
    ("resize_with_named_modes", 10, 19,
     IMAGE + "<float[4] s = {1, 1, 0.6, 0.7}> {y = Resize(x, s)}"),
    ("resize_with_named_modes", 10, 11,
     IMAGE + '<float[4] s = {1, 1, 0.6, 1.7}> {y = Resize<mode="linear">(x, s)}'),
    ("resize_without_named_modes", 13, 10,
     IMAGE + '<float[4] s = {1, 1, 1.3, 2}> {y = Resize<nearest_mode="floor", '
     'coordinate_transformation_mode="asymmetric">(x, "", s)}'),
    ("resize_with_empty_inputs", 13, 11,
     IMAGE + '{s = Shape(x) t = Add(s, s) y = Resize(x, "", "", t)}'),
    ("resize_without_empty_inputs", 11, 13,
     IMAGE + "<float[0] e = {}> {s = Shape(x) t = Add(s, s) y = Resize(x, e, e, t)}"),
    ("resize_every_axis", 18, 13,
     IMAGE + '<int64[2] s = {7, 3}> {y = Resize<axes=[3, 2], mode="linear">(x, "", "", s)}'),
    ("pool_in_floor_mode", 22, 11,
     f"(float[n,1,2] x) => ({Y3} y)"
     "{y = MaxPool<ceil_mode=1, kernel_shape=[1], strides=[2]>(x)}"),
]  # fmt: skip

# Steps that are data alone.
KEPT_WITHOUT_A_GRAPH_REWRITE = [
    (16, 20, f'({F4} x, float[n,3,3,2] g) => ({Y4} y) {{y = GridSample<mode="bicubic">(x, g)}}'),
    (20, 16, f"({F4} x, float[n,3,3,2] g) => ({Y4} y) {{y = GridSample(x, g)}}"),
    (9, 13, SAME3 + "{y = Clip<min=-0.5>(x)}"),
    (9, 13, SAME3 + "<int64[1,1,1] i = {1}, float[1,1,1] u = {9}> {y = Scatter(x, i, u)}"),
    (9, 18, SAME3 + "{z = Slice<starts=[1], ends=[9], axes=[2]>(x) y, unused = Dropout(z)}"),
    (10, 16, IMAGE + "<float[1,4] r = {0, 0, 2, 3}, int64[1] i = {0}> {y = RoiAlign(x, r, i)}"),
    (16, 11, IMAGE + "<float[1,4] r = {0, 0, 2, 3}, int64[1] i = {0}> "
     '{y = RoiAlign<coordinate_transformation_mode="output_half_pixel">(x, r, i)}'),
    (11, 22, IMAGE + "{y = AveragePool<ceil_mode=1, kernel_shape=[3,3], strides=[2,2]>(x)}"),
]  # fmt: skip

REFUSED = [
    ("mode wrap", 19, 18, SAME3 + '<int64[6] p = {0,0,1,0,0,1}> {y = Pad<mode="wrap">(x, p)}'),
    ("run time", 18, 17, f"({F3} x, int64[1] a) => ({Y3} y) {{y = ReduceMean(x, a)}}"),
    ("run time", 13, 11, f"({F2} x, int64[1] a = {{0}}) => ({Y3} y) {{y = Unsqueeze(x, a)}}"),
    ("rank", 13, 12, SAME3 + KEEP + "{" + ANY_RANK + " y = Hardmax<axis=1>(z)}"),
    ("bfloat16", 22, 21, "(bfloat16[a] x) => (bfloat16[?] y) {y = Sin(x)}"),
    ("lacks it", 12, 11, f'({F2} x) => ({Y2} y) {{y = Einsum<equation="ij->ji">(x)}}'),
    ("starts in the padding", 22, 21,
     IMAGE + "{y = MaxPool<ceil_mode=1, kernel_shape=[1,1], strides=[2,2]>(x)}"),
    ("comes out negative", 19, 18,
     IMAGE + '{y = AveragePool<auto_pad="SAME_UPPER", kernel_shape=[1,1], strides=[3,3]>(x)}'),
    ("half a pixel", 16, 15,
     IMAGE + "<float[1,4] r = {0, 0, 2, 3}, int64[1] i = {0}> {y = RoiAlign(x, r, i)}"),
    ("no CPU kernel", 16, 22,
     IMAGE + "<float[1,4] r = {0, 0, 2, 3}, int64[1] i = {0}> {y = RoiAlign(x, r, i)}"),
    ("not scalars", 13, 28,
     "(float[a,2] x, float[2] s) => (uint8[?,?] y) {y = QuantizeLinear(x, s)}"),
    ("one scale", 13, 11,
     "(int8[a,2] x, float[2] s) => (float[?,?] y) {y = DequantizeLinear(x, s)}"),
    ("does not fit", 11, 10,
     "(double[a] x) => (double[?] y) <int64[2] p = {1, 2}, double v = {0.1}> {y = Pad(x, p, v)}"),
    ("all enlarge", 10, 11, IMAGE + "<float[4] s = {1, 1, 0.6, 1.7}> {y = Resize(x, s)}"),
    ("training_mode", 13, 11, f'({F2} x, bool t) => ({Y2} y) {{y = Dropout(x, "", t)}}'),
    ("in use", 10, 12, f"({F2} x) => ({Y2} y, bool[?,?] m) {{y, m = Dropout(x)}}"),
    ("do not fit together", 13, 11, SAME3 + "{y = Softmax<axis=-7>(x)}"),
    ("not valid in its own opset", 13, 11, SAME3 + "{y = Relu<alpha=1.0>(x)}"),
]  # fmt: skip


def converted(convert, model, target):
    require_opset(target)
    result, rewrites, blockers = convert(model, target)
    assert not blockers
    assert result.opset_import[0].version == target
    onnx.checker.check_model(result, full_check=True)
    return result, [rewrite.action for rewrite in rewrites]


@pytest.mark.parametrize(("name", "source", "target", "text"), KEPT, ids=[row[0] for row in KEPT])
def test_a_rewrite_keeps_the_result(convert, name, source, target, text):
    model = model_of(text, source)
    result, actions = converted(convert, model, target)
    assert f"rewrite with {name}" in actions
    if OLD_ENGINE and "ReduceSumSquare<noop" in text:
        pytest.skip("this onnxruntime cannot run the original")
    for free in (4, 5):
        assert_same(model, result, inputs_for(model, free), atol=1e-5)


@pytest.mark.parametrize(("source", "target", "text"), KEPT_WITHOUT_A_GRAPH_REWRITE)
def test_plain_steps_keep_the_result(convert, source, target, text):
    model = model_of(text, source)
    result, _ = converted(convert, model, target)
    for free in (4, 5):
        assert_same(model, result, inputs_for(model, free))


@pytest.mark.parametrize(
    ("words", "source", "target", "text"), REFUSED, ids=[r[0] for r in REFUSED]
)
def test_what_cannot_be_established_is_refused(convert, words, source, target, text):
    require_opset(target)
    (blocker,) = convert(model_of(text, source), target)[2]
    assert words in f"{blocker.message} {blocker.why}"


@pytest.mark.parametrize("shape", [(0, 3, 2), (2, 0, 3), (3, 0, 0), (6, -1, 1), (1, 2, 3)])
def test_allowzero_survives_shapes_that_are_only_known_at_run_time(convert, shape):
    model = model_of(f"({F2} x, int64[3] s) => ({Y3} y) {{y = Reshape<allowzero=1>(x, s)}}", 14)
    data = np.arange(6 * all(shape), dtype=np.float32).reshape(2, 3 * all(shape))
    assert_same(model, converted(convert, model, 13)[0], {"x": data, "s": np.array(shape)})


@pytest.mark.parametrize("op", ["Log1p", "Expm1"])
def test_log1p_and_expm1_keep_their_precision(convert, op):
    model = model_of(f"(float[a] x) => (float[?] y) {{y = {op}(x)}}", 29)
    edges = [0, 1e-30, -1e-9, 1e-7, 3e-4, 0.4999, 0.5, -0.5, -1, -200, 80, 1e30, np.inf, np.nan]
    with np.errstate(all="ignore"):
        assert_same(model, converted(convert, model, 11)[0], {"x": np.float32(edges)}, atol=0)


@pytest.mark.parametrize("type", ["int8", "uint8"])
@pytest.mark.parametrize("scale", [0.1, 1.0, 0.0])
def test_quantisation_keeps_its_ties_and_its_saturation(convert, type, scale):
    text = f"(float[a] x, float s) => ({type}[?] y) <{type} z = {{3}}>"
    model = model_of(text + "{y = QuantizeLinear(x, s, z)}", 13)
    values = np.float32([*np.arange(-600, 600) / 2 * (scale or 1), np.inf, -np.inf, np.nan])
    feeds = {"x": values, "s": np.array(scale, np.float32)}
    assert_same(model, converted(convert, model, 28)[0], feeds, atol=0)


@pytest.mark.parametrize(("source", "target"), [(9, 13), (13, 9)])
def test_clip_treats_a_half_precision_infinity_as_before(convert, source, target):
    model = model_of("(float16[a] x) => (float16[?] y) {y = Clip(x)}", source)
    feeds = {"x": np.float16([np.inf, -np.inf, 1])}
    assert_same(model, converted(convert, model, target)[0], feeds)


def test_layer_normalisation_survives_a_large_mean(convert):
    model = model_of(f"(float[a,4] x) => ({Y2} y) {NORM} {{y = LayerNormalization(x, s)}}", 17)
    (got,) = run(converted(convert, model, 13)[0], {"x": np.float32([[0, 1, 2, 3]]) + 10_000})
    np.testing.assert_allclose(got[0], (np.arange(4) - 1.5) / 1.25**0.5 * [1, 2, 3, 4], rtol=1e-4)


def test_broadcasting_from_an_axis_becomes_numpy_broadcasting(convert):
    model = model_of(f"({F3} x, float[b] z) => ({Y3} y) {{y = Sub<broadcast=1, axis=1>(x, z)}}", 6)
    feeds = inputs_for(model)
    (got,) = run(converted(convert, model, 13)[0], feeds)
    np.testing.assert_array_equal(got, feeds["x"] - feeds["z"][:, None])


def test_split_sizes_from_the_caller_become_slices(convert):
    model = model_of(
        f"({F2} x, int64[2] s) => ({Y2} y, {Y2} z) {{y, z = Split<axis=-1>(x, s)}}", 13
    )
    feeds = {**inputs_for(model), "s": np.array([0, 5])}
    assert_same(model, converted(convert, model, 11)[0], feeds)


def test_every_graph_rewrite_is_run_here():
    from opledger.frameworks.onnx.rewrites import REWRITES

    by_name_above = {"log1p_by_log", "expm1_by_exp", "align_for_broadcasting", "split_as_slices"}
    assert set(REWRITES) == {row[0] for row in KEPT} | by_name_above
