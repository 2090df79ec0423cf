"""Small models in ONNX's text syntax, and running them."""

from pathlib import Path

import pytest
from packaging.version import Version

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
np = pytest.importorskip("numpy")

OLD_ENGINE = Version(onnxruntime.__version__) < Version("1.32")  # as on Python 3.10


def require_opset(opset):
    if OLD_ENGINE and opset > 23:
        pytest.skip(f"opset {opset} needs a newer onnx and onnxruntime")


def model_of(text, opset, ir=None, imports=""):
    """`text` is `(inputs) => (outputs) <initializers> {nodes}`, and then any functions."""
    require_opset(opset)
    ir = ir or max(4, next(row[1] for row in onnx.helper.VERSION_TABLE if row[2] >= opset))
    header = f'<ir_version: {ir}, opset_import: ["": {opset}{imports}]>'
    return onnx.parser.parse_model(f"{header} main {text}")


def saved(text, opset, name="model.onnx", **header):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(model_of(text, opset, **header).SerializeToString())
    return path


def inputs_for(model, free=5):
    """Seeded values, with `free` for each size that the model leaves open."""
    random, feeds = np.random.default_rng(free), {}
    for value in model.graph.input:
        type = value.type.tensor_type
        shape = [dim.dim_value if dim.HasField("dim_value") else free for dim in type.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(type.elem_type)
        values = random.normal(size=shape) if dtype.kind == "f" else random.integers(-99, 99, shape)
        feeds[value.name] = np.asarray(values > 0 if dtype.kind == "b" else values).astype(dtype)
    return feeds


def run(model, feeds, reference=False):
    """On onnxruntime, or if asked or for an opset that it lacks, on onnx's reference evaluator."""
    if isinstance(model, onnx.ModelProto):
        if reference or model.opset_import[0].version > 28:
            from onnx.reference import ReferenceEvaluator

            return ReferenceEvaluator(model).run(None, feeds)
        model = model.SerializeToString()
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(model, options).run(None, feeds)


def assert_same(before, after, feeds, atol=1e-6, reference=False):
    results = (run(model, feeds, reference) for model in (before, after))
    for expected, got in zip(*results, strict=True):
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(got, expected, rtol=1e-5 if atol else 1e-6, atol=atol)


def converted(convert, model, target):
    require_opset(target)
    result, rewrites, blockers = convert(model, target)
    assert not blockers, [f"{blocker} {blocker.why}" for blocker in blockers]
    assert result.opset_import[0].version == target
    onnx.checker.check_model(result, full_check=True)
    return result, [rewrite.action for rewrite in rewrites]
