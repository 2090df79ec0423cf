"""Alike nodes are converted once, and nodes that only look alike are not taken for them."""

from unittest import mock

import pytest

import opledger
from tests.frameworks.onnx.models import (
    assert_same,
    converted,
    inputs_for,
    model_of,
    np,
    onnx,
    saved,
)


def chain(step, count, declared="float[a,12]", initializers=""):
    nodes = " ".join(step.format(x=f"v{n}", y=f"v{n + 1}", n=n) for n in range(count))
    return f"({declared} v0) => ({declared} v{count}) {initializers} {{{nodes}}}"


def test_the_converters_work_does_not_grow_with_alike_nodes(convert):
    from opledger.analysis.converter import Converter

    calls = []
    for count in (4, 40):
        model = model_of(chain("t{n} = Gelu({x}) {y} = Softmax(t{n})", count), 20)
        with mock.patch.object(
            Converter, "convert", autospec=True, side_effect=Converter.convert
        ) as spy:
            result, _ = converted(convert, model, 11)
        calls.append(spy.call_count)
        assert_same(model, result, inputs_for(model))
        names = [node.name for node in result.graph.node if node.name]
        assert len(set(names)) == len(names)
    assert calls[0] == calls[1]


def test_a_finding_names_every_node(catalog):
    report = opledger.check(saved(chain("{y} = Gelu({x})", 5), 20), "onnx@19", ledger=catalog)
    assert [f.nodes for f in report.findings if f.op == "Gelu"] == [("0", "1", "2", "3", "4")]


def test_a_node_that_is_edited_in_place_keeps_its_name_and_notes(convert):
    model = model_of(
        chain("{y} = ReduceMax({x}, axes)", 5, "float[a,1]", "<int64[1] axes={1}>"), 18
    )
    for index, node in enumerate(model.graph.node):
        node.name, node.doc_string = f"node {index}", f"note {index}"
    result, _ = converted(convert, model, 13)
    found = [(node.name, node.doc_string, len(node.input)) for node in result.graph.node]
    assert found == [(f"node {index}", f"note {index}", 1) for index in range(5)]


def test_weights_that_a_rewrite_reads_are_each_nodes_own(convert):
    step = "q{n} = DequantizeLinear<axis=0>(bytes, scale{n}) {y} = Add({x}, q{n})"
    model = model_of(chain(step, 4), 13)
    arrays = {f"scale{n}": np.linspace(1, 2 + n, 12, dtype=np.float32) for n in range(4)}
    for name, array in (arrays | {"bytes": np.arange(12, dtype=np.int8)}).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    assert_same(model, converted(convert, model, 12)[0], inputs_for(model))


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_size_of_the_same_tensor_differs_from_that_of_another(convert, order):
    nodes = "".join(f" s{n} = Shape({n}) y{n} = Reshape<allowzero=1>(a, s{n})" for n in order)
    model = model_of(
        f"(float[m,n] a, float[p,q] b) => (float[?,?] ya, float[?,?] yb) {{{nodes}}}", 14
    )
    feeds = {"a": np.ones((2, 0), np.float32), "b": np.ones((0, 3), np.float32)}
    assert_same(model, converted(convert, model, 13)[0], feeds)


def test_a_long_walk_shows_progress(catalog):
    from opledger.ledger.progress import show_progress

    shown = mock.MagicMock()
    shown.return_value.__enter__.return_value = advance = mock.Mock()
    token = show_progress.set(shown)
    try:
        opledger.check(saved(chain("{y} = Relu({x})", 3), 13), "onnx@13", ledger=catalog)
        assert not shown.called
        opledger.check(saved(chain("{y} = Relu({x})", 10_001), 13), "onnx@13", ledger=catalog)
    finally:
        show_progress.reset(token)
    shown.assert_called_once_with("Trying onnx 13", 10_001)
    assert sum(call.args[0] for call in advance.call_args_list) == 10_001
