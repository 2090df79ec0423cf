import random

import pytest

from opledger import Coverage, InvalidInput, OpledgerError, Snapshot
from opledger.audit import export, restore


def covered(op, *values):
    return Coverage(op=op, dialect="d", trials=[{"worked": {"mode": values}}])


def runtime(**values):
    return Snapshot(coverage={"d": {op: covered(op, value) for op, value in values.items()}})


def test_a_release_gives_back_the_coverage_that_it_was_given(ledger):
    ledger.import_release("rt@1", runtime(add="a", mul="a"))
    state = ledger.at("rt@1")
    assert state.coverage("add") == state.coverage("add", "d") == covered("add", "a")
    assert state.coverage("add", "other") is state.coverage("sub") is None
    assert "mul" in state
    assert state.operators() == ["add", "mul"]


def test_a_later_release_stores_only_what_changed(ledger):
    first = {f"op{number}": "a" for number in range(50)}
    ledger.import_release("rt@1", runtime(**first))
    assert ledger.import_release("rt@2", runtime(**first | {"op7": "b"})).appended == 3
    assert list(list(ledger.events())[-1].coverage["d"]) == ["op7"]
    assert ledger.import_release("rt@3", runtime(**first)).appended == 2
    assert ledger.import_release("rt@3", runtime(**first)).appended == 0


def test_releases_keep_their_own_coverage_in_any_order_and_after_replacement(ledger, tmp_path):
    chance, expected = random.Random(3), {}
    for _ in range(40):
        ops = chance.sample("abcdef", chance.randint(0, 4))
        ref, snapshot = (
            f"rt@{chance.randint(1, 6)}",
            runtime(**{op: chance.choice("xy") for op in ops}),
        )
        ledger.import_release(ref, snapshot, replace=True)
        expected[ref] = snapshot.coverage["d"]
    ledger.replay()
    ledger.verify()
    export(ledger, tmp_path / "log.jsonl")
    restore(tmp_path / "log.jsonl", tmp_path / "copy.db")
    with type(ledger).open(tmp_path / "copy.db") as copy:
        for log in (ledger, copy):
            assert {r: log.at(r).snapshot().coverage.get("d", {}) for r in expected} == expected


def test_naming_the_working_state_keeps_the_coverage(ledger):
    ledger.import_release("rt@1", runtime(add="a"))
    ledger.register("mine", registry="rt")
    ledger.release("rt@2")
    assert ledger.at("rt@2").coverage("add") == covered("add", "a")


def test_coverage_is_retracted_with_its_release_and_not_alone(ledger):
    ledger.import_release("rt@1", runtime(add="a"))
    for seq in (1, 3):
        with pytest.raises(OpledgerError, match="cannot be retracted"):
            ledger.retract(seq, "A mistake.")
    ledger.retract(2, "A mistake.")
    assert ledger.releases("rt") == []


def test_coverage_under_another_name_is_refused(ledger):
    with pytest.raises(InvalidInput, match="coverage of add is filed under d and mul"):
        ledger.import_release("rt@1", Snapshot(coverage={"d": {"mul": covered("add", "a")}}))
