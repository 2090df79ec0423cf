"""Weights that are shorter than their tensor's shape says."""

from pathlib import Path

import pytest

import opledger
from opledger.domain.errors import InvalidInput, MigrationRefused
from tests.frameworks.onnx.models import model_of, onnx

FLOAT = onnx.TensorProto.FLOAT
ITEMS = 64 * 64


def saved_with(**data):
    model = model_of("(float[a,64] x) => (float[a,64] y) {y = MatMul(x, w)}", 13)
    model.graph.initializer.add(name="w", dims=[64, 64], data_type=FLOAT, **data)
    Path("model.onnx").write_bytes(model.SerializeToString())
    return "model.onnx"


@pytest.mark.parametrize("data", [{"raw_data": bytes(4 * ITEMS)}, {"float_data": [0] * ITEMS}])
def test_whole_weights_pass(data):
    assert opledger.check(saved_with(**data), "onnx@13").findings == ()


@pytest.mark.parametrize(
    "data", [{}, {"raw_data": bytes(4 * ITEMS - 1)}, {"float_data": [0] * (ITEMS - 1)}]
)
def test_short_weights_fail_and_are_not_migrated(data):
    report = opledger.check(saved_with(**data), "onnx@13")
    assert (report.verdict, report.findings[0].kind) == ("fails", "weights")
    with pytest.raises(MigrationRefused, match="empty or cut off"):
        opledger.migrate("model.onnx", "onnx@12", "out.onnx")


def test_an_external_length_that_is_too_short_is_refused():
    Path("w.bin").write_bytes(b"")
    entries = [{"key": "location", "value": "w.bin"}, {"key": "length", "value": "0"}]
    model = saved_with(data_location=onnx.TensorProto.EXTERNAL, external_data=entries)
    with pytest.raises(InvalidInput, match="needs 16384 bytes of weights, and has only 0"):
        opledger.check(model, "onnx@13")


@pytest.fixture
def cached():
    """As a Hugging Face cache keeps a model and its external data: links to nameless blobs."""
    model = onnx.load(saved_with(raw_data=bytes(range(256)) * 64))
    onnx.save(model, "model.onnx", save_as_external_data=True, location="model.onnx_data")
    folder = Path("cache/snapshots/main/onnx")
    folder.mkdir(parents=True)
    Path("cache/blobs").mkdir()
    for name, blob in (("model.onnx", "1f"), ("model.onnx_data", "2e")):
        Path(name).rename(f"cache/blobs/{blob}")
        (folder / name).symlink_to(f"../../../blobs/{blob}")
    return folder / "model.onnx"


def test_a_model_is_migrated_straight_from_a_hugging_face_cache(cached):
    assert opledger.check(cached, "onnx@13").verdict == "ok"
    done = opledger.migrate(cached, "onnx@11", "old.onnx")
    assert onnx.load(done.output).graph.initializer[0].raw_data == bytes(range(256)) * 64
    assert not Path("model.onnx_data").is_symlink()


def test_a_link_from_a_cache_to_any_other_folder_is_refused(cached):
    data = cached.with_name("model.onnx_data")
    Path("cache/blobs/2e").rename("cache/2e")
    data.unlink()
    data.symlink_to("../../../2e")
    with pytest.raises(InvalidInput, match="outside the model's folder"):
        opledger.inspect(cached)
