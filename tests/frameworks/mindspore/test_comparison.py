import numpy as np
import pytest
from hypothesis import given, settings

from opledger.domain.errors import InvalidInput
from opledger.frameworks.mindspore import Groups, Layout, Operator, Strategy, describe, diff
from opledger.frameworks.mindspore.files import decode, encode
from tests.frameworks.mindspore.support import cut, layouts, mlp, one, same_shards


def described(old, new):
    return {(each.change, each.name): each.description for each in diff(old, new).differences}


@pytest.mark.parametrize(
    ("strategy", "words"),
    [
        (mlp(1, 1), "one device"),
        (mlp(1, 4), "4-way model parallel"),
        (mlp(4, 2, optimizer=-1), "4 × 2 model parallel, optimizer sharded 4 ways"),
        (mlp(2, 1, stages=2), "2-way data parallel, 2 pipeline stages"),
        (Strategy({"1-w": Layout([], [])}), "one device, pipeline stage 1 only"),
    ],
)
def test_a_run_in_words(strategy, words):
    assert describe(strategy) == words


def test_data_parallel_to_model_parallel_in_words():
    assert diff(mlp(8, 1), mlp(2, 4)).summary == "8-way data parallel to 2 × 4 model parallel"
    found = described(mlp(8, 1), mlp(2, 4))
    assert found["changed", "layer0.up"] == (
        "8-way data parallel to 2 × 4 model parallel (dimension 1 in 4)"
    )
    assert found["changed", "layer0/MatMul"] == (
        "input 0 cut 8 × 1 to 2 × 1, input 1 cut 1 × 1 to 1 × 4"
    )


def test_item_order_and_the_save_counter_mean_nothing():
    old = mlp(2, 4)
    assert not diff(old, Strategy(dict(reversed(old.layouts.items())), old.operators[::-1], 9))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (one([8], [-1, -1]), one([1, 8, 1], [2, 0])),
        (one([2, 4], [-1, 0]), one([2, 2, 2], [-1, [1, 0]])),
        (one([4, 2], [0], (), (), 0, 2, -1), one([4, 2], [0], (), (), 0, 2, 4)),
        (one([2], [0]), one([2], [0], (), (), 0, None, None)),
        (one([2], [0]), one([2], [0], tensor_shape=[4])),
    ],
)
def test_another_spelling_is_no_difference(old, new):
    assert not diff(old, new)


@settings(max_examples=150)
@given(layouts(4, 2), layouts(4, 2))
def test_no_difference_means_that_every_rank_holds_the_same(old, new):
    array = np.arange(16).reshape(4, 4)
    assert diff(Strategy({"w": old}), Strategy({"w": new})) or same_shards(
        cut(array, old), cut(array, new)
    )


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (one([2, 2], [0]), one([2, 2], [1]), "the same cuts on other ranks"),
        (one([2, 2], [[1, 0]]), one([2, 2], [[0, 1]]), "the same cuts on other ranks"),
        (one([2], [0]), one([2], [0, -1]), "1 to 2 dimensions"),
        (one([2], [-1]), one([2], [-1], (), (), 0, 1, 2), "(optimizer sharded 2 ways)"),
        (one([2], [0], [3, 5], [0, 3]), one([2], [0], [5, 3], [0, 5]), "rows 5 + 3"),
        (one([2], [0], [3, 5], [0, 3]), one([2], [0], [3, 5], [0, 9]), "index offsets [0, 9]"),
        (one([2], [0]), one([2], [0], field=4), "4 fields"),
        (one([2], [0], tensor_shape=[4]), one([2], [0], tensor_shape=[6]), "shape [4] to [6]"),
        (one([2], [0]), Strategy({"1-w": Layout([2], [0])}), "stage 0 to stage 1"),
        (
            Strategy({"0-w": Layout([2], [0]), "1-w": Layout([2], [0])}),
            Strategy({"0-w": Layout([2], [0]), "1-w": Layout([2], [-1])}),
            "in stage 1, 2-way model parallel (dimension 0 in 2) to 2-way data parallel",
        ),
    ],
)
def test_each_kind_of_change_is_put_in_words(old, new, words):
    assert words in described(old, new)["changed", "w"]


def test_added_and_removed_items():
    new = Strategy({"v": Layout([2], [-1])}, [Operator("m", [[2, 1], []])])
    assert described(one([2], [0]), new) == {
        ("added", "v"): "2-way data parallel",
        ("removed", "w"): "2-way model parallel (dimension 0 in 2)",
        ("added", "m"): "inputs cut 2 × 1, 1",
    }


def test_groups_and_their_restore_list():
    old, new = Groups({"a": range(4), "b": [0, 4]}, [0, 4]), Groups({"b": [0, 4], "a": [1, 0]})
    assert described(old, new) == {
        ("changed", "a"): "ranks 0-3 to ranks 1, 0",
        ("removed", "restore_ranks"): "ranks 0, 4",
    }
    with pytest.raises(InvalidInput, match="cannot be compared"):
        diff(old, mlp(2, 2))


def test_files_that_differ_in_unknown_fields_are_not_called_the_same():
    data, _ = encode(mlp(2, 2), "protobuf")
    found = described(decode(data + b"\x78\x01", "a"), decode(data + b"\x78\x02", "b"))
    assert found == {("changed", "unknown protobuf fields in the file"): "its content differs"}
