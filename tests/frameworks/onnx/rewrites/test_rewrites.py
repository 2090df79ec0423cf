"""Each rewrite keeps the result on sizes that the model leaves open, or refuses."""

from functools import cache

import pytest

from opledger import MigrationRefused, migrate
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
from tests.frameworks.onnx.rewrites.rewrite_cases import (
    ANY_RANK,
    F2,
    F3,
    F4,
    IMAGE,
    KEEP,
    KEPT,
    KEPT_WITHOUT_A_KERNEL,
    NORM,
    SAME3,
    Y2,
    Y3,
    Y4,
)

# Steps that are data alone, and nodes that a rewrite must leave as they are.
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
    (13, 18,
     f"({F4} x) => ({Y4} y, {Y4} z) <int64[2] s = {{1, 3}}> {{y, z = Split<axis=1>(x, s)}}"),
    (13, 9, f"({F2} x, float[b] c) => ({Y2} y) {{y = Gemm<beta=2.0>(x, x, c)}}"),
]  # fmt: skip

REFUSED = [
    ("mode wrap", 19, 18, SAME3 + '<int64[6] p = {0,0,1,0,0,1}> {y = Pad<mode="wrap">(x, p)}'),
    ("run time", 18, 17, f"({F3} x, int64[1] a) => ({Y3} y) {{y = ReduceMean(x, a)}}"),
    ("run time", 13, 11, f"({F2} x, int64[1] a = {{0}}) => ({Y3} y) {{y = Unsqueeze(x, a)}}"),
    ("rank", 13, 12, SAME3 + KEEP + "{" + ANY_RANK + " y = Hardmax<axis=1>(z)}"),
    ("bfloat16", 22, 21, "(bfloat16[a] x) => (bfloat16[?] y) {y = Sin(x)}"),
    ("need Where", 9, 8, SAME3 + "{y = Shrink(x)}"),
    ("lacks it", 18, 17, "(int32[a] x) => (int32[?] y) {y = BitwiseNot(x)}"),
    ("sums integers", 12, 11, '(int32[a,b] x) => (int32[?] y) {y = Einsum<equation="ij->i">(x)}'),
    ("diagonal", 12, 11, f'({F2} x) => (float[?] y) {{y = Einsum<equation="ii->i">(x)}}'),
    ("run time", 17, 16,
     f"(float[1,a,1] x, int64 n, float[8] w) => ({Y4} y) {{y = STFT(x, n, w)}}"),
    ("run time", 11, 10, f"({F4} x, float[0] e, float[4] s) => ({Y4} y) {{y = Resize(x, e, s)}}"),
    ("starts in the padding", 22, 21,
     IMAGE + "{y = MaxPool<ceil_mode=1, kernel_shape=[1,1], strides=[2,2]>(x)}"),
    ("comes out negative", 19, 18,
     IMAGE + '{y = AveragePool<auto_pad="SAME_UPPER", kernel_shape=[1,1], strides=[3,3]>(x)}'),
    ("reference evaluator", 22, 15,
     IMAGE + "<float[1,4] r = {0, 0, 2, 3}, int64[1] i = {0}> {y = RoiAlign(x, r, i)}"),
    ("no CPU kernel", 16, 22,
     IMAGE + "<float[1,4] r = {0, 0, 2, 3}, int64[1] i = {0}> {y = RoiAlign(x, r, i)}"),
    ("32 bits", 13, 11,
     "(int32[a,2] x, float[2] s, int32[2] z) => (float[?,?] y) {y = DequantizeLinear(x, s, z)}"),
    ("does not fit", 11, 10,
     "(double[a] x) => (double[?] y) <int64[2] p = {1, 2}, double v = {0.1}> {y = Pad(x, p, v)}"),
    ("all enlarge", 10, 11, IMAGE + "<float[4] s = {1, 1, 0.6, 1.7}> {y = Resize(x, s)}"),
    ("training_mode", 13, 11, f'({F2} x, bool t) => ({Y2} y) {{y = Dropout(x, "", t)}}'),
    ("in use", 10, 12, f"({F2} x) => ({Y2} y, bool[?,?] m) {{y, m = Dropout(x)}}"),
    ("do not fit together", 13, 11, SAME3 + "{y = Softmax<axis=-7>(x)}"),
    ("not valid in its own opset", 13, 11, SAME3 + "{y = Relu<alpha=1.0>(x)}"),
]  # fmt: skip


# onnxruntime has no kernels for opset 6, so NumPy says what these compute.
BROADCASTING = {
    "Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide, "Pow": np.power,
    "Equal": np.equal, "Greater": np.greater, "Less": np.less,
    "And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor,
}  # fmt: skip


def broadcasting(op):
    """A model of opset 6 whose second operand lines up with the middle axis of the first."""
    given = "bool" if op in ("Equal", "And", "Or", "Xor") else "float"
    made = "bool" if op in ("Greater", "Less") else given
    ports = f"({given}[a,b,c] x, {given}[b] z) => ({made}[?,?,?] y)"
    return model_of(f"{ports} {{y = {op}<broadcast=1, axis=1>(x, z)}}", 6)


@pytest.fixture(scope="module")
def migrated(catalog, tmp_path_factory):
    """Gives the model at an opset, and the rewrites that took it there."""

    @cache
    def at(content, target):
        require_opset(target)
        path = tmp_path_factory.mktemp("onnx") / "model.onnx"
        path.write_bytes(content)
        done = migrate(path, f"onnx@{target}", path.with_name("result.onnx"), ledger=catalog)
        result = onnx.load(done.output)
        assert result.opset_import[0].version == target
        onnx.checker.check_model(result, full_check=True)
        return result, done.rewrites

    return lambda model, target: at(model.SerializeToString(), target)


CASES = KEPT + KEPT_WITHOUT_A_KERNEL


@pytest.mark.parametrize("case", CASES, ids=[case[0] for case in CASES])
def test_a_rewrite_keeps_the_result(migrated, case):
    name, source, target, text = case
    model = model_of(text, source)
    result, rewrites = migrated(model, target)
    assert f"rewrite with {name}" in [rewrite.action for rewrite in rewrites]
    if OLD_ENGINE and ("<noop_with_empty_axes=1" in text or "Resize<axes=[-1" in text):
        pytest.skip("this onnxruntime cannot run the original")
    for free in (4, 5):
        assert_same(model, result, inputs_for(model, free), 1e-5, case in KEPT_WITHOUT_A_KERNEL)


@pytest.mark.parametrize("past", [0, 3])
def test_a_mask_that_was_broadcast_still_covers_every_key(migrated, past):
    """No engine broadcasts the mask as opset 23 says, so the original gets it in full."""
    ports = f"({F4} q, float[h,k] m, float[n,4,{past},w] p) => ({Y4} y, {Y4} k, {Y4} v)"
    model = model_of(ports + "{y, k, v = Attention(q, q, q, m, p, p)}", 23)
    feeds = inputs_for(model)
    column = feeds["m"][:, :1]
    want = run(model, {**feeds, "m": np.repeat(column, past + 5, 1)})
    got = run(migrated(model, 24)[0], {**feeds, "m": column})
    np.testing.assert_allclose(got[0], want[0], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(("source", "target", "text"), KEPT_WITHOUT_A_GRAPH_REWRITE)
def test_plain_steps_keep_the_result(migrated, source, target, text):
    model = model_of(text, source)
    result, _ = migrated(model, target)
    for free in (4, 5):
        assert_same(model, result, inputs_for(model, free))


@pytest.mark.parametrize(
    ("words", "source", "target", "text"), REFUSED, ids=[r[0] for r in REFUSED]
)
def test_what_cannot_be_established_is_refused(migrated, words, source, target, text):
    with pytest.raises(MigrationRefused) as refusal:
        migrated(model_of(text, source), target)
    (blocker,) = refusal.value.blockers
    assert words in blocker


@pytest.mark.parametrize("shape", [(0, 3, 2), (2, 0, 3), (3, 0, 0), (6, -1, 1), (1, 2, 3)])
def test_allowzero_survives_shapes_that_are_only_known_at_run_time(migrated, shape):
    model = model_of(f"({F2} x, int64[3] s) => ({Y3} y) {{y = Reshape<allowzero=1>(x, s)}}", 14)
    data = np.arange(6 * all(shape), dtype=np.float32).reshape(2, 3 * all(shape))
    assert_same(model, migrated(model, 13)[0], {"x": data, "s": np.array(shape)})


@pytest.mark.parametrize("op", ["Log1p", "Expm1"])
def test_log1p_and_expm1_keep_their_precision(migrated, op):
    model = model_of(f"(float[a] x) => (float[?] y) {{y = {op}(x)}}", 29)
    edges = [0, 1e-30, -1e-9, 1e-7, 3e-4, 0.4999, 0.5, -0.5, -1, -200, 80, 1e30, np.inf, np.nan]
    with np.errstate(all="ignore"):
        assert_same(model, migrated(model, 11)[0], {"x": np.float32(edges)}, atol=0)


@pytest.mark.parametrize("op", ["Log1p", "Expm1"])
def test_log1p_and_expm1_of_half_precision_are_computed_in_float(migrated, op):
    model = model_of(f"(float16[a] x) => (float16[?] y) {{y = {op}(x)}}", 29)
    x = np.float16([0, 1e-4, -0.25, 0.5, 3])
    (got,) = run(migrated(model, 13)[0], {"x": x})
    np.testing.assert_array_equal(got, getattr(np, op.lower())(x.astype(float)).astype(x.dtype))


@pytest.mark.parametrize("type", ["int8", "uint8"])
@pytest.mark.parametrize("scale", [0.1, 1.0, 0.0])
def test_quantisation_keeps_its_ties_and_its_saturation(migrated, type, scale):
    text = f"(float[a] x, float s) => ({type}[?] y) <{type} z = {{3}}>"
    model = model_of(text + "{y = QuantizeLinear(x, s, z)}", 13)
    values = np.float32([*np.arange(-600, 600) / 2 * (scale or 1), np.inf, -np.inf, np.nan])
    feeds = {"x": values, "s": np.array(scale, np.float32)}
    assert_same(model, migrated(model, 28)[0], feeds, atol=0)


@pytest.mark.parametrize(("source", "target"), [(9, 13), (13, 9)])
def test_clip_treats_a_half_precision_infinity_as_before(migrated, source, target):
    model = model_of("(float16[a] x) => (float16[?] y) {y = Clip(x)}", source)
    feeds = {"x": np.float16([np.inf, -np.inf, 1])}
    assert_same(model, migrated(model, target)[0], feeds)


def test_layer_normalisation_survives_a_large_mean(migrated):
    model = model_of(f"(float[a,4] x) => ({Y2} y) {NORM} {{y = LayerNormalization(x, s)}}", 17)
    (got,) = run(migrated(model, 13)[0], {"x": np.float32([[0, 1, 2, 3]]) + 10_000})
    np.testing.assert_allclose(got[0], (np.arange(4) - 1.5) / 1.25**0.5 * [1, 2, 3, 4], rtol=1e-4)


@pytest.mark.parametrize("op", BROADCASTING)
def test_broadcasting_from_an_axis_becomes_numpy_broadcasting(migrated, op):
    model = broadcasting(op)
    feeds = inputs_for(model)
    (got,) = run(migrated(model, 13)[0], feeds)
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(got, BROADCASTING[op](feeds["x"], feeds["z"][:, None]), 1e-6)


def test_split_sizes_from_the_caller_become_slices(migrated):
    model = model_of(
        f"({F2} x, int64[2] s) => ({Y2} y, {Y2} z) {{y, z = Split<axis=-1>(x, s)}}", 13
    )
    feeds = {**inputs_for(model), "s": np.array([0, 5])}
    assert_same(model, migrated(model, 11)[0], feeds)


def graph_rewrites(catalog, registry="onnx"):
    """By rule and direction, the names of the graph rewrites among its steps."""
    named = {
        (rule.name, direction): {
            step.name for step in rule.steps(direction) if step.do == "rewrite"
        }
        for rule in catalog.rules(registry)
        for direction in ("up", "down")
    }
    return {use: names for use, names in named.items() if names}


def test_rules_and_registered_rewrites_name_each_other(catalog):
    from opledger.frameworks.onnx.rewrites import REWRITES

    named = [graph_rewrites(catalog, registry) for registry in ("onnx", "onnxruntime", "opencv")]
    assert set().union(*(names for each in named for names in each.values())) == set(REWRITES)


def test_every_rule_with_a_graph_rewrite_has_a_case_for_each_direction(migrated, catalog):
    cases = [(model_of(text, source), target) for _, source, target, text in CASES]
    cases += [(broadcasting(op), 13) for op in BROADCASTING]
    used = {
        (rewrite.rule, "up" if model.opset_import[0].version < target else "down")
        for model, target in cases
        for rewrite in migrated(model, target)[1]
    }
    # The function that defines Shrink needs Where, which arrived with it, so it is always refused.
    assert graph_rewrites(catalog).keys() - used == {("Shrink-9", "down")}
