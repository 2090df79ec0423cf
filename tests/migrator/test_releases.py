"""Migrating between a ledger's releases, and placing `since` rules by a stamp."""

import pytest

from opledger import (
    Ledger,
    MigrationRefused,
    Migrator,
    NotFound,
    OpledgerWarning,
    OpVersionDesc,
    Rule,
)
from tests.ledger.samples import snapshot
from tests.migrator.test_migrator import blockers, load, node

D = OpVersionDesc
STEPS = {
    "up": [{"do": "map_attr", "name": "base", "values": [[100, 2]]}],
    "down": [{"do": "map_attr", "name": "base", "values": [[2, 100]]}],
}


@pytest.fixture
def ruled(ledger):
    """1.0 and 1.1 have one stamp. 2.0 renames rope's attribute, and 3.0 changes only gelu."""
    rope = ledger.register("rope").add_checkpoint("", D().new_attr("theta", "", 100))
    ledger.release("local@1.0")
    ledger.release("local@1.1")
    rope.add_checkpoint("", D().rename_attr("theta", "base"))
    ledger.release("local@2.0")
    ledger.register("gelu").add_checkpoint("", D().new_attr("fast", "", False))
    ledger.release("local@3.0")

    def with_rule(since, **fields):
        fields = {"effect": "differs", "summary": "a logarithm", "since": since, **fields}
        ledger.add_rule(Rule(name="r", ops={"default": "rope"}, **fields))
        return Migrator(ledger)

    return with_rule


@pytest.mark.parametrize("since", ["2.0", "3.0"])
@pytest.mark.parametrize("old", ["local@1.0", {"rope": 1}])
def test_a_since_rule_runs_both_ways_under_the_names_of_its_release(ruled, since, old):
    migrator = ruled(since, when=[{"attr": "base", "present": True}], **STEPS)
    assert migrator.version_map("local@1.0") == {"rope": 1}
    assert migrator.migrate([node("rope", theta=100)], old) == [node("rope", base=2)]
    stamp = migrator.version_map()
    assert migrator.migrate([node("rope", base=2)], stamp, old) == [node("rope", theta=100)]


def test_the_other_operators_in_a_stamp_place_it(ruled):
    migrator = ruled("3.0", **STEPS)
    assert migrator.migrate([node("rope", base=100)], {"rope": 2}) == [node("rope", base=2)]
    stamp = migrator.version_map()
    assert migrator.migrate([node("rope", base=100)], stamp) == [node("rope", base=100)]


@pytest.mark.parametrize("effect", ["same", "differs"])
def test_a_stamp_from_either_side_of_a_rule_is_refused_and_a_release_is_not(ruled, effect):
    steps = [{"do": "set_attr", "name": "theta", "value": 2}]
    migrator = ruled("1.1", effect=effect, up=steps, down=steps)
    for saved, to in (({"rope": 1}, "local@2.0"), ("local@2.0", {"rope": 1})):
        assert "versions do not show" in blockers(migrator, [node("rope")], saved, to)[0]
    assert migrator.migrate([node("rope")], "local@1.1") == [node("rope")]
    assert migrator.migrate([node("rope")], "local@1.0", "local@1.1") == [node("rope", theta=2)]


def test_one_operators_version_is_not_taken_for_a_whole_stamp(ruled, ledger):
    ruled("3.0", **STEPS)
    ledger.operator("rope").add_checkpoint("", D().new_attr("scale", "", 1))
    migrator = Migrator(ledger)
    migrator.upgrade("gelu", 1, versions={"rope": 2})(lambda attrs: [node("rope", base=100)])
    assert "versions do not show" in blockers(migrator, [node("gelu")], {"rope": 2})[0]


def test_equal_stamps_change_nothing_and_warn_of_a_rule_that_they_hide(ruled):
    with pytest.warns(OpledgerWarning, match="a logarithm"):
        assert ruled("1.1").migrate([node("rope")], {"rope": 1}, {"rope": 1}) == [node("rope")]


def test_a_file_cannot_place_a_since_rule_without_a_version():
    rule = "ops: {default: norm}, effect: differs, since: '2.0'"
    assert "versions do not show" in blockers(load(rule), [node("norm")], {"norm": 1})[0]
    assert load(f"{rule}, version: 1").migrate([node("norm")], {"norm": 1}, {"norm": 2})


def test_a_release_that_lacks_the_operator_is_refused(ruled):
    assert blockers(ruled("3.0"), [node("gelu")], "local", "local@2.0") == (
        "node 0 (gelu): local@2.0 has no such operator",
    )


def test_a_reused_version_number_is_refused(ledger):
    ledger.import_release("local@1", snapshot({"a": [("", D().new_attr("x", "", 1))], "gone": []}))
    ledger.import_release("local@2", snapshot({"a": [("", D().new_attr("y", "", 2))]}))
    migrator = Migrator(ledger)
    with pytest.raises(MigrationRefused, match="means one thing in local@1 and another"):
        migrator.migrate([node("a")], {"a": 1})
    assert blockers(migrator, [node("a"), node("gone")], "local@1", "local@2") == (
        "node 0 (a): version 1 of a in local@1 is not in local",
        "node 1 (gone): local@1 had it, but local does not",
    )


def test_a_name_that_another_operator_took_over_goes_by_the_stamp(ledger):
    first = [("", D().new_attr("x", "", 1)), ("", D().rename_op("a", "b"))]
    ledger.import_release("local@2", snapshot({"b": first, "a": [("", D().new_attr("y", "", 2))]}))
    migrator = Migrator(ledger)
    assert migrator.migrate([node("a")], {"a": 1}) == [node("b")]
    assert migrator.migrate([node("a")], {}) == [node("b", x=1)]
    assert migrator.migrate([node("a")], {"b": 2}) == [node("a", y=2)]


def test_it_outlives_its_ledger_and_answers_for_one_registry():
    with Ledger.open(":memory:") as ledger:
        ledger.register("a", registry="acme").add_checkpoint("", D().new_attr("x", "", 1))
        migrator = Migrator(ledger, registry="acme")
        with pytest.raises(NotFound, match="registries are: acme"):
            Migrator(ledger)
    assert migrator.migrate([node("a")], {}) == [node("a", x=1)]
    with pytest.raises(NotFound, match="no operator conv2d in acme"):
        migrator.migrate([node("conv2d")], {})
