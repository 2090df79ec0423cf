import numpy as np
import onnx
import pytest
from onnx import parser

from opledger.sweep.onnx import seeds
from opledger.sweep.onnx.building import NotInOpset, build
from opledger.sweep.onnx.calls import data, op
from opledger.sweep.onnx.cases import all_cases
from opledger.sweep.onnx.expected import expected_results
from opledger.sweep.onnx.running import deviation
from opledger.sweep.onnx.seeds import backend


def first_node(case):
    return onnx.load_from_string(case.model).graph.node[0]


def test_a_parameter_is_an_attribute_or_an_input_as_the_opset_has_it():
    call = op("Unsqueeze", data(2, 3), axes=[0])
    old, new = first_node(build(call, 11)), first_node(build(call, 13))
    assert ([a.name for a in old.attribute], len(old.input)) == (["axes"], 1)
    assert (list(new.attribute), len(new.input)) == ([], 2)


def test_a_call_is_not_written_in_an_opset_that_lacks_its_attribute():
    with pytest.raises(NotInOpset):
        build(op("MaxPool", data(1, 1, 4), kernel_shape=[2], ceil_mode=1), 8)


def test_cases_cover_every_version_and_allowed_type_and_are_valid():
    cases = [case for case in all_cases(["Relu"]) if not case.is_pattern]
    types = {(c.subject.version, c.subject.settings.required["the type"].exact) for c in cases}
    assert {(6, "float16"), (13, "double"), (14, "int8")} <= types
    assert (13, "int8") not in types
    for case in cases:
        onnx.checker.check_model(case.model, full_check=True)


def test_the_cases_are_the_same_each_time():
    assert [c.digest for c in all_cases(["Tile"])] == [c.digest for c in all_cases(["Tile"])]


def test_every_pattern_can_be_written():
    for call in seeds.patterns():
        assert len(build(call, 21, is_pattern=True).nodes) > 1


def test_a_backend_test_becomes_a_seed_for_older_opsets_too():
    model = parser.parse_model(
        '<opset_import: ["" : 21]> g (float[1,3] x, int64[1] a) => (y) { y = Squeeze(x, a) }'
    )
    call = backend.as_call(model, [np.ones((1, 3), np.float32), np.array([0])])
    assert list(first_node(build(call, 11)).attribute[0].ints) == [0]


def test_an_old_softmax_is_expected_to_flatten_though_the_evaluator_does_not(tmp_path):
    case = build(op("Softmax", data(2, 3, 5), axis=1), 11)
    (expected,) = expected_results({case.digest: case}, tmp_path).values()
    assert expected.witnesses == 1
    np.testing.assert_allclose(expected.outputs[0].sum(axis=(1, 2)), 1, rtol=1e-5)


@pytest.mark.parametrize(
    ("got", "wanted", "lowest_rank", "share"),
    [
        ([1.0, 2.1], [1.0, 2.0], 0, 0.05),
        ([1.0, np.nan], [1.0, 2.0], 0, 1),
        ([100_001], [100_000], 0, 1),
        ([[1.0], [2.0]], [1.0, 2.0], 0, 1),
        ([[1.0], [2.0]], [1.0, 2.0], 2, 0),
        (["a"], [1.0], 0, 1),
    ],
)
def test_how_far_a_result_is_off(got, wanted, lowest_rank, share):
    case = build(op("Relu", data(2)), 13)
    found = deviation(case, [np.array(got)], [np.array(wanted)], lowest_rank)
    assert found == pytest.approx(share)
