import pytest

from opledger import InvalidInput, OpVersionDesc, PassCapability
from opledger.frameworks.sources import pass_report

FUSE = PassCapability.of("fuse", ["conv <= 1", "relu == 0"], ["conv >= 3", "relu != 1"])


@pytest.mark.parametrize(
    ("versions", "compatible"),
    [
        ({}, True),
        ({"conv": 1}, True),
        ({"conv": 2}, False),
        ({"conv": 3}, True),
        ({"conv": 1, "relu": 2}, False),
        ({"conv": 3, "relu": 1}, False),
        ({"conv": 3, "relu": 2}, True),
    ],
)
def test_all_of_a_combination_and_any_of_the_combinations(versions, compatible):
    assert FUSE.evaluate(versions).compatible is compatible


def test_no_combination_and_an_empty_one_are_both_compatible():
    assert PassCapability.of("any").evaluate({"conv": 9}).compatible
    assert PassCapability.of("any", ["conv == 0"], []).evaluate({"conv": 9}).compatible


@pytest.mark.parametrize("text", ["conv < 1", "conv <= -1", "<= 1", " == 1", "conv <= 1.5"])
def test_a_bad_constraint_is_refused(text):
    with pytest.raises(InvalidInput):
        PassCapability.of("fuse", [text])


def test_a_pass_declared_through_the_library_says_why_it_is_off(ledger, cli):
    ledger.declare_pass(FUSE)
    conv = ledger.register("conv").add_checkpoint("One.", OpVersionDesc().new_input("A"))
    ledger.release("local@1")
    conv.add_checkpoint("Two.", OpVersionDesc().new_input("B"))
    assert pass_report(ledger, "local@1").passes[0].compatible
    result = cli("passes", "--ledger", "ops.db", "--format", "json")
    assert (result.exit_code, result.json[0]["compatible"]) == (0, False)
    assert (
        result.json[0]["reason"] == "needs conv <= 1 (it is at 2), or else conv >= 3 (it is at 2)"
    )
    assert cli("passes", "fuse", "--ledger", "ops.db").exit_code == 1
    assert cli("passes", "fuse", "--at", "local@1", "--ledger", "ops.db").exit_code == 0


def test_a_pass_that_was_never_declared_is_incompatible(ledger):
    ledger.declare_pass(FUSE)
    report = pass_report(ledger, names=["fuze"])
    assert not report.passes[0].compatible
    assert "Did you mean fuse" in report.notes[0]


def incompatible(result):
    return {status["name"] for status in result.json if not status["compatible"]}


def test_the_catalogue_answers_for_paddle_2_6_2(cli):
    assert incompatible(cli("passes", "--at", "paddle@2.6.2", "--format", "json")) == {
        "conv2d_bias_fuse_pass",
        "embedding_fc_lstm_fuse_pass",
        "redundant_unsqueeze_squeeze_elimination_pass",
    }


def test_a_release_without_capabilities_cannot_tell(cli):
    result = cli("passes", "--at", "paddle@3.3.1")
    assert result.exit_code == 3
    assert "--at paddle@2.6.2" in result.stderr


def test_a_model_is_judged_by_its_own_stamps(cli, shared):
    def run(model):
        path = shared / "paddle" / "models" / model
        return cli("passes", "--at", "paddle@2.6.2", "--model", path, "--format", "json")

    assert "conv2d_bias_fuse_pass" in incompatible(run("2.6.2/roll"))
    assert "conv2d_bias_fuse_pass" not in incompatible(run("1.8.5/roll"))
    assert "has no stamps" in run("1.8.5/roll").stderr
    assert "has no operator version stamps" in run("3.3.1-pir/roll").stderr
