import pytest

from opledger.domain.errors import InvalidInput
from opledger.frameworks.mindspore import Groups, Layout, Operator, Strategy
from opledger.frameworks.mindspore.warnings import losses_since, warnings_for
from tests.frameworks.mindspore.support import mlp, one

WHOLE = Layout([2], [-1])


def optimizer(matrix, tensor_map, step, size):
    return Layout(matrix, tensor_map, opt_weight_shard_step=step, opt_weight_shard_size=size)


@pytest.mark.parametrize(
    ("layout", "rule"),
    [
        (Layout([0, 8], [0]), "must be positive"),
        (Layout([4, 4], [0]), "16 devices, but a has 8"),
        (Layout([2**20, 2], [0]), "over the limit"),
        (Layout([8], [-1] * 65), "limited to 64"),
        (Layout([2, 4], [2]), "entry 2 is out of range -1 to 1"),
        (Layout([2, 4], [-2]), "entry -2 is out of range"),
        (Layout([2, 4], [0, 0]), "axis 0 twice"),
        (Layout([2, 4], [[1, 0], 1]), "axis 1 twice"),
        (optimizer([2, 4], [0], 4, 4), "size 4 exceeds the 2 replicas"),
        (optimizer([4, 2], [0], 2, 3), "size 3 does not divide the 4 replicas"),
        (optimizer([2, 4], [0], 4, -2), "below -1"),
        (optimizer([2, 4], [0], -4, 2), "step -4 is negative"),
        (optimizer([1, 2, 4], [0], 2, 2), "step 2 must be 4"),
        (optimizer([8], [], 1, -1), "has no dimensions"),
        (Layout([2, 4], [1], [3, 5], [0]), "equally long"),
        (Layout([2, 4], [1], [3, 0], [0, 3]), "holds 0"),
    ],
)
def test_a_broken_rule_names_the_parameter_and_the_rule(layout, rule):
    with pytest.raises(InvalidInput, match=f"^parameter w: .*{rule}"):
        Strategy({"w": layout, "a": Layout([8], [0]), "b": Layout([8], [-1])})


@pytest.mark.parametrize(
    "layout",
    [
        Layout([], [-1, -1]),
        Layout([1, 2, 1], [[2, 1], 0]),
        optimizer([2, 4], [0], 0, 64),
        optimizer([2, 4], [0], 3, 0),
        optimizer([2, 2, 2], [1], 1, 4),
    ],
)
def test_unusual_layouts_are_valid(layout):
    assert list(warnings_for(Strategy({"w": layout}))) == []


def test_many_faults_are_listed_up_to_ten():
    with pytest.raises(InvalidInput, match=r"(?s)parameter p0: .*parameter p9: .*\nand 2 more$"):
        Strategy({f"p{at}": Layout([2], [5]) for at in range(12)})


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Layout("24", [0]), "dev_matrix must be a list"),
        (lambda: Layout([-1], [0]), "dev_matrix: -1 is outside"),
        (lambda: Layout([2], [[]]), "a dimension has no entry"),
        (lambda: Operator("m", [2, 1]), "operator m must be a list"),
        (lambda: Strategy({"w": [2]}), "not of type Layout"),
        (lambda: Strategy({"": WHOLE}), "parameter name ''"),
        (lambda: Strategy({"w": WHOLE}, saves=-1), "save counter"),
        (lambda: Strategy({}, [Operator("m", []), Operator("m", [[2]])]), "m appears twice"),
        (lambda: Groups({"g": [-1]}), "group g: -1 is outside"),
        (lambda: Groups({}), "empty"),
    ],
)
def test_bad_python_values_are_refused(build, cause):
    with pytest.raises(InvalidInput, match=cause):
        build()


def test_a_strategy_cannot_be_changed_once_checked():
    layouts = {"w": WHOLE}
    strategy = Strategy(layouts)
    layouts["v"] = Layout([0], [9])
    assert list(strategy.layouts) == ["w"]
    with pytest.raises(TypeError):
        strategy.layouts["v"] = WHOLE


@pytest.mark.parametrize(
    ("content", "suspicion"),
    [
        (Strategy({"my-w": WHOLE}), "hyphen in a parameter's name (my-w)"),
        (Strategy({"0-my-w": WHOLE, "1-v": WHOLE}), "hyphen in a parameter's name (my-w)"),
        (Strategy({"0-v": WHOLE, "2-w": WHOLE}), "pipeline stage 1 is missing"),
        (Strategy({"0-w": WHOLE}), "merged from stage 0 alone"),
        (Strategy(operators=[Operator("m", [[2]])]), "no parameters"),
        (Strategy({"w": WHOLE}, [Operator("m", [[0]])]), "0 parts in m"),
        (Strategy({"w": WHOLE}, [Operator("m", [], 0), Operator("n", [], 1)]), "stages 0, 1"),
        (one([2], [0], tensor_shape=[5]), "tensor_shape [5] cannot be cut"),
        (Groups({"g": [1, 1]}), "group g lists a rank twice"),
    ],
)
def test_what_is_merely_suspect_is_named(content, suspicion):
    [found] = warnings_for(content)
    assert suspicion in found


def test_one_stages_own_file_is_not_suspect():
    assert list(warnings_for(Strategy({"w": WHOLE}, [Operator("m", [[2]], stage=3)]))) == []


def test_parameters_that_move_between_stages_have_not_vanished():
    assert list(losses_since(mlp(2, 2, stages=2), mlp(2, 4))) == []


def test_vanished_groups_are_named():
    found = losses_since(Groups({"a": [0], "b": [1]}, [0]), Groups({"a": [0]}))
    assert list(found) == ["1 group vanished (b)", "the restore list vanished"]
