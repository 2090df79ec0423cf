import json

import pytest

from opledger import MigrationRefused, Signature, Snapshot, check, migrate
from opledger.frameworks.paddle.consumers import Aspect
from opledger.frameworks.paddle.formats.reader import read_program
from tests.frameworks.paddle.builders import desc, leaky, pir, unary
from tools.catalog.consumers import signature_of, sort_nodes

CONSUMERS = ["paddle-lite@2.10", "paddle-lite@2.12", "paddle2onnx@1.1.0"]


def kinds(report):
    return {finding.kind for finding in report.findings if finding.blocks}


@pytest.mark.parametrize("consumer", CONSUMERS)
def test_an_omitted_attribute_fails_and_is_restored(consumer):
    model = desc(unary("swish"))
    assert check(model, consumer).verdict == "fails"
    output = migrate(model, consumer, "out").output
    (swish,) = (n for n in read_program(output / "inference.pdmodel").nodes() if n.op == "swish")
    assert swish.attrs == {"beta": ("float32", 1.0)}
    assert check(output, consumer).verdict == "ok"


def test_only_the_older_paddle_lite_needs_a_dropout_seed():
    model = desc(
        unary(
            "dropout",
            dropout_prob=("float32", 0.3),
            is_test=("bool", True),
            dropout_implementation=("string", b"upscale_in_train"),
        )
    )
    assert [check(model, consumer).verdict for consumer in CONSUMERS] == ["fails", "ok", "ok"]


@pytest.mark.parametrize("consumer", CONSUMERS)
def test_the_output_says_what_is_not_covered(consumer, cli):
    result = cli("check", desc(unary("relu")), "--target", consumer)
    assert result.exit_code == 0
    assert "does not cover" in result.stdout


@pytest.mark.parametrize(
    ("node", "options", "verdict", "kind"),
    [
        (unary("lgamma"), {}, "fails", "missing-operator"),
        (unary("tan"), {}, "unknown", "unmeasured-operator"),
        (unary("relu"), {"dtype": 6}, "unknown", "untried-setting"),
        (unary("relu", novel=("int32", 1)), {}, "unknown", "untried-setting"),
        (unary("leaky_relu"), {}, "unknown", "untried-setting"),
        (unary("leaky_relu", alpha=("float32", -1)), {}, "unknown", "untried-setting"),
        (
            unary("leaky_relu", alpha=("float32", 2)),
            {"release": 1_008_005},
            "unknown",
            "changed-behaviour",
        ),
    ],
)
def test_nothing_is_ok_without_evidence(node, options, verdict, kind):
    model = desc(node, **options)
    report = check(
        model, "paddle2onnx@1.1.0", source="paddle@1.8.5" if "release" in options else None
    )
    assert (report.verdict, kinds(report)) == (verdict, {kind})
    with pytest.raises(MigrationRefused):
        migrate(
            model,
            "paddle2onnx@1.1.0",
            "out",
            source="paddle@1.8.5" if "release" in options else None,
        )


def test_a_pir_model_is_refused():
    with pytest.raises(MigrationRefused, match="reads only ProgramDesc"):
        migrate(pir(leaky()), "paddle-lite@2.12", "out")


def test_a_combination_that_failed_is_unknown_though_each_part_worked(ledger):
    ports = {"input X": ["computed"], "the type of X": ["float32"], "the rank of X": ["1 to 4"]}
    worked = {**ports, "a": ["true", "false"], "b": ["true", "false"]}
    traits = {"worked": json.dumps(worked), "failed": json.dumps([{"a": "true", "b": "true"}])}
    signatures = {op: Signature(op=op, dialect="program") for op in ("feed", "fetch")}
    signatures["mix"] = Signature(op="mix", dialect="program", traits=traits)
    facts = {"consumes": "paddle", "measured_on": "a tool"}
    ledger.import_release("tool@1", Snapshot(signatures={"program": signatures}, facts=facts))
    for b, found in ((False, set()), (True, {"failed-setting"})):
        model = desc(unary("mix", a=("bool", True), b=("bool", b)))
        assert kinds(check(model, "tool@1", ledger=ledger)) == found


def described(op="mix", **values):
    aspects = {
        name: Aspect(str(value), "positive" if type(value) is int else str(value))
        for name, value in values.items()
    }
    return op, aspects, aspects


def test_one_value_stands_for_itself_and_two_for_their_kind():
    signature = signature_of("mix", [described(a=1, b=2), described(a=1, b=3, c=4)], [], {})
    assert json.loads(signature.traits["worked"]) == {
        "a": ["1"],
        "b": ["positive"],
        "c": ["4", "absent"],
    }


def test_a_failure_is_blamed_on_the_node_that_is_new_and_on_what_sets_it_apart():
    good = [described("relu"), described(a="x", b="p", c="k"), described(a="y", b="q", c="k")]
    bad = described(a="x", b="q", c="k")
    worked, failed = sort_nodes([("", good), ("crashed", [described("relu"), bad])])
    assert dict(failed) == {"mix": [bad]}
    signature = signature_of("mix", worked["mix"], failed["mix"], {})
    assert json.loads(signature.traits["failed"]) == [{"a": "x", "b": "q"}]


def test_wrong_numbers_are_not_excused_by_the_shape_of_the_input():
    def rounding(axes):
        return "round", described(a="x")[1], described(a="x", axes=axes)[1]

    worked, failed = sort_nodes([("", [rounding("4")]), ("output 0 differs in 1", [rounding("2")])])
    signature = signature_of("round", worked["round"], failed["round"], {})
    assert json.loads(signature.traits["failed"]) == [{}]
