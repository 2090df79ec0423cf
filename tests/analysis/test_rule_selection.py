import pytest

from opledger import OpVersionDesc, Rule, Snapshot
from opledger.analysis.rules import select_rules
from opledger.analysis.target import Timelines


def selected(source, target, stamp=None):
    return select_rules(target.timeline.rules("op", "d"), "op", [source], target, stamp)


@pytest.fixture
def crossed(ledger):
    for name in ("1", "2", "3", "4", "5"):
        ledger.import_release(f"kit@{name}", Snapshot({"op": ()}, facts={"measured_on": "a rig"}))

    def between(source, target, **rules):
        for name, fields in rules.items():
            rule = Rule(name=name, ops={"d": "op"}, effect="differs", summary="", **fields)
            ledger.add_rule(rule, registry="kit")
        timeline = Timelines(ledger)["kit"]
        found = selected(timeline.release(source), timeline.release(target))
        return " ".join(f"{c.rule.name}:{c.direction}{'?' if c.doubt else ''}" for c in found)

    return between


def test_a_change_that_was_taken_back_cancels_out(crossed):
    assert crossed("1", "2", r={"since": 2, "until": 4}) == "r:up"
    assert crossed("3", "1") == crossed("3", "4") == "r:down"
    assert crossed("5", "2") == "r:up"
    assert crossed("1", "4") == crossed("2", "3") == ""


def test_a_release_without_data_is_in_doubt_only_next_to_the_change(crossed):
    assert crossed("2.5", "4", r={"since": 3}) == "r:up?"
    assert crossed("2.5", "1") == "r:down?"
    assert crossed("1.5", "4") == "r:up"
    assert crossed("3.5", "4") == crossed("2.5", "2.5") == ""
    assert crossed("2", "4", r={"after": 1, "since": 3}) == "r:up?"


def test_direction_limits_a_rule(crossed):
    rules = {way: {"since": 3, "direction": way} for way in ("up", "down", "always")}
    assert crossed("1", "3", **rules) == "up:up always:up"
    assert crossed("3", "1") == "down:down"
    assert crossed("3", "3") == "always:up"


def test_rules_come_in_the_order_that_a_migration_meets_them(crossed):
    assert crossed("1", "5", late={"since": 4}, early={"since": 2}) == "early:up late:up"
    assert crossed("5", "1") == "late:down early:down"


def test_a_rule_may_name_only_its_checkpoint(ledger):
    operator = ledger.register("op")
    ledger.release("local@old")
    operator.add_checkpoint("Fix it.", OpVersionDesc().bugfix_with_behavior_changed("Fixed."))
    ledger.release("local@new")
    ledger.add_rule(Rule(name="r", ops={"d": "op"}, effect="differs", summary="", version=1))
    timeline = Timelines(ledger)["local"]
    old, new = timeline.releases()
    assert [each.direction for each in selected(new, old)] == ["down"]
    assert selected(old, new, stamp=1) == []
