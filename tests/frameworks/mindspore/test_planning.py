from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings

from opledger.domain.errors import InvalidInput, OpledgerWarning
from opledger.frameworks.mindspore import (
    Groups,
    Layout,
    Operator,
    PlanRefused,
    Strategy,
    load,
    plan,
)
from tests.frameworks.mindspore.support import (
    arrays_for,
    cut_run,
    follow,
    mlp,
    one,
    runs,
    same_shards,
)

WHOLE = Layout([2], [-1])


def assert_reassembles(source, target, arrays=None):
    arrays = arrays or arrays_for(source, target)
    shards, expected = cut_run(arrays, source), cut_run(arrays, target)
    made = plan(source, target)
    assert (made.source_devices, made.target_devices) == (len(shards), len(expected))
    for rank in expected:
        assert same_shards(follow(made, rank, shards, arrays), expected[rank])


@settings(max_examples=120)
@given(runs(), runs())
def test_arrays_cut_by_one_strategy_are_reassembled_exactly_for_another(source, target):
    assert_reassembles(source, target)


@given(runs(dimensions=(2,)))
def test_an_unchanged_strategy_reads_each_rank_from_itself(strategy):
    made = plan(strategy, strategy)
    assert all(made.sources(rank) == [rank] for rank in range(made.target_devices))


def test_six_devices_to_eight():
    made = plan(mlp(2, 3, shapes=True), mlp(2, 4))
    assert [made.sources(rank) for rank in range(4)] == [[0], [0, 1], [1, 2], [5]]
    bias = made.transfers(1)[0]
    assert bias.parameters == ("layer0.bias", "layer1.bias")
    assert bias.region == ((Fraction(1, 4), Fraction(1, 2)),)
    assert bias.slices() == [
        (0, (slice(24, 32),), (slice(0, 8),)),
        (1, (slice(0, 16),), (slice(8, 24),)),
    ]


def test_a_parameter_in_two_stages_comes_from_the_first():
    shared = Strategy({"1-w": Layout([2], [0]), "0-w": WHOLE})
    assert plan(shared, one([1], [-1])).sources(0) == [0]


def test_scalars_and_runs_with_only_a_pipeline():
    source = Strategy({"0-step": Layout([], []), "1-w": Layout([], [-1])})
    assert_reassembles(source, Strategy({"step": Layout([2], []), "w": Layout([2], [0])}))


@pytest.mark.parametrize(
    "other", [one([4], [0, -1]), one([2, 2], [1, 0], [7, 1], [0, 7]), one([2], [-1, 0])]
)
def test_manual_splits_are_planned_by_their_rows(other):
    manual, arrays = one([2], [0, -1], [3, 5], [0, 3]), {"w": np.arange(32).reshape(8, 4)}
    assert_reassembles(manual, other, arrays)
    assert_reassembles(other, manual, arrays)


@pytest.mark.parametrize(
    "fields", [{"field": 3}, {"param_split_shape": [3, 5], "indices_offset": [0, 100]}]
)
def test_rows_that_cannot_be_cut_anew_can_still_be_copied(fields):
    made = plan(one([2], [0], **fields), one([3, 2], [0], **fields))
    assert [made.sources(rank) for rank in range(4)] == [[0], [1], [0], [1]]


@pytest.mark.parametrize(
    ("source", "target", "reason"),
    [
        (Strategy({"1-w": WHOLE}), one([2], [0]), "pipeline stage 0 is missing"),
        (one([2], [0]), Strategy({"0-w": WHOLE, "3-w": WHOLE}), "stages 1, 2 are missing"),
        (Strategy({"w": WHOLE}, [Operator("a", [], 1)]), one([2], [0]), "stage 0 is missing"),
        (Strategy({"0-w": WHOLE}, [Operator("a", [], 1)]), one([2], [0]), "stage 1 is missing"),
        (Strategy({"1-v": WHOLE, "w": WHOLE}), one([2], [0]), "which pipeline stage holds w"),
        (Strategy(operators=[Operator("a", [])]), one([2], [0]), "has no parameters"),
        (Strategy({"v": WHOLE}), one([2], [0]), "no parameter in common"),
        (one([2], [0]), Strategy({"v": WHOLE, "w": WHOLE}), "the source lacks .*: v"),
        (Strategy({"v": WHOLE, "w": WHOLE}), one([2], [0]), "the destination lacks .*: v"),
        (one([2], [0]), Strategy({"adam_m.w": WHOLE, "w": WHOLE}), "lacks .*: adam_m.w"),
        (one([2], [0]), one([2], [0, -1]), "w: it has 1 dimension, and then 2"),
        (one([2], [0], tensor_shape=[4]), one([2], [0], tensor_shape=[8]), "w: its shape"),
        (one([2], [0], tensor_shape=[4]), one([3], [0]), r"w: tensor_shape \[4\] cannot be cut"),
        (one([2], [0], [3, 5], [0, 3]), one([3], [0]), "w: its 8 manually split rows"),
        (one([2], [0], [3, 5], [0, 3]), one([2], [0], [3, 6], [0, 3]), "manually split rows"),
        (one([4], [0], [3, 5], [0, 3]), one([2], [0]), "w: param_split_shape has 2 parts"),
        (one([2], [0], [4, 4], [0, 9]), one([2], [0]), "w: its indices_offset"),
        (one([2], [0], field=3), one([4], [0], field=3), "w: its rows are interleaved"),
        (one([2, 2], [0], (), (), 3, 2, 2), one([4], [0], field=3), "w: its rows are interleaved"),
    ],
)
def test_what_cannot_be_planned_is_refused_by_name(source, target, reason):
    with pytest.raises(PlanRefused, match=reason):
        plan(source, target)


def test_optimizer_state_may_be_dropped_whole_but_not_in_part():
    training = Strategy(dict.fromkeys(("v", "w", "adam_m.v", "adam_m.w"), WHOLE))
    with pytest.warns(OpledgerWarning, match="left out .*: adam_m.v, adam_m.w"):
        made = plan(training, Strategy(dict.fromkeys("vw", WHOLE)))
    assert made.transfers(0)[0].parameters == ("v", "w")
    with pytest.raises(PlanRefused, match=r"adam_m\.w"):
        plan(training, Strategy(dict.fromkeys(("v", "w", "adam_m.v"), WHOLE)))


def test_common_plans_what_both_have_and_says_what_it_left_out():
    with pytest.warns(OpledgerWarning, match="the source lacks 1 parameter .*: v"):
        made = plan(one([2], [0]), Strategy({"v": WHOLE, "w": WHOLE}), common=True)
    assert [each.parameters for each in made.transfers(0)] == [("w",)]


def test_bad_questions_are_refused():
    made = plan(one([2], [0]), one([3], [0]))
    for rank in (-1, 3):
        with pytest.raises(InvalidInput, match="outside 0 to 2"):
            made.sources(rank)
    with pytest.raises(InvalidInput, match="neither strategy has the shape of w"):
        made.transfers(0)[0].slices()
    with pytest.raises(InvalidInput, match=r"\[9\] does not fit"):
        made.transfers(0)[0].slices([9])
    with pytest.raises(InvalidInput, match="communication groups"):
        plan(Groups({"g": [0]}), one([2], [0]))


def test_public_pipeline_runs_reshard_both_ways(shared):
    four, eight = (
        load(shared / f"mindspore/public/mindformers_strategy_{n}_npus.ckpt") for n in (4, 8)
    )
    assert_reassembles(four, eight)
    assert_reassembles(eight, four)


def test_512_devices_to_8(shared):
    pangu = load(shared / "mindspore/public/pangu_alpha_13B_cktp_strategy.ckpt")
    serving = {
        name: replace(layout, dev_matrix=[8], opt_weight_shard_size=0)
        for name, layout in pangu.layouts.items()
    }
    assert plan(pangu, Strategy(serving)).sources(3) == list(range(3, 512, 8))
