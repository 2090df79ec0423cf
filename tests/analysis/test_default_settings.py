"""Which result is kept, when the source or the target runs with its default settings."""

import pytest

from opledger import Coverage, InvalidInput, MigrationRefused, check, migrate
from tests.frameworks.paddle.builders import EXAMPLE, desc, unary
from tests.frameworks.paddle.followers import add_release

OLD, NEW = "paddle-onednn@2.6.2", "paddle-onednn@3.3.1"


@pytest.fixture
def ledger(ledger):
    for ref in (OLD, "paddle-onednn@3.0.0", NEW):
        add_release(ledger, ref)
    return ledger


def rules_hit(model, source, target, ledger):
    findings = check(model, target, source=source, ledger=ledger).findings
    return {(each.rule, each.severity, each.fix) for each in findings if each.blocks}


def softplus():
    return unary("softplus", "x", "s", beta=("float32", 1.0), threshold=("float32", 2.0))


@pytest.mark.parametrize(
    ("source", "target", "rule"),
    [
        (None, OLD, "round-ties-to-even"),
        (None, NEW, "round-ties"),
        (OLD, OLD, None),
        (OLD, "paddle-onednn@3.0.0", None),
        (OLD, NEW, None),
        (OLD, "paddle@3.3.1", None),
        (OLD, "paddle@3.0.0", "round-ties-to-even"),
    ],
)
def test_ties_are_broken_as_on_the_source(ledger, source, target, rule):
    expected = {(rule, "differs", "lossless")} if rule else set()
    assert rules_hit(desc(unary("round")), source, target, ledger) == expected


def test_a_node_that_the_source_s_settings_do_not_touch_keeps_its_release_s_rule(ledger):
    model = desc(unary("round"), dtype=6)  # float64
    assert rules_hit(model, OLD, NEW, ledger) == {("round-ties", "differs", "lossless")}


def test_a_migration_leaves_what_both_sides_compute_alike(ledger):
    model = desc(softplus(), unary("hard_shrink", "s", threshold=("float32", 0.5)))
    kept = migrate(model, NEW, "kept", source=OLD, ledger=ledger)
    assert "softplus" not in {rewrite.op for rewrite in kept.rewrites}
    assert "hard_shrink" in {rewrite.op for rewrite in kept.rewrites}
    assert "softplus" in {each.op for each in migrate(model, NEW, "o", ledger=ledger).rewrites}


def test_a_departure_that_no_rewrite_reproduces_is_refused(ledger):
    model = desc(softplus(), fetch="s")
    found = rules_hit(model, OLD, "paddle@2.6.2", ledger)
    assert found == {("softplus-ignores-threshold", "differs", None)}
    with pytest.raises(MigrationRefused):
        migrate(model, "paddle@2.6.2", "out", source=OLD, ledger=ledger)


def test_a_node_that_was_never_run_on_the_source_is_unknown(ledger):
    ran = {op: Coverage(op=op, dialect="program", trials=[{"worked": {}}]) for op in ("feed",)}
    add_release(ledger, "paddle-onednn@3.1.0", coverage={"program": ran})
    model = desc(unary("relu"), release=3_001_000)
    assert check(model, NEW, ledger=ledger).verdict == "ok"
    report = check(model, NEW, source="paddle-onednn@3.1.0", ledger=ledger)
    assert report.verdict == "unknown"
    assert "relu" in {finding.op for finding in report.findings}


def test_the_source_is_not_asked_about_an_attribute_that_only_the_target_has():
    """thresholded_relu gained `value` in 3.0.0."""
    model = desc(unary("thresholded_relu", threshold=("float32", 1.0)))
    assert check(model, "paddle-onednn@3.3.1", source="paddle-onednn@2.6.2").verdict == "ok"


def test_a_source_that_nobody_measured_is_unknown(ledger):
    model = desc(unary("relu"), release=2_004_002)
    assert check(model, NEW, source="paddle-onednn@2.4.2", ledger=ledger).verdict == "unknown"


def test_a_result_of_default_settings_is_not_taken_to_the_other_format(ledger):
    with pytest.raises(MigrationRefused, match="cannot be migrated"):
        migrate(EXAMPLE, OLD, "out", source=NEW, ledger=ledger)


def test_a_consumer_is_no_source(ledger):
    with pytest.raises(InvalidInput, match="cannot have saved"):
        check(EXAMPLE, NEW, source="paddle-lite@2.12", ledger=ledger)


def test_the_example_is_repaired_for_the_release_that_saved_it(ledger):
    found = rules_hit(EXAMPLE, None, NEW, ledger)
    assert found == {("leaky_relu-after-convolution", "fails", "lossless")}
    assert rules_hit(migrate(EXAMPLE, NEW, "out", ledger=ledger).output, None, NEW, ledger) == set()
