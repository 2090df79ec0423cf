"""Large tensors stay in the model's file until they are copied into the result."""

import tracemalloc
from pathlib import Path

import pytest

import opledger
from opledger.analysis import Pass
from opledger.domain.errors import InvalidInput
from tests.frameworks.onnx.models import assert_same, inputs_for, model_of, np, onnx

SIDE = 600
TEXT = f"""(float[a,{SIDE}] x, bool c) => (float[a,{SIDE}] y) {{
    k = Constant<value = float {{0}}>()
    p = MatMul(x, raw)
    q = MatMul(p, k)
    r = If(c) <
        then_branch = yes () => (float[a,{SIDE}] t) {{ t = MatMul(q, inner) }},
        else_branch = no () => (float[a,{SIDE}] e) {{ e = MatMul(q, listed) }}
    >
    y = Gelu(r)
}}"""


@pytest.fixture
def model():
    random = np.random.default_rng(0)
    raw, constant, inner, listed = random.normal(0, 0.04, (4, SIDE, SIDE)).astype(np.float32)
    model, tensor = model_of(TEXT, 20), onnx.numpy_helper.from_array
    model.graph.initializer.append(tensor(raw, "raw"))
    model.graph.initializer.add(name="listed", dims=raw.shape, data_type=1, float_data=listed.flat)
    model.graph.node[0].attribute[0].t.CopyFrom(tensor(constant))
    model.graph.node[3].attribute[0].g.initializer.append(tensor(inner, "inner"))
    onnx.save(model, "model.onnx")
    return model


def test_the_result_is_that_of_reading_the_file_whole(model, catalog, convert):
    done = opledger.migrate("model.onnx", "onnx@13", "new.onnx", ledger=catalog)
    assert done.output.read_bytes() == convert(model, 13)[0].SerializeToString()
    assert_same(model, onnx.load(done.output), inputs_for(model), atol=1e-5)


def test_a_tensor_keeps_the_name_that_a_rewrite_gave_it(catalog):
    model = model_of(
        "(int64[2] x) => (int64[2] y) {k = Constant<value_int=0>() y = Gather(k, x)}", 9
    )
    table = onnx.numpy_helper.from_array(np.arange(600_000), "old")
    model.graph.node[0].attribute[0].CopyFrom(onnx.helper.make_attribute("value", table))
    onnx.save(model, "model.onnx")
    result = onnx.load(opledger.migrate("model.onnx", "onnx@8", "new.onnx", ledger=catalog).output)
    assert len(result.graph.initializer) == 1
    assert_same(model, result, {"x": np.array([3, 599_999])})


def test_reading_holds_at_most_one_tensor(model):
    from opledger.frameworks.onnx.formats import reader

    tracemalloc.start()
    read = reader.read(Path("model.onnx"))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < SIDE * SIDE
    assert read.weights.load(read.proto.graph.initializer[0]) == model.graph.initializer[0]


def test_short_weights_are_found(model, catalog):
    model.graph.initializer[0].raw_data = model.graph.initializer[0].raw_data[:-1]
    onnx.save(model, "model.onnx")
    (finding,) = opledger.check("model.onnx", "onnx@20", ledger=catalog).findings
    assert (finding.kind, "raw" in finding.message) == ("weights", True)


@pytest.mark.parametrize("missing", [1, 1000, 1_000_000])
def test_a_truncated_file_is_named_as_such(model, catalog, missing):
    Path("model.onnx").write_bytes(model.SerializeToString()[:-missing])
    with pytest.raises(InvalidInput, match="truncated"):
        opledger.check("model.onnx", "onnx@20", ledger=catalog)


def test_nothing_is_written_if_the_file_changes_meanwhile(model, catalog):
    def change(context):
        Path("model.onnx").write_bytes(model.SerializeToString()[::-1] + b"\0")

    passes = [Pass("change", change)]
    with pytest.raises(InvalidInput, match="changed while it was in use"):
        opledger.migrate("model.onnx", "onnx@13", "new.onnx", ledger=catalog, passes=passes)
    assert [path.name for path in Path().iterdir() if "new" in path.name] == []
