"""Answers for what nobody measured, and the advice that goes with them."""

import json
import shlex
from pathlib import Path

import pytest

from opledger import Coverage, MigrationRefused, Rule, Snapshot, check, migrate
from opledger.domain.targets import Reader, TargetProfile
from tests.frameworks.paddle.builders import EXAMPLE, desc, desc_op, leaky, pir, pir_op, unary


def kinds(report):
    return {(finding.severity, finding.kind) for finding in report.findings}


def follow(cli, command):
    result = cli(*shlex.split(command)[1:])
    assert result.exit_code == 0, result.stdout + result.stderr
    return result


def test_an_unmeasured_patch_is_answered_from_its_minor_version_with_a_warning():
    report = check(desc(unary("relu")), "paddle@2.6.1")
    assert (report.verdict, report.target) == ("ok", "paddle@2.6.1")
    assert ("warning", "unmeasured-patch") in kinds(report)


def test_a_migration_to_an_unmeasured_patch_holds_on_every_measured_one():
    output = migrate(EXAMPLE, "paddle@3.2.9", "out").output
    assert {check(output, f"paddle@3.2.{patch}").verdict for patch in (0, 1, 2, 9)} == {"ok"}


def test_patches_that_disagree_give_unknown(ledger):
    rule = {"ops": {"program": "relu"}, "effect": "differs", "summary": "it changed"}
    ledger.add_rule(Rule(name="r", since="3.2.2", **rule), registry="paddle")
    model = desc(unary("relu"))
    assert check(model, "paddle@3.2.3", ledger=ledger).verdict == "unknown"
    assert check(model, "paddle@3.3.3", ledger=ledger).verdict == "differs"
    with pytest.raises(MigrationRefused):
        migrate(model, "paddle@3.2.3", "out", ledger=ledger)


@pytest.mark.parametrize(
    ("number", "name", "verdict"),
    [(1_008_004, "1.8.4", "ok"), (2_006_001, "2.6.1", "ok"), (3_004_000, "3.4.0", "unknown")],
)
def test_a_file_from_an_unmeasured_release_keeps_its_name(number, name, verdict):
    report = check(desc(unary("tanh"), release=number), "paddle@3.3.1")
    assert (report.verdict, report.saved_by) == (verdict, (name,))
    assert not any("--from" in (finding.hint or "") for finding in report.findings)


def test_the_newest_pir_version_is_not_taken_for_a_known_release_in_silence(cli):
    model = pir(leaky())
    assert "or a newer release" in " ".join(
        cli("check", model, "-t", "paddle@3.3.1").stdout.split()
    )
    assert not check(model, "paddle@3.3.1", source="3.3.1").may_be_newer
    assert not check(pir(leaky(tag="f32"), version=1), "paddle@3.0.0").may_be_newer


def test_a_minor_version_names_a_runtimes_newest_patch_and_paddles_first(ledger):
    profile = TargetProfile(measured_on="a rig", reads={"paddle": Reader(dialects=["program"])})
    for name in ("1.2.0", "1.2.10", "1.2.9", "1.3.0"):
        ledger.import_release(f"engine@{name}", Snapshot({"relu": ()}, facts=profile.as_facts()))
    model = desc(unary("relu"))
    assert check(model, "engine@1.2", ledger=ledger).target == "engine@1.2.10"
    assert [ledger.at(r).release.name for r in ("engine@1.2", "paddle@3.1")] == ["1.2.10", "3.1.0"]
    assert [check(model, f"paddle@{n}").target for n in ("3.1", "2.6")] == [
        "paddle@3.1.0",
        "paddle@2.6.2",
    ]


def test_a_release_known_from_its_sources_reports_what_they_show():
    node = desc_op("set_value", {"Input": "x"}, {"Out": "y"}, values=("scalar[]", [1.0]))
    report = check(desc(node, stamps={"set_value": 4}), "paddle@2.4.2")
    found = {finding.kind: finding for finding in report.findings}
    assert report.verdict == "fails"
    assert "cannot parse" in found["attribute-type"].message
    assert "checkpoint 4" in found["ignored-attribute"].message


def test_an_old_attribute_is_no_obstacle_at_its_default_and_is_one_elsewhere():
    def verdict(format):
        attrs = {"axis": ("int32", -1), "x_data_format": ("string", format)}
        node = desc_op("elementwise_add", {"X": "x", "Y": "x"}, {"Out": "y"}, **attrs)
        return check(desc(node, release=1_008_005), "paddle-lite@2.12").verdict

    assert (verdict(b""), verdict(b"NHWC")) == ("ok", "unknown")


def test_a_nan_that_paddle_cannot_read_fails_and_is_respelled():
    model = pir(leaky())
    program = model / "inference.json"
    program.write_text(program.read_text().replace('"D": 0.1', '"VD": "NaN"'))
    assert ("fails", "attribute-format") in kinds(check(model, "paddle@3.3.1"))
    output = migrate(model, "paddle@3.3.1", "out", allow_unknown=True).output
    assert '"VD":"NAN"' in (output / "inference.json").read_text()
    assert ("fails", "attribute-format") not in kinds(check(output, "paddle@3.3.1"))


@pytest.fixture(params=["pir", "program"])
def partly_known(request):
    """A node that needs a repair on 3.0.0, and an operator that nobody knows."""
    if request.param == "pir":
        return pir(leaky(), pir_op("mystery", [2], [3]), fetch=[3])
    return desc(unary("round", "x", "r"), unary("mystery", "r", "y"), release=3_003_001)


def test_allow_unknown_makes_the_known_repairs_and_lists_the_rest(partly_known, cli):
    with pytest.raises(MigrationRefused, match="--allow-unknown makes"):
        migrate(partly_known, "paddle@3.0.0", "out")
    printed = follow(cli, check(partly_known, "paddle@3.0.0").command).stdout
    assert "not known to compute the same" in printed
    receipt = json.loads(Path("m-3.0.0/opledger-receipt.json").read_bytes())
    assert any(rewrite["op"] for rewrite in receipt["rewrites"])
    assert [unknown.partition(":")[0] for unknown in receipt["unknowns"]] == ["mystery"]


def test_a_new_stamp_does_not_hide_what_was_unknown():
    model = desc(unary("round"), release=3_004_000)
    done = migrate(model, "paddle@3.0.0", "out", allow_unknown=True)
    assert [unknown.kind for unknown in done.unknowns] == ["unknown-source"]
    assert kinds(check("out", "paddle@3.0.0")) == {("unknown", "migrated-with-unknowns")}
    migrate("out", "paddle@3.3.1", "again", allow_unknown=True)
    assert check("again", "paddle@3.3.1").verdict == "unknown"


def test_a_new_opset_does_not_hide_what_was_unknown(ledger):
    onnx = pytest.importorskip("onnx")
    text = '<ir_version: 8, opset_import: ["": 16]> g (float[2] x) => (float[2] y) {y = Relu(x)}'
    onnx.save(onnx.parser.parse_model(text), "m.onnx")
    rule = {"ops": {"ai.onnx": "Relu"}, "effect": "unknown", "summary": "it may have changed"}
    ledger.add_rule(Rule(name="r", since="17", **rule), registry="onnx")
    migrate("m.onnx", "onnx@18", "out.onnx", ledger=ledger, allow_unknown=True)
    assert kinds(check("out.onnx", "onnx@18")) == {("unknown", "migrated-with-unknowns")}


def test_allow_unknown_accepts_nothing_that_is_known_to_be_wrong():
    model = desc(unary("lgamma", "x", "r"), unary("tan", "r", "y"))
    with pytest.raises(MigrationRefused, match="lgamma") as refusal:
        migrate(model, "paddle2onnx@1.1.0", "out", allow_unknown=True)
    assert "--allow-unknown" not in str(refusal.value)
    assert check(model, "paddle2onnx@1.1.0").command is None
    with pytest.raises(MigrationRefused, match="no data"):
        migrate(model, "paddle@9.9.9", "out", allow_unknown=True)


def test_hundreds_of_findings_take_a_few_lines_and_json_has_them_all(cli):
    model = desc(*(unary(f"mystery{number}") for number in range(300)))
    arguments = model, "--target", "paddle@3.0.0"
    for result in (cli("check", *arguments), cli("migrate", *arguments, "-o", "out")):
        assert "296 more of this kind" in result.stdout + result.stderr
        assert len((result.stdout + result.stderr).splitlines()) < 25
    assert len(cli("check", *arguments, "--format", "json").json[0]["findings"]) == 300


@pytest.fixture
def default_settings(ledger):
    """Default settings on which a steep leaky_relu crashes, and nothing else has run."""
    reader = Reader(dialects=["program"], follows="3.0.0")
    facts = TargetProfile(measured_on="a rig", reads={"paddle": reader}).as_facts()
    ignored = ["alpha", "input X", "the type of X", "the rank of X"]
    coverage = {
        op: Coverage(op=op, dialect="program", trials=[{"worked": {}, "ignored": ignored}])
        for op in ("feed", "fetch", "leaky_relu")
    }
    ledger.import_release(
        "paddle-onednn@3.0.0", Snapshot(coverage={"program": coverage}, facts=facts)
    )
    rule = Rule(
        name="steep",
        ops={"program": "leaky_relu"},
        effect="fails",
        summary="it crashes",
        when=[{"attr": "alpha", "eq": 0.5}],
        up=[{"do": "set_attr", "name": "alpha", "value": {"type": "float32", "value": 0.25}}],
    )
    ledger.add_rule(rule, registry="paddle-onednn")
    return "--target", "paddle@3.0.0", "--ledger", ledger.name


def test_default_settings_that_do_worse_are_named_under_the_verdict(cli, default_settings):
    model = desc(unary("leaky_relu", alpha=("float32", 0.5)))
    printed = cli("check", model, *default_settings)
    assert printed.exit_code == 0
    assert printed.stdout.splitlines()[1].strip().startswith("With default settings it fails")
    assert (
        "With default settings it fails"
        in cli("migrate", model, "-o", "o", *default_settings).stdout
    )
    worse = cli("check", model, *default_settings, "--format", "json").json[0]["default_settings"]
    assert (worse["target"], worse["verdict"]) == ("paddle-onednn@3.0.0", "fails")
    follow(cli, f"{worse['command']} --ledger {default_settings[-1]}")
    assert (
        cli("check", "m-3.0.0", *default_settings, "--format", "json").json[0]["default_settings"]
        is None
    )
