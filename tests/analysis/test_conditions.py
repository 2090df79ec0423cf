import pytest

from opledger import Rule
from opledger.analysis import OperatorGraph
from opledger.analysis.node_view import NodeView
from opledger.analysis.target import Timelines
from opledger.frameworks.paddle.formats.reader import read_program
from tests.frameworks.paddle.builders import desc, desc_op, unary

YES, NO, MAYBE = True, False, None
CASES = [
    ({"attr": "scale", "eq": 0.1}, YES),
    ({"attr": "scale", "gt": 0.1}, NO),
    ({"attr": "scale", "ge": 0.1, "lt": 1}, YES),
    ({"attr": "scale", "one_of": [1, "nan"]}, NO),
    ({"attr": "bias", "eq": 0}, YES),
    ({"attr": "bias", "present": True}, NO),
    ({"attr": "absent", "ne": 1}, NO),
    ({"attr": "axes", "eq": [2, -1]}, YES),
    ({"attr": "axes", "lt": 0}, YES),
    ({"attr": "axes", "of": "length", "eq": 2}, YES),
    ({"attr": "fed", "eq": 1}, MAYBE),
    ({"input": "x", "of": "dtype", "none_of": ["int32", "int64"]}, YES),
    ({"input": 0, "of": "rank", "eq": 4}, YES),
    ({"output": "Out", "of": "shape", "eq": [1, 3, 30, 30]}, YES),
    ({"input": "ScaleTensor", "eq": [3, 4]}, YES),
    ({"input": "X", "eq": 3}, MAYBE),
    ({"input": "Other", "present": False}, YES),
    ({"test": "unregistered"}, MAYBE),
    ({"negate": {"attr": "fed", "eq": 1}}, MAYBE),
    ({"any_of": [{"attr": "fed", "eq": 1}, {"attr": "bias", "eq": 0}]}, YES),
    ({"all_of": [{"attr": "fed", "eq": 1}, {"attr": "bias", "eq": 1}]}, NO),
]


def site_of(catalog, *more):
    attrs = {"scale": ("float32", 0.1), "axes": ("int32[]", [2, -1]), "fed": ("var", "x")}
    constant = desc_op("assign_value", {}, {"Out": "c"}, fp32_values=("float32[]", [3, 4]))
    scale = desc_op("scale", {"X": "x", "ScaleTensor": "c"}, {"Out": "y"}, **attrs)
    program = read_program(desc(constant, scale, *more) / "inference.pdmodel")
    point = Timelines(catalog).resolve("paddle@2.6.2")
    return NodeView(program.root.nodes[2], program, OperatorGraph.of(program), [point], point)


def rule(**fields):
    return Rule(name="r", ops={"program": "scale"}, effect="differs", summary="", **fields)


@pytest.mark.parametrize(("condition", "answer"), CASES)
def test_a_condition_is_yes_no_or_cannot_tell(catalog, condition, answer):
    view = site_of(catalog)
    assert view.meets(rule(when=[condition])) is answer
    assert view.meets(rule(unless=[condition])) is {YES: NO, NO: YES, MAYBE: MAYBE}[answer]


def test_aliases_translate_names(catalog):
    aliased = rule(when=[{"attr": "factor", "eq": 0.1}], aliases={"program": {"factor": "scale"}})
    assert site_of(catalog).meets(aliased) is True


def test_a_variable_that_is_written_again_is_no_constant(catalog):
    assert site_of(catalog, unary("abs", "x", "c")).constant("ScaleTensor") is None
