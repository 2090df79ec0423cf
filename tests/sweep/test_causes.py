from hypothesis import given
from hypothesis import strategies as st

from opledger.domain.coverage import UNDETERMINED, Failure, NodeSettings, Setting
from opledger.sweep.causes import Observation, narrowed, summarise, vouches_for


def node(type="float", **details):
    literal = {name: Setting.literal(str(value)) for name, value in details.items()}
    return NodeSettings({"type": Setting.literal(type)}, literal)


def works(**settings):
    return Observation(node(**settings), "works")


def differs(**settings):
    return Observation(node(**settings), "differs")


def test_a_type_that_failed_is_certain_and_one_not_tried_is_not_vouched_for():
    trials = summarise([works(), Observation(node("int8"), "fails", "no kernel")])
    assert trials.failed == (Failure(settings={"type": "int8"}, outcome="fails", says="no kernel"),)
    assert vouches_for(trials, node())
    assert not vouches_for(trials, node("double"))


def test_one_cause_accounts_for_all_the_runs_that_share_it():
    runs = [
        (differs if ceil and pad else works)(ceil=ceil, pad=pad, rank=rank)
        for ceil in (0, 1)
        for pad in (0, 1)
        for rank in (3, 4)
    ]
    trials = summarise(runs)
    assert trials.failed == (Failure(settings={"ceil": "1", "pad": "1"}, outcome="differs"),)
    assert vouches_for(trials, node(ceil=0, pad=UNDETERMINED, rank=5))
    assert not vouches_for(trials, node(ceil=1, pad=UNDETERMINED, rank=5))


def test_causes_that_cannot_be_told_apart_are_all_doubted_and_none_is_certain():
    trials = summarise([works(rank=4, axis=0), differs(rank=5, axis=1)])
    assert {failure.outcome for failure in trials.failed} == {"unknown"}
    assert not vouches_for(trials, node(rank=5, axis=0))
    assert not vouches_for(trials, node(rank=4, axis=1))


def test_a_fault_that_depends_on_the_values_puts_every_form_in_doubt():
    trials = summarise([works(rank=4), works(rank=2), differs(rank=4), works(type="double")])
    assert not vouches_for(trials, node(rank=2))
    assert vouches_for(trials, node("double"))


def test_an_operator_that_never_loaded_fails_outright():
    trials = summarise([Observation(node(), "fails", "no such layer")])
    assert trials.worked is None
    assert trials.failed == (Failure(outcome="fails", says="no such layer"),)


def test_a_pattern_is_narrowed_only_by_those_that_share_its_neighbours():
    others = [works(after="Conv", rank=4), works(after="Pad", rank=3)]
    found = narrowed(differs(after="Conv", rank=3), {"after": "Conv"}, others)
    assert found.settings == {"after": "Conv", "rank": "3"}


RUNS = st.builds(
    lambda outcome, type, details: Observation(node(type, **details), outcome),
    st.sampled_from(["works", "works", "fails", "differs", "unknown"]),
    st.sampled_from(["float", "int8"]),
    st.dictionaries(st.sampled_from("abcde"), st.integers(0, 1)),
)


@given(st.lists(RUNS, min_size=1, max_size=25))
def test_no_broken_run_is_vouched_for_and_no_working_one_condemned(runs):
    trials = summarise(runs)
    for run in runs:
        if run.outcome == "works":
            matching = (f for f in trials.failed if f.matches(run.settings.with_details()))
            assert all(failure.outcome == "unknown" for failure in matching)
        else:
            assert not vouches_for(trials, run.settings)
