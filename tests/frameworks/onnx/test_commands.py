"""check, inspect, graph and migrate on .onnx files, as a user runs them."""

import hashlib
import json
from pathlib import Path

import pytest

import opledger
from opledger.domain.errors import InvalidInput, MigrationRefused, VerificationFailed
from opledger.domain.rules import Rule
from tests.frameworks.onnx.models import assert_same, inputs_for, model_of, np, onnx, saved
from tests.frameworks.onnx.rewrites.rewrite_cases import F3, SAME3, Y3

SOFTMAX = SAME3 + "{y = Softmax<axis=1>(x)}"
RELU = SAME3 + "{y = Relu(x)}"


def rule(op, dialect="ai.onnx", **fields):
    return Rule(ops={dialect: op}, summary="A test's rule.", **fields)


def test_check_names_the_change_and_the_outputs_that_it_reaches(cli):
    path = saved(f"({F3} x) => ({Y3} y, {Y3} z) {{y = Softmax<axis=1>(x) z = Relu(x)}}", 13)
    result = cli("check", path, "--target", "onnx@12", "--format", "json")
    assert (result.exit_code, result.json[0]["verdict"]) == (1, "fails")
    opset, softmax = result.json[0]["findings"]
    assert (opset["kind"], opset["fix"]) == ("opset", "lossless")
    assert (softmax["severity"], softmax["rule"], softmax["outputs"]) == (
        "differs",
        "Softmax-13",
        ["y"],
    )


def test_an_older_model_runs_as_it_is_and_gets_a_warning():
    report = opledger.check(saved(SOFTMAX, 11), "onnx@13")
    assert report.verdict == "ok"
    assert [(finding.severity, finding.op) for finding in report.findings] == [
        ("warning", "Softmax")
    ]


def test_the_ir_version_alone_can_stop_a_model():
    report = opledger.check(saved(RELU, 13, ir=10), "onnx@13")
    assert [(finding.kind, finding.fix) for finding in report.findings] == [
        ("ir-version", "lossless")
    ]


def test_inspect_gives_what_the_model_really_needs():
    details = opledger.inspect(saved(SAME3 + "{y = HardSwish(x)}", 22, ir=13)).details
    assert (details["lowest_opset"], details["lowest_ir_version"]) == (14, 7)
    assert details["lowest_opset_with_rewrites"] == 7


def test_graph_marks_a_finding_inside_a_subgraph(cli):
    branch = f"b () => ({Y3} p) {{p = Hardmax<axis=0>(x)}}"
    path = saved(
        f"({F3} x, bool c) => ({Y3} y) {{y = If(c) <then_branch={branch}, else_branch={branch}>}}",
        13,
    )
    (finding,) = (f for f in opledger.check(path, "onnx@12").findings if f.op)
    assert (set(finding.nodes), finding.outputs) == ({"0/then_branch/0", "0/else_branch/0"}, ("y",))
    assert cli("graph", path, "--target", "onnx@12").stdout.count("Hardmax") >= 2


def test_migrate_verifies_and_leaves_a_receipt(cli):
    path = saved(SOFTMAX, 13)
    before = path.read_bytes()
    result = cli("migrate", path, "--target", "onnx@11", "-o", "old.onnx", "--verify")
    assert result.exit_code == 0, result.stderr
    assert path.read_bytes() == before
    receipt = json.loads(Path("old.onnx.opledger-receipt.json").read_bytes())
    assert (
        receipt["outputs"][0]["sha256"] == hashlib.sha256(Path("old.onnx").read_bytes()).hexdigest()
    )
    assert receipt["verification"]["same"]
    assert receipt["rewrites"][0]["rule"] == "Softmax-13"


def test_verify_catches_a_wrong_rule_and_nothing_is_written(ledger):
    ledger.add_rule(rule("Softmax", name="Softmax-13", version=2, effect="same"), registry="onnx")
    with pytest.raises(VerificationFailed, match="largest difference"):
        opledger.migrate(saved(SOFTMAX, 13), "onnx@12", "old.onnx", ledger=ledger, verify=True)
    assert not list(Path().glob("*old.onnx*"))


def test_a_model_that_needs_nothing_comes_out_unchanged():
    path = saved(SOFTMAX, 13)
    assert not opledger.migrate(path, "onnx@13", "same.onnx").rewrites
    assert Path("same.onnx").read_bytes() == path.read_bytes()


def test_a_refusal_lists_every_blocker_and_the_nearest_opset():
    text = SAME3 + "<int64 a = {0}> {t = CumSum(x, a) y = Round(t)}"
    with pytest.raises(MigrationRefused) as refusal:
        opledger.migrate(saved(text, 13), "onnx@10", "old.onnx")
    assert [blocker.split(":")[0] for blocker in refusal.value.blockers] == ["CumSum", "Round"]
    assert refusal.value.nearest == "onnx@11"
    assert not Path("old.onnx").exists()


def test_a_step_without_a_rule_is_cannot_tell(ledger):
    ledger.add_rule(
        rule("Tanh", name="Tanh-13", version=2, direction="up", effect="same"), registry="onnx"
    )
    report = opledger.check(saved(SAME3 + "{y = Tanh(x)}", 13), "onnx@12", ledger=ledger)
    (finding,) = (finding for finding in report.findings if finding.op)
    assert (finding.severity, finding.kind) == ("unknown", "declared-change")
    with pytest.raises(MigrationRefused, match="nobody has classified"):
        opledger.migrate("model.onnx", "onnx@12", "old.onnx", ledger=ledger)


def test_a_custom_operator_is_unknown_until_a_rule_vouches_for_it(ledger):
    path = saved(SAME3 + "{y = com.microsoft.Gelu(x)}", 13, imports=', "com.microsoft": 1')
    assert opledger.check(path, "onnx@13", ledger=ledger).verdict == "unknown"
    ledger.add_rule(rule("Gelu", "com.microsoft", name="ours", effect="same"), registry="onnx")
    opledger.migrate(path, "onnx@11", "old.onnx", ledger=ledger)
    assert_same(str(path), "old.onnx", inputs_for(onnx.load(path)))


def test_rules_that_go_round_in_a_circle_end_in_a_refusal(ledger):
    steps = [{"do": "rewrite", "name": "compute_as", "args": {"type": "float"}}]
    ledger.add_rule(rule("Sinh", name="a", version=1, effect="fails", down=steps), registry="onnx")
    with pytest.raises(MigrationRefused, match="without end"):
        opledger.migrate(saved(SAME3 + "{y = Sinh(x)}", 22), "onnx@21", "old.onnx", ledger=ledger)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: data[:40], "truncated"),
        (lambda data: data[:-6], "declares no opset"),
        (lambda data: b"hello, world\n", "not an ONNX model"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (lambda data: data.replace(b"Relu", b"Re\xff\xfe"), "not UTF-8"),
        (lambda data: data[:-1] + b"\x63", "opset 99, which is newer"),
        (lambda data: b"\x08\x30" + data[2:], "IR version 48, which is newer"),
    ],
)
def test_a_bad_file_gets_its_cause_named(cli, damage, cause):
    path = saved(RELU, 13)
    path.write_bytes(damage(path.read_bytes()))
    result = cli("check", path, "--target", "onnx@13")
    assert result.exit_code == 2
    assert cause in result.stdout + result.stderr


@pytest.fixture
def external():
    """in/model.onnx, with its weights and even its axes in in/weights.bin."""
    model = model_of(
        "(float[a,64] x) => (float[?,?] y) {t = MatMul(x, w) y = ReduceMax(t, axes)}", 18
    )
    weights = np.random.default_rng(0).normal(size=(64, 64)).astype(np.float32)
    for name, array in {"w": weights, "axes": np.array([1])}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    whole = onnx.ModelProto.FromString(model.SerializeToString())
    Path("in").mkdir()
    onnx.save(
        model, "in/model.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0
    )
    return whole


@pytest.mark.parametrize(
    ("output", "data"), [("out/a.onnx", "out/weights.bin"), ("in/a.onnx", "in/a.onnx.data")]
)
def test_external_data_is_copied_byte_for_byte(external, output, data):
    before = Path("in/weights.bin").read_bytes()
    opledger.migrate("in/model.onnx", "onnx@13", output)
    assert Path(data).read_bytes() == Path("in/weights.bin").read_bytes() == before
    assert Path(output).stat().st_size < 1000
    onnx.checker.check_model(output, full_check=True)
    assert_same(external, output, inputs_for(external))


def relocate(location):
    model = onnx.load("in/model.onnx", load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location
    Path("in/model.onnx").write_bytes(model.SerializeToString())


@pytest.mark.parametrize("location", ["../outside.bin", "..\\outside.bin", "absolute", "link.bin"])
def test_external_data_outside_the_folder_is_refused(external, location):
    outside = Path("outside.bin").absolute()
    outside.write_bytes(Path("in/weights.bin").read_bytes())
    Path("in/link.bin").symlink_to(outside)
    relocate(str(outside) if location == "absolute" else location)
    with pytest.raises(InvalidInput, match="outside the model's folder"):
        opledger.migrate("in/model.onnx", "onnx@13", "out.onnx")


def test_missing_or_short_external_data_is_named(external):
    Path("in/weights.bin").write_bytes(b"short")
    with pytest.raises(InvalidInput, match=r"weights\.bin, which has only 5"):
        opledger.inspect("in/model.onnx")
    Path("in/weights.bin").unlink()
    with pytest.raises(InvalidInput, match=r"weights\.bin, which is missing"):
        opledger.inspect("in/model.onnx")
