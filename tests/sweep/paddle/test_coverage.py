from opledger.domain.coverage import ABSENT, Failure, Setting
from opledger.sweep.paddle.comparing import RunDifference
from opledger.sweep.paddle.coverage import summarise
from opledger.sweep.paddle.nodes import SweptNode

CRASH, WRONG = RunDifference("fails", "it crashes"), RunDifference("differs", "a result differs")


def node(op, details=(), **required):
    def literal(settings):
        return frozenset((name, Setting.literal(value)) for name, value in dict(settings).items())

    return SweptNode("pir", op, literal(required), literal(details))


def trials(worked, failed=()):
    return {op: each.trials[0] for op, each in summarise(worked, failed)["pir"].items()}


def test_the_values_that_worked_are_listed_and_so_is_their_absence():
    found = trials([node("pool", mode="max"), node("pool", mode="avg", ceil="true"), node("data")])
    assert found.keys() == {"pool"}
    assert found["pool"].worked == {"ceil": (ABSENT, "true"), "mode": ("avg", "max")}


def test_a_run_with_a_second_result_vouches_for_a_node_without():
    (found,) = trials([node("topk", **{"result indices": "used"})]).values()
    assert found.worked == {"result indices": (ABSENT, "used")}


def test_the_setting_that_all_failures_share_is_their_cause():
    worked = [node("resize", mode=mode, corners="false") for mode in "abc"] + [node("relu")]
    failed = [([node("relu"), node("resize", mode=mode, corners="true")], WRONG) for mode in "abc"]
    found = trials(worked, failed)
    assert found["resize"].failed == (Failure(settings={"corners": "true"}, outcome="differs"),)
    assert found["relu"].failed == ()


def test_a_fused_pair_is_told_from_its_operators_alone():
    after = {"the source of x": "conv2d"}
    worked = [node("conv2d"), *(node("leaky", slope=slope) for slope in "123")]
    failed = [([node("conv2d"), node("leaky", after, slope=slope)], CRASH) for slope in "123"]
    expected = Failure(settings=after, outcome="fails", says="it crashes")
    assert trials(worked, failed)["leaky"].failed == (expected,)


def test_settings_that_only_fail_together_are_named_together():
    worked = [node("pool", mode="max", ceil="true"), node("pool", mode="avg", ceil="false")]
    found = trials(worked, [([node("pool", mode="avg", ceil="true")], WRONG)])
    assert found["pool"].failed == (Failure(settings={"ceil": "true", "mode": "avg"}),)


def test_a_failure_that_no_setting_explains_puts_such_nodes_in_doubt():
    same = node("sort", stable="false")
    found = trials([same, node("sort", stable="true")], [([same], WRONG)] * 5)
    assert found["sort"].failed == (Failure(settings={"stable": "false"}, outcome="unknown"),)


def test_an_operator_that_never_worked_fails():
    found = trials([], [([node("gru")], CRASH)] * 3)["gru"]
    assert (found.worked, found.failed) == (None, (Failure(outcome="fails", says="it crashes"),))
