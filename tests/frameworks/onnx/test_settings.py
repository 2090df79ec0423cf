import pytest
from onnx import defs, parser

from opledger.domain.coverage import UNDETERMINED, Failure
from opledger.frameworks.onnx.inference.scope import Scope
from opledger.frameworks.onnx.settings import settings_of


def last_settings(text, opset=20):
    graph = parser.parse_graph(text)
    scope = Scope(graph)
    for node in graph.node:
        schema = defs.get_schema(node.op_type, opset) if defs.has(node.op_type) else None
        settings = settings_of(node, scope, schema)
        scope.infer(node, schema)
    return settings


def exact(settings):
    return {name: setting.exact for name, setting in settings.with_details().items()}


def test_a_default_is_the_same_setting_whether_it_is_spelled_out_or_not():
    graph = "g (float[2,3] x) => (y) {{ y = ReduceMean{}(x) }}"
    spelled, left_out = (last_settings(graph.format(a)) for a in ("<keepdims=1>", ""))
    assert spelled.required == left_out.required
    assert exact(left_out)["attribute keepdims"] == "left out"
    assert "attribute keepdims" not in exact(spelled)


@pytest.mark.parametrize(
    ("size", "end"), [("5", "outside the input"), ("4", None), ("H", UNDETERMINED)]
)
def test_whether_a_window_overhangs_follows_from_the_sizes(size, end):
    pool = "y = AveragePool<kernel_shape=[2], strides=[2], ceil_mode=1>(x)"
    settings = last_settings(f"g (float[1,1,{size}] x) => (y) {{ {pool} }}")
    assert exact(settings).get("the end of the last window") == end


def test_a_computed_index_may_be_negative():
    settings = last_settings("g (float[4] x, int64[2] i) => (y) { y = Gather(x, i) }")
    failure = Failure(settings={"a value of indices": "negative"})
    assert not failure.matches(settings.with_details())
    assert failure.may_match(settings.with_details())


def test_a_value_computed_from_constants_may_or_may_not_be_folded():
    text = "g (float[2] x) => (y) <float two = {2}> { root = Sqrt(two)\n y = Div(x, root) }"
    found = exact(last_settings(text))
    assert (found["A"], found["B"]) == ("computed", UNDETERMINED)
    assert found["an input from Sqrt"] == "present"


def test_types_count_as_a_combination():
    text = "g (uint8[1,1,2] x, int8[1,1,1] w) => (y) { y = ConvInteger(x, w) }"
    assert exact(last_settings(text))["the type"] == "uint8 and int8"


def test_an_operator_without_a_schema_has_settings_by_position():
    settings = last_settings("g (float[2] x) => (y) { y = Mystery<level=3>(x) }")
    assert settings.required.keys() >= {"the type", "level", "input #0", "output #0"}


def test_a_malformed_node_has_a_setting_that_nothing_was_tried_with():
    pool = "y = MaxPool<kernel_shape=[2], strides=[0], ceil_mode=1>(x)"
    assert "the node" in last_settings(f"g (float[1,1,4] x) => (y) {{ {pool} }}").required
