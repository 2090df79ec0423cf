"""check, migrate and inspect for a runtime: the least change that makes a model run there."""

import subprocess
import sys
from pathlib import Path

import pytest

import opledger
from opledger.domain.errors import MigrationRefused
from tests.frameworks.onnx.models import assert_same, inputs_for, model_of, np, onnx, saved

RELU = "(float[2,3] x) => (float[2,3] y) {y = Relu(x)}"
IMAGE = "(float[1,2,h,w] x) => (float[?,?,?,?] y)"
CEIL = (
    "(float[1,2,5,5] x) => (float[?,?,?,?] y) "
    "{y = AveragePool<kernel_shape=[2,2], strides=[2,2], ceil_mode=1, count_include_pad=1>(x)}"
)


@pytest.fixture
def migrated(catalog):
    """Also holds `check` to its promise, before and after."""

    def migrate(path, target):
        assert opledger.check(path, target, ledger=catalog).command
        done = opledger.migrate(path, target, "out/new.onnx", ledger=catalog, force=True)
        assert opledger.check(done.output, target, ledger=catalog).verdict == "ok"
        return onnx.load(done.output), [rewrite.action for rewrite in done.rewrites]

    Path("out").mkdir()
    return migrate


def operators(model):
    return [node.op_type for node in model.graph.node if node.op_type != "Constant"]


def test_only_the_ir_version_changes_if_that_is_enough(migrated):
    _, actions = migrated(saved(RELU, 13, ir=10), "onnxruntime@1.12")
    assert actions == ["declare IR version 8, not 10"]


def test_an_unused_import_that_the_runtime_limits_is_dropped(migrated):
    path = saved(RELU, 13, imports=', "com.ms.internal.nhwc": 19')
    result, _ = migrated(path, "onnxruntime@1.12")
    assert [(each.domain, each.version) for each in result.opset_import] == [("", 13)]


def test_the_nearest_opset_with_kernels_is_chosen(migrated):
    text = "(float[a,3] x) => (int64[2] y) {y = Shape(x)}"
    result, actions = migrated(saved(text, 19), "onnxruntime@1.15")
    assert (operators(result), actions) == (["Shape"], ["declare opset 18, not 19"])


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("AveragePool", "kernel_shape=[2,2], strides=[2,2], count_include_pad=1"),
        ("AveragePool", "kernel_shape=[3,2], strides=[2,3], pads=[1,1,1,1], count_include_pad=1"),
        ("MaxPool", "kernel_shape=[2,2], strides=[2,3], pads=[1,0,1,1]"),
    ],
)
@pytest.mark.skipif(sys.version_info < (3, 11), reason="this onnxruntime has the fault itself")
def test_a_pool_in_ceil_mode_is_rewritten_for_every_size(migrated, op, attributes):
    path = saved(IMAGE + f"{{y = {op}<{attributes}, ceil_mode=1>(x)}}", 17)
    result, _ = migrated(path, "onnxruntime@1.12")
    assert not any(a.name == "ceil_mode" and a.i for n in result.graph.node for a in n.attribute)
    for size in range(3, 10):
        assert_same(onnx.load(path), result, inputs_for(result, size))


@pytest.mark.parametrize(
    ("target", "text", "added"),
    [
        ("onnxruntime@1.12", "(int32[4,4] x) => (int32[4,4] y) {y = Trilu(x)}", {"Cast", "Where"}),
        (
            "onnxruntime@1.2",
            "(float[2,4] x, float[4] b) => (float[2,4] y) {s = Add(x, b) y = Gelu(s)}",
            {"Erf"},
        ),
        (
            "opencv@4.7",
            "(float[1,3,4,4] x) => (float[1,3,1,1] y) <int64[2] a = {-1, -2}> "
            "{y = ReduceMean(x, a)}",
            {"GlobalAveragePool"},
        ),
    ],
)
def test_a_missing_kernel_or_a_fault_is_worked_around(migrated, target, text, added):
    path = saved(text, 20 if target != "onnxruntime@1.12" else 17)
    result, _ = migrated(path, target)
    assert added & set(operators(result))
    assert_same(onnx.load(path), result, inputs_for(result))


def normalised(x, y):
    return f"""
        {y}m = ReduceMean<axes=[-1]>({x}) {y}c = Sub({x}, {y}m) {y}p = Pow({y}c, two)
        {y}v = ReduceMean<axes=[-1]>({y}p) {y}e = Add({y}v, two) {y}s = Sqrt({y}e)
        {y}d = Div({y}c, {y}s) {y}g = Mul({y}d, w) {y} = Add({y}g, w)"""


ROWS = (
    "(float[2,4,3] x, float[2,4,3] z) => (float[?,?,?] y) <float two = {2}, float[3] w = {1,2,3}>"
)
PLANE = """(float[1,3,4,3] x) => (float[?,?,?,?] y)
    <float[3] w = {1,2,3}, float half = {0.5}, float one = {1}, float root = {1.4142135}>"""
AMONG_NEIGHBOURS = {
    "statistics that are never allocated": (
        "onnxruntime@1.2", 11,
        f"{ROWS} {{s = Add(x, z) {normalised('s', 'n')} {normalised('n', 'y')}}}",
    ),
    "a weight that another operator reads": (
        "opencv@4.10", 13,
        PLANE + "{t = InstanceNormalization<epsilon=0.1>(x, w, w) "
        "y = BatchNormalization(t, w, w, w, w)}",
    ),
    "a weight through an Identity": ("opencv@4.7", 13, PLANE + "{c = Identity(w) y = Add(x, c)}"),
    "a GELU that halves its gate": (
        "opencv@5.1", 13,
        PLANE + "{d = Div(x, root) e = Erf(d) g = Add(e, one) h = Mul(half, g) y = Mul(x, h)}",
    ),
    **{
        f"{name} as the gate of another tensor": (
            "opencv@4.10", 13, f"{PLANE} {{t = Neg(x) {gate} p = Mul(x, g) y = Mul(p, half)}}",
        )
        for name, gate in {
            "a hard sigmoid": "g = HardSigmoid<alpha=0.16666667, beta=0.5>(t)",
            "an error function": "d = Div(t, root) e = Erf(d) g = Add(e, one)",
        }.items()
    },
    "the first sizes of a shape": (
        "openvino@2023.0", 18, "(float[a,3,b] x) => (int64[2] y) {y = Shape<end=2>(x)}",
    ),
}  # fmt: skip


@pytest.mark.parametrize(
    ("target", "opset", "text"), AMONG_NEIGHBOURS.values(), ids=AMONG_NEIGHBOURS
)
def test_a_fault_that_needs_its_neighbours_is_repaired(migrated, catalog, target, opset, text):
    path = saved(text, opset)
    assert opledger.check(path, target, ledger=catalog).verdict != "ok"
    model = onnx.load(path)
    assert_same(model, migrated(path, target)[0], inputs_for(model), 1e-5)


@pytest.mark.parametrize(
    "gate",
    [
        "g = HardSigmoid<alpha=0.16666667, beta=0.5>(x)",
        "t = Neg(x) g = HardSigmoid<alpha=0.16666667>(t)",
    ],
)
def test_a_gate_that_opencv_reads_rightly_is_ok(catalog, gate):
    path = saved(f"{PLANE} {{{gate} y = Mul(x, g)}}", 13)
    assert opledger.check(path, "opencv@4.10", ledger=catalog).verdict == "ok"


def test_vectors_of_two_origins_are_doubted_on_opencv_4(catalog):
    path = saved(
        "(float[4] x, float[4,2] z) => (float[4] y) {s = ReduceSum<axes=[1], keepdims=0>(z) "
        "y = Add(x, s)}",
        11,
    )
    for target, rules in (("opencv@4.10", {"row-meets-column"}), ("opencv@5.1", set())):
        findings = opledger.check(path, target, ledger=catalog).findings
        assert {each.rule for each in findings if each.blocks} == rules


def test_indices_that_opencv_4_folds_are_doubted(catalog):
    text = (
        "(float[1,2,4,4] x) => (float[?,?,?,?] y) <int64[2] a = {0,1}, int64[2] b = {1,2}> "
        "{i = Add(a, b) y = Gather<axis=2>(x, i)}"
    )
    findings = opledger.check(saved(text, 13), "opencv@4.10", ledger=catalog).findings
    assert "indices-by-folded-arithmetic" in {each.rule for each in findings}


def test_an_opset_that_no_pattern_was_run_at_is_no_way_round_a_fusion(catalog):
    text = (
        f"{IMAGE} {{p = Pad<pads=[0,0,1,1,0,0,1,1]>(x) "
        "y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(p)}"
    )
    assert opledger.check(saved(text, 10), "onnxruntime@1.19", ledger=catalog).verdict == "unknown"


def test_a_fault_that_a_rewrite_brings_about_is_repaired_in_a_second_round(migrated):
    text = ROWS + "{s = Add(x, z) n = LayerNormalization(s, w, w) y = LayerNormalization(n, w, w)}"
    result, actions = migrated(saved(text, 17), "onnxruntime@1.2")
    assert "rewrite with mean_by_sum" in actions
    assert_same(model_of(text, 17), result, inputs_for(result), 1e-5)


@pytest.mark.parametrize(
    ("target", "verdict"), [("1.12", "ok"), ("1.18", "unknown"), ("1.32", "ok")]
)
def test_zeros_before_a_max_pool_are_doubted_where_they_are_fused(catalog, target, verdict):
    text = """(float[1,2,4,4] x) => (float[?,?,?,?] y) <int64[8] pads = {0,0,1,1,0,0,1,1}> {
        p = Pad(x, pads) y = MaxPool<kernel_shape=[3,3], pads=[0,0,0,0], strides=[2,2]>(p)}"""
    assert (
        opledger.check(saved(text, 13), f"onnxruntime@{target}", ledger=catalog).verdict == verdict
    )


@pytest.mark.parametrize(("shape", "verdict"), [("2,3,4", "unknown"), ("1,2,3,4", "ok")])
def test_opencv_4_is_doubted_on_three_axes_only_in_an_input(catalog, shape, verdict):
    text = f"""(float[{shape}] x) => (float[2,4,3] y) <int64[3] sizes = {{2,3,4}}> {{
        r = Reshape(x, sizes) y = Transpose<perm=[0,2,1]>(r)}}"""
    assert opledger.check(saved(text, 13), "opencv@4.10", ledger=catalog).verdict == verdict


def test_a_runtimes_own_gelu_becomes_the_standard_one(migrated):
    text = "(float[2,4] x, float[4] b) => (float[2,4] y) {y = com.microsoft.BiasGelu(x, b)}"
    path = saved(text, 17, imports=', "com.microsoft": 1')
    result, _ = migrated(path, "opencv@5.1")
    assert_same(onnx.load(path), result, inputs_for(result))


@pytest.mark.parametrize("channels", [2, 64])
def test_external_weights_move_into_the_file_for_opencv_4(migrated, catalog, channels):
    ports = f"(float[1,{channels},6,6] x) => (float[1,{channels},6,6] y)"
    model = model_of(ports + "{y = Conv<kernel_shape=[1,1]>(x, w)}", 11)
    weights = np.random.default_rng(0).random((channels, channels, 1, 1), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, "model.onnx", save_as_external_data=True, size_threshold=0, location="w.bin")
    assert opledger.check("model.onnx", "opencv@5.1", ledger=catalog).verdict == "ok"
    result, _ = migrated("model.onnx", "opencv@4.10")
    assert not onnx.load("out/new.onnx", load_external_data=False).graph.initializer
    assert_same(onnx.load("model.onnx"), result, inputs_for(result))


def test_a_quantised_product_is_not_vouched_for_where_it_is_computed_otherwise(catalog):
    path = saved(
        "(uint8[2,3] x, int8[3,2] w) => (float[2,2] y) "
        "<float s = {0.5}, uint8 u = {1}, int8 i = {0}>"
        "{a = DequantizeLinear(x, s, u) b = DequantizeLinear(w, s, i) y = MatMul(a, b)}",
        13,
    )  # fmt: skip
    with pytest.raises(MigrationRefused, match="int8 product") as refusal:
        opledger.migrate(path, "onnxruntime@1.12", ledger=catalog, dry_run=True)
    assert refusal.value.nearest.startswith("onnxruntime@1.1")
    options = {"ledger": catalog, "dry_run": True, "allow_unknown": True}
    assert opledger.migrate(path, "onnxruntime@1.12", **options).unknowns


def test_a_refusal_never_offers_an_opset_for_a_runtime(catalog):
    path = saved("(string[2] x) => (string[2] y) {y = StringConcat(x, x)}", 20)
    assert opledger.check(path, "opencv@4.10", ledger=catalog).command is None
    with pytest.raises(MigrationRefused, match="No release of opencv") as refusal:
        opledger.migrate(path, "opencv@4.10", ledger=catalog, dry_run=True)
    assert refusal.value.nearest is None


def test_an_opset_warns_of_a_runtime_that_gets_the_result_wrong(catalog):
    path = saved(CEIL, 20)
    done = opledger.migrate(path, "onnx@17", ledger=catalog, dry_run=True)
    report = opledger.check(saved(CEIL, 17), "onnx@17", ledger=catalog)
    for (warning,) in (done.warnings, report.findings):
        assert "gives other results" in warning.message
        assert "--target onnxruntime@1.12.1" in warning.hint
    assert report.verdict == "ok"


def test_check_and_migrate_need_no_onnxruntime():
    path = saved("(double[2,3] x) => (double[2,3] y) {y = Softmax<axis=0>(x)}", 13)
    script = (
        "import sys; sys.modules['onnxruntime'] = None; import opledger;"
        f"opledger.migrate('{path}', 'onnx@11', dry_run=True);"
        f"print(opledger.check('{path}', 'onnxruntime@1.12').verdict)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "ok\n"


def test_inspect_gives_the_oldest_release_and_agrees_with_check(cli, catalog):
    path = saved(CEIL, 17)
    found = opledger.inspect(path, ledger=catalog)
    oldest = found.oldest["onnxruntime"]
    assert oldest["after_migrate"] == "1.2.0"
    assert found.verdicts[f"onnxruntime@{oldest['as_it_is']}"] == "ok"
    for ref in ("onnxruntime@1.6.0", "onnxruntime@1.12.1", "onnxruntime@1.32.0", "opencv@4.10.0"):
        assert found.verdicts[ref] == opledger.check(path, ref, ledger=catalog).verdict
    assert "onnx@1 to 16" in cli("inspect", path).stdout
