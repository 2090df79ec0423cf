"""One suite of rules, run on both frameworks. Each model is one leaky ReLU with a slope of 0.25."""

from pathlib import Path
from typing import NamedTuple

import pytest

from opledger import Coverage, MigrationRefused, Rule, Snapshot, check, migrate
from opledger.domain.targets import Reader, TargetProfile
from opledger.models import FRAMEWORKS
from tests.frameworks.paddle.builders import desc, unary


class Subject(NamedTuple):
    """The operator is the same in `saved`, `middle` and `target`, which are in that order."""

    registry: str
    dialect: str
    op: str
    saved: str
    middle: str
    target: str
    reader: Reader

    def model(self):
        if self.registry == "paddle":
            return desc(unary(self.op, alpha=("float32", 0.25)), release=2_006_002)
        onnx = pytest.importorskip("onnx")
        text = f"""<ir_version: 8, opset_import: ["": {self.saved}]>
            g (float[2] x) => (float[2] y) {{y = LeakyRelu<alpha=0.25>(x)}}"""
        onnx.save(onnx.parser.parse_model(text), "model.onnx")
        return Path("model.onnx")

    def slope(self, output):
        (framework,) = (each for each in FRAMEWORKS if each.registry == self.registry)
        program = framework.read(output if output.is_file() else output / "inference.pdmodel")
        (node,) = (node for node in program.nodes() if node.op == self.op)
        return node.attrs["alpha"].value


PADDLE = Subject(
    "paddle", "program", "leaky_relu", "2.6.2", "3.0.0", "3.1.1", Reader(dialects=["program"])
)
ONNX = Subject(
    "onnx",
    "ai.onnx",
    "LeakyRelu",
    "16",
    "17",
    "18",
    Reader(opsets={"ai.onnx": 18}, format_version=8),
)
HALVE = [{"do": "set_attr", "name": "alpha", "value": {"type": "float32", "value": 0.125}}]
QUARTER = [{"attr": "alpha", "eq": 0.25}]


@pytest.fixture(params=[PADDLE, ONNX], ids=lambda subject: subject.registry)
def subject(request):
    return request.param


@pytest.fixture
def ruled(subject, ledger):
    """Adds a rule, and returns the report and a function that migrates."""

    def add(registry=subject.registry, target=f"{subject.registry}@{subject.target}", **fields):
        fields = {"effect": "differs", "summary": "it is steeper", "when": QUARTER, **fields}
        ledger.add_rule(
            Rule(name="r", ops={subject.dialect: subject.op}, **fields), registry=registry
        )
        model = subject.model()

        def migrated(**options):
            return migrate(model, target, "out", ledger=ledger, **options)

        return check(model, target, ledger=ledger), migrated

    return add


def ours(report):
    return [(each.severity, each.fix) for each in report.findings if each.rule == "r"]


@pytest.fixture(params=["always", "no release", "since"])
def scope(request, subject):
    """Each way in which a rule comes to lie between the model and its target."""
    return {
        "always": {"direction": "always", "since": subject.saved},
        "no release": {},
        "since": {"since": subject.middle},
    }[request.param]


def test_a_rule_without_steps_blocks(ruled, scope):
    report, migrated = ruled(**scope)
    assert (report.verdict, ours(report)) == ("differs", [("differs", None)])
    with pytest.raises(MigrationRefused, match="it is steeper"):
        migrated()


def test_steps_repair_it(subject, ruled, scope):
    report, migrated = ruled(up=HALVE, **scope)
    assert ours(report) == [("differs", "lossless")]
    done = migrated()
    assert subject.slope(done.output) == 0.125
    assert [rewrite.rule for rewrite in done.rewrites if rewrite.op] == ["r"]


def test_a_rule_that_is_not_crossed_or_not_met_says_nothing(subject, ruled):
    assert ruled(since=subject.saved)[0].verdict == "ok"
    assert ruled(since=subject.middle, direction="down")[0].verdict == "ok"
    assert ruled(since=subject.middle, until=subject.target)[0].verdict == "ok"
    assert ruled(when=[{"attr": "alpha", "gt": 1}])[0].verdict == "ok"
    assert ruled(unless=QUARTER)[0].verdict == "ok"


def test_a_condition_that_cannot_be_answered_is_unknown(ruled, scope):
    report, migrated = ruled(when=[{"test": "nobody_registered_this"}], up=HALVE, **scope)
    assert (report.verdict, ours(report)) == ("unknown", [("unknown", None)])
    with pytest.raises(MigrationRefused):
        migrated()


def test_a_rule_for_another_engine_is_a_warning(subject, ruled, scope):
    report, migrated = ruled(engine="an accelerator", up=HALVE, **scope)
    assert (report.verdict, ours(report)) == ("ok", [("warning", None)])
    done = migrated()
    assert subject.slope(done.output) == 0.25
    assert "r" in [warning.rule for warning in done.warnings]


def test_lossy_steps_need_consent(subject, ruled, scope):
    report, migrated = ruled(up=HALVE, lossy=True, **scope)
    assert ours(report) == [("differs", "lossy")]
    with pytest.raises(MigrationRefused, match="--allow-lossy"):
        migrated()
    done = migrated(allow_lossy=True)
    assert subject.slope(done.output) == 0.125
    assert [rewrite.lossy for rewrite in done.rewrites if rewrite.op] == [True]


@pytest.mark.parametrize(
    "step",
    [
        {"do": "rewrite", "name": "nobody_registered_this"},
        {"do": "drop_attr", "name": "absent"},
        {**HALVE[0], "when": [{"attr": "alpha", "gt": 1}]},
    ],
)
def test_check_promises_no_fix_that_migrate_would_not_make(ruled, scope, step):
    report, migrated = ruled(up=[step], **scope)
    assert ours(report) == [("differs", None)]
    with pytest.raises(MigrationRefused):
        migrated()


@pytest.fixture
def runtime(subject, ledger):
    """Records a target on which the operator has these trials, and returns its ref."""

    def record(*trials):
        ops = {"feed": [{"worked": {}}], "fetch": [{"worked": {}}]}
        ops |= {subject.op: trials} if trials else {}
        coverage = {op: Coverage(op=op, dialect=subject.dialect, trials=ops[op]) for op in ops}
        profile = TargetProfile(measured_on="a rig", reads={subject.registry: subject.reader})
        snapshot = Snapshot(coverage={subject.dialect: coverage}, facts=profile.as_facts())
        ledger.import_release("engine@1", snapshot, replace=True)
        return "engine@1"

    return record


@pytest.mark.parametrize(
    ("trials", "verdict", "kind"),
    [
        ([], "unknown", "unmeasured-operator"),
        ([{"failed": [{"outcome": "fails"}]}], "fails", "failed-setting"),
        ([{"failed": [{"outcome": "differs"}]}], "differs", "failed-setting"),
        ([{"worked": {"alpha": ["7"]}}], "unknown", "untried-setting"),
    ],
)
def test_a_target_passes_nothing_that_it_was_not_seen_to_run(
    subject, ledger, runtime, trials, verdict, kind
):
    model, target = subject.model(), runtime(*trials)
    report = check(model, target, ledger=ledger)
    assert (report.verdict, [each.kind for each in report.findings]) == (verdict, [kind])
    with pytest.raises(MigrationRefused):
        migrate(model, target, "out", ledger=ledger)


def test_a_targets_own_rule_is_followed_and_its_result_is_held_to_the_coverage(
    subject, ledger, runtime, ruled, settings_seen
):
    target = runtime({"worked": settings_seen | {"alpha": ["between 0 and 1"]}})
    report, migrated = ruled(registry="engine", target=target, up=HALVE)
    assert ours(report) == [("differs", "lossless")]
    assert subject.slope(migrated().output) == 0.125

    runtime({"worked": settings_seen | {"alpha": ["7"]}})
    report, migrated = ruled(registry="engine", target=target, up=HALVE)
    assert ours(report) == [("differs", None)]
    with pytest.raises(MigrationRefused, match="not known to work where alpha is"):
        migrated(force=True)


@pytest.fixture
def settings_seen(subject, ledger, runtime, monkeypatch):
    """The node's settings, as its framework describes them."""
    seen = {}

    def spy(node, settings, *rest):
        seen.update({name: [setting.exact] for name, setting in settings.required.items()})

    with monkeypatch.context() as patch:
        patch.setattr("opledger.analysis.converter.coverage_finding", spy)
        check(subject.model(), runtime({"worked": {}}), ledger=ledger)
    return seen
