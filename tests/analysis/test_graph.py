import pytest

from opledger import InvalidInput, NotFound, graph
from opledger.analysis import Node, OperatorGraph
from opledger.analysis.program import Block
from tests.frameworks.paddle.builders import chain, desc, desc_op, leaky, pir, pir_op, save, unary


def ops(nodes):
    return [node.op for node in nodes]


def named(model):
    view = graph(model).graph
    return view, {node.op: node for node in view}


def test_a_reader_follows_the_latest_writer():
    view, node = named(
        desc(
            unary("abs", "x", "t"), unary("exp", "t", "a"), unary("relu", "x", "t"),
            unary("tanh", "t", "t"), unary("sqrt", "t", "b"), fetch="a b",
        )
    )  # fmt: skip
    assert ops(view.pending(node["abs"])) == ["exp"]
    assert ops(view.preceding(node["tanh"])) == ["relu"]
    assert ops(view.preceding(node["sqrt"])) == ["tanh"]
    assert ops(view.downstream(node["relu"])) == ["tanh", "sqrt", "fetch"]
    assert view.outputs_reached([node["abs"]]) == ["a"]
    assert view.outputs_reached([node["feed"]]) == ["a", "b"]
    assert ops(view.topological_order())[:6] == ["feed", "abs", "exp", "relu", "tanh", "sqrt"]


def test_a_sub_block_captures_values_that_its_owner_does_not_list():
    branch = desc_op("conditional_block", {"Cond": "x"}, {}, sub_block=("block", 1))
    outer = [unary("abs", "x", "t"), unary("relu", "x", "y"), branch, unary("sqrt", "y", "z")]
    view, node = named(desc(*outer, fetch="z", blocks=[[unary("exp", "t", "y")]]))
    assert ops(view.preceding(node["exp"])) == ["abs"]
    assert view.outputs_reached([node["abs"]]) == ["z"]
    assert view.outputs_reached([node["relu"]]) == ["z"], "the branch may not be taken"


def test_the_next_turn_of_a_loop_is_downstream():
    loop = desc_op("while", {"Condition": "x"}, {}, sub_block=("block", 1))
    body = [unary("exp", "t", "y"), unary("tanh", "x", "t")]
    view, node = named(desc(unary("abs", "x", "t"), loop, blocks=[body]))
    assert "exp" in ops(view.downstream(node["tanh"]))
    assert "tanh" not in ops(view.downstream(node["exp"]))
    assert len(view.topological_order()) == len(view)


def test_a_pir_region_sees_its_arguments_and_outer_values():
    body = [pir_op("add", [-1, 3], [4]), pir_op("2.yield", [4], [])]
    loop = pir_op("while", [2], [5], blocks=[body], args=[-1])
    view, node = named(pir(leaky(), pir_op("abs", [1], [3]), loop, fetch=(5, 1)))
    assert ops(view.preceding(node["add"])) == ["leaky_relu", "abs"]
    assert view.outputs_reached([node["abs"]]) == ["out0"]
    assert "add" in ops(view.downstream(node["cf.yield"]))


def test_an_in_place_operator_writes_its_operand():
    view, node = named(pir(leaky(), pir_op("relu_", [2], [3]), fetch=(2,)))
    assert view.outputs_reached([node["relu_"]]) == ["out0"]


def test_a_long_chain_needs_no_recursion():
    view = graph(save(chain("pir", 3000))).graph
    first = view.operators()[0]
    assert len(view.downstream(first)) == 3001
    assert view.topological_order() == view.operators()
    assert view.outputs_reached([first]) == ["out0"]


def test_duplicates_strangers_and_cycles_are_errors():
    first, second, stranger = (Node(name, "relu", "d", Block()) for name in "abc")
    view = OperatorGraph([first, second])
    assert first in view and stranger not in view
    with pytest.raises(InvalidInput, match="already has a node a"):
        view.add(first)
    for question in (view.preceding, view.pending, view.downstream):
        with pytest.raises(NotFound):
            question(stranger)
    view.connect(second, first)
    assert view.topological_order() == [second, first]
    view.connect(first, second)
    with pytest.raises(InvalidInput, match="cycle"):
        view.topological_order()


def test_drawings_mark_findings_and_keep_names_as_text():
    model = pir(leaky(), pir_op('custom_op.x"];\n<b>', [2], [3]), fetch=(3,))
    drawing = graph(model, "paddle@3.0.0")
    assert 'n1["leaky_relu<br>fails: negative_slope"]:::fails' in drawing.mermaid()
    assert "  n1 -> n2;\n" in drawing.dot()
    for text in (drawing.mermaid(), drawing.dot()):
        (line,) = (line for line in text.splitlines() if "custom_op" in line)
        assert line.count('"') % 2 == 0 and 'x"' not in line and "<b>" not in line
