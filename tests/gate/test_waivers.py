"""A waiver that is tied to a version, a value or a date covers no later change."""

from datetime import date, datetime, timedelta, timezone

import pytest

from opledger import InvalidInput
from opledger.frameworks.sources import Waiver, gate
from tests.sources.trees import commit, operator_file, write

MODE = {"rule": "default-changed", "op": "a", "name": "mode", "reason": "Agreed."}


def state(first, *later, signature=True):
    """An operator whose attribute had these defaults in turn."""
    steps = [f"{{checkpoint: n, action: [{{add_attr: mode, default: {first}}}]}}"]
    steps += (f"{{checkpoint: n, action: [{{modify_attr: mode, default: {d}}}]}}" for d in later)
    attrs = f"{{attrs: [{{name: mode, default: {(first, *later)[-1]}}}]}}" if signature else "null"
    return f"- {{op: a, signature: {attrs}, version: [{', '.join(steps)}]}}"


def waiver_file(keys, rule="default-changed"):
    return write("w.yaml", f"- {{rule: {rule}, op: a, name: mode, reason: Agreed., {keys}}}")


def run(old, new, waivers):
    return gate(write("old.yaml", old), write("new.yaml", new), waivers=waivers)


@pytest.mark.parametrize("signature", [True, False])
@pytest.mark.parametrize(
    "keys", ["version: 2", "old: bilinear", "new: nearest", "old: bilinear, new: nearest"]
)
def test_a_tied_waiver_covers_its_change_and_not_the_next(keys, signature):
    defaults = "bilinear", "nearest", "cubic"
    first, second, third = (state(*defaults[:n], signature=signature) for n in (1, 2, 3))
    report = run(first, second, waiver_file(keys))
    assert (report.exit_status("any,stale-waiver"), len(report.waived), report.notes) == (0, 1, ())
    report = run(second, third, waiver_file(keys))
    assert (report.exit_status(), len(report.stale_waivers)) == (1, 1)


def test_a_version_still_holds_after_an_unrelated_checkpoint():
    later = state(1, 2).removesuffix("]}") + ", {checkpoint: n, action: [{fix_bug: Edges.}]}]}"
    assert run(state(1), later, waiver_file("version: 2")).findings == ()


@pytest.mark.parametrize(
    ("default", "written", "covered"),
    [
        ("{type: float32, value: 1e-5}", "1e-5", True), ("1", "true", False), ("0", "false", False),
        ("'1'", "1", False), ("null", "None", True), ("null", "x", False), ("1", "null", False),
        ("{type: 'int32[]', value: []}", "[]", True), ("[1, 2]", "[1, 2]", True),
        (".nan", ".nan", True),
    ],
)  # fmt: skip
def test_values_are_compared_exactly(default, written, covered):
    def file(value):
        return f"- {{op: a, signature: {{attrs: [{{name: mode, {value}}}]}}}}"

    new = file(f"default: {default}" + (", type: string" if default == "null" else ""))
    report = run(file("default: x"), new, waiver_file(f"new: {written}"))
    assert ("default-changed" not in [finding.rule for finding in report.findings]) == covered


def test_a_change_of_type_is_tied_to_the_types():
    old, new = (operator_file(f"{{name: mode, type: {t}}}", op="a") for t in ("int32", "int64"))
    assert len(run(old, new, waiver_file("old: int32, new: int64", "type-changed")).waived) == 1
    assert run(old, new, waiver_file("new: string", "type-changed")).waived == ()


def test_a_waiver_of_one_old_value_hides_nothing_against_an_earlier_release():
    commit({"ops.yaml": state("area")}, tag="v1")
    commit({"ops.yaml": state("area", "bilinear")}, tag="v2")
    write("ops.yaml", state("area", "bilinear", "nearest"))
    report = gate("HEAD", "ops.yaml", transitive=True, waivers=[Waiver(**MODE, old="bilinear")])
    assert [finding.against for finding in report.findings] == [("v1",)]


@pytest.mark.parametrize(("days", "status"), [(1, 0), (0, 0), (-1, 1)])
def test_a_waiver_holds_through_its_last_day(days, status):
    last_day = datetime.now(timezone.utc).date() + timedelta(days)
    assert run(state(1), state(1, 2), [Waiver(**MODE, expires=last_day)]).exit_status() == status


def test_an_expired_waiver_is_reported_as_such(cli):
    report = run(state(1), state(1, 2), waiver_file("expires: 2020-03-01"))
    assert [waiver.expires for waiver in report.expired_waivers] == [date(2020, 3, 1)]
    command = "gate", "old.yaml", "new.yaml", "--waivers", "w.yaml"
    assert "expired after 2020-03-01" in cli(*command).stderr
    assert "expired after 2020-03-01" in cli(*command, "--format", "github").stdout
    (stale,) = cli(*command, "--format", "json").json["stale_waivers"]
    assert (stale["expires"], stale["expired"]) == ("2020-03-01", True)


def test_an_untied_waiver_is_told_how_to_be_tied():
    (note,) = run(state(1), state(1, 2), [Waiver(**MODE)]).notes
    assert "add `version: 2`" in note


@pytest.mark.parametrize(
    ("keys", "rule", "message"),
    [
        ("expires: 01/02/2027", "default-changed", "YYYY-MM-DD"),
        ("expires: 2027-02-30", "default-changed", "YYYY-MM-DD"),
        ("expires: 86400", "default-changed", "YYYY-MM-DD"),
        ("expires: ", "default-changed", "`expires` is blank"),
        ("version: ", "default-changed", "`version` is blank"),
        ("version: 1.2", "default-changed", "version 1.2"),
        ("new: 1", "attribute-removed", "to a `version`"),
    ],
)
def test_a_limit_that_cannot_hold_is_refused(keys, rule, message):
    with pytest.raises(InvalidInput, match=f"w.yaml:1: .*{message}"):
        run(state(1), state(1), waiver_file(keys, rule))
