import json

import pytest

from opledger import MigrationRefused, Signature, Snapshot, check, migrate
from opledger.frameworks.paddle.formats.reader import read_program
from tests.frameworks.paddle.builders import desc, leaky, pir, unary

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
        (unary("gaussian_random"), {}, "unknown", "unmeasured-operator"),
        (unary("data_norm"), {}, "unknown", "untried-setting"),
        (unary("relu"), {"dtype": 6}, "unknown", "untried-setting"),
        (unary("relu", novel=("int32", 1)), {}, "unknown", "untried-setting"),
        (unary("leaky_relu", alpha=("float32", float("inf"))), {}, "unknown", "untried-setting"),
    ],
)
def test_nothing_is_ok_without_evidence(node, options, verdict, kind):
    model = desc(node, **options)
    report = check(model, "paddle2onnx@1.1.0")
    assert (report.verdict, kinds(report)) == (verdict, {kind})
    with pytest.raises(MigrationRefused):
        migrate(model, "paddle2onnx@1.1.0", "out")


@pytest.mark.parametrize(
    ("node", "source", "kind"),
    [
        (unary("leaky_relu"), "paddle@2.6.2", "untried-setting"),
        (unary("leaky_relu", alpha=("float32", 2)), "paddle@1.8.5", "changed-behaviour"),
    ],
)
def test_a_node_without_evidence_is_replaced_by_nodes_that_have_it(node, source, kind):
    model = desc(node)
    report = check(model, "paddle2onnx@1.1.0", source=source)
    assert (report.verdict, kinds(report)) == ("unknown", {kind})
    migrate(model, "paddle2onnx@1.1.0", "out", source=source)
    assert check("out", "paddle2onnx@1.1.0").verdict == "ok"


def test_a_pir_model_is_converted():
    migrate(pir(leaky()), "paddle-lite@2.12", "out")
    report = check("out", "paddle-lite@2.12")
    assert (report.format, report.verdict) == ("ProgramDesc", "ok")


def test_coverage_that_an_older_ledger_keeps_in_traits_still_counts(ledger):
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


def test_squeezing_a_longer_axis_is_doubted_on_paddle2onnx():
    report = check(desc(unary("squeeze2", axes=("int32[]", [1]))), "paddle2onnx@1.3.1")
    assert "squeeze-of-a-wider-axis" in {finding.rule for finding in report.findings}
