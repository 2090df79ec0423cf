import pytest
from pydantic import ValidationError

from opledger import (
    Change,
    InvalidInput,
    Ledger,
    NotFound,
    OpVersionDesc,
    StorageError,
    Value,
    VersionConflict,
    WriteRefused,
)
from opledger.domain.changes import CHANGE_KINDS
from tests.ledger.samples import attr, load, signature


def new(name, default=True):
    return OpVersionDesc().new_attr(name, "", default)


def test_each_kind_of_change_is_an_event_of_its_own(ledger):
    desc = (
        OpVersionDesc()
        .new_attr("a", "", Value.of(0.5, "float32"))
        .modify_attr("b", "", None)
        .delete_attr("c")
        .new_input("d")
        .modify_input("e")
        .delete_input("f")
        .new_output("g")
        .modify_output("h")
        .delete_output("i")
        .bugfix_with_behavior_changed("j")
        .rename_attr("k", "l")
        .rename_op("op", "new")
    )
    ledger.register("op").add_checkpoint("All.", desc)
    events = list(ledger.events())
    assert [e.type for e in events] == ["OperatorRegistered", "CheckpointAdded", *CHANGE_KINDS]
    assert [(e.seq, e.commit) for e in events] == [(1, 1), *((n, 14) for n in range(2, 15))]
    assert ledger.last_checkpoint("new").changes == tuple(desc)
    with pytest.raises(ValidationError, match="frozen"):
        events[0].op = "other"


def test_no_default_unknown_and_none_stay_apart(ledger):
    desc = OpVersionDesc().new_attr("a").new_attr("b", "", None)
    ledger.register("op").add_checkpoint("", desc.new_attr("c", "", Value(type="unknown")))
    defaults = [change["default"] for change in ledger.last_checkpoint("op").as_json()["changes"]]
    assert defaults == [None, {"type": "none", "value": None}, {"type": "unknown", "value": None}]


def test_registering_twice_is_refused_but_registries_are_apart(ledger):
    ledger.register("op")
    with pytest.raises(WriteRefused, match="already registered"):
        ledger.register("op")
    ledger.register("op", registry="team").add_checkpoint("", new("a"))
    assert ledger.version_map() == {}
    assert ledger.version_map(registry="team") == {"op": 1}


def test_an_unknown_operator_gets_the_nearest_name(ledger):
    ledger.register("resize")
    with pytest.raises(NotFound, match="Did you mean resize"):
        ledger.operator("resise")


def test_a_writer_sees_what_another_wrote_meanwhile(ledger):
    ours = ledger.register("op").add_checkpoint("", new("a"), expect_version=0)
    with Ledger.open("ops.db") as other:
        other.operator("op").add_checkpoint("", new("b"))
    with pytest.raises(VersionConflict, match="at version 2, but version 1"):
        ours.add_checkpoint("", new("c"), expect_version=1)
    with pytest.raises(WriteRefused, match="already exists"):
        ours.add_checkpoint("", new("b"))
    ours.add_checkpoint("", new("c"), expect_version=2)
    assert ledger.version_map() == {"op": 3}


@pytest.mark.parametrize(
    "desc",
    [
        new("kept"),
        new("twice").new_attr("twice"),
        OpVersionDesc().delete_attr("gone"),
        OpVersionDesc().modify_attr("gone", "", 1),
    ],
)
def test_a_contradiction_is_refused_and_nothing_is_written(ledger, desc):
    operator = ledger.register("op").add_checkpoint("", new("kept").delete_attr("gone"))
    before = ledger.head()
    with pytest.raises(WriteRefused, match="contradicts"):
        operator.add_checkpoint("", desc)
    assert ledger.head() == before
    operator.add_checkpoint("", new("gone").new_attr("twice").new_input("kept"))
    assert ledger.version_map() == {"op": 2}


@pytest.mark.parametrize(
    "write",
    [
        lambda ledger: ledger.register(""),
        lambda ledger: ledger.register("a\nb"),
        lambda ledger: ledger.register("\udc80"),
        lambda ledger: ledger.register(7),
        lambda ledger: ledger.register("a", registry="b@c"),
        lambda ledger: ledger.operator("op").add_checkpoint("\udc80"),
        lambda ledger: ledger.operator("op").add_checkpoint("x" * 70_000),
        lambda ledger: ledger.operator("op").add_checkpoint("", new("")),
        lambda ledger: ledger.operator("op").add_checkpoint("", "text"),
        lambda ledger: ledger.operator("op").add_checkpoint("", [Change("NewInput")]),
        lambda ledger: ledger.operator("op").add_checkpoint("", [Change("Rename", "a")]),
    ],
)
def test_bad_input_writes_nothing(ledger, write):
    ledger.register("op")
    with pytest.raises(InvalidInput):
        write(ledger)
    assert ledger.verify().size == 1


def test_a_batch_is_one_commit_that_only_its_own_queries_see_early(ledger):
    with Ledger.open("ops.db") as other, ledger.batch():
        ledger.register("op").add_checkpoint("", new("a"))
        assert ledger.version_map() == {"op": 1}
        ledger.release("local@1")
        ledger.operator("op").add_checkpoint("", new("b"))
        assert (ledger.version_map(), other.version_map()) == ({"op": 2}, {})
    assert {event.commit for event in ledger.events()} == {ledger.verify().size}
    assert ledger.version_map("local@#5") == {}


def test_a_failed_batch_leaves_nothing(ledger):
    with pytest.raises(KeyboardInterrupt), ledger.batch():
        ledger.register("op").add_checkpoint("", new("a"))
        ledger.version_map()
        raise KeyboardInterrupt
    assert ledger.verify().size == 0
    ledger.register("op")


def test_a_refusal_caught_inside_a_batch_keeps_the_rest(ledger):
    with ledger.batch():
        operator = ledger.register("op").add_checkpoint("", new("a"))
        with pytest.raises(WriteRefused):
            operator.add_checkpoint("", new("b").new_attr("a"))
        operator.add_checkpoint("", new("b"))
    assert [step.changes[0].name for step in ledger.history("op")] == ["a", "b"]
    assert ledger.verify().size == 5


def test_writes_build_on_the_newest_release(ledger):
    load(ledger).operator("crop", registry="acme").add_checkpoint("Ours.", new("pad"))
    ledger.operator("pool", registry="acme").add_checkpoint("Ours.", new("pad"))
    assert ledger.version_map("acme") == {"crop": 1, "pool": 2}
    assert ledger.version_map("acme@2.0") == {"pool": 1}


def test_a_catalogue_registry_needs_a_release_of_ones_own(ledger, catalog):
    with pytest.raises(WriteRefused, match="catalogue registry"):
        ledger.register("mine", registry="paddle")
    with pytest.raises(StorageError, match="needs a ledger"):
        catalog.register("mine")


def test_an_unchanged_signature_appends_nothing(ledger):
    for default in (1, 1, 2):
        ledger.record_signature(signature("op", attr("k", "int32", default)))
    assert ledger.head().size == 2
    ledger.retract(2, "A typo.")
    assert ledger.signatures("op")[0].attr("k").default.value == 1


def test_a_retraction_is_one_more_event_and_the_past_stays(ledger):
    operator = ledger.register("op").add_checkpoint("", new("a")).add_checkpoint("", new("b"))
    for seq, cause in ((2, "Retract event 4 first"), (5, "one change of a checkpoint")):
        with pytest.raises(WriteRefused, match=cause):
            ledger.retract(seq, "")
    ledger.retract(4, "Wrong.")
    assert (ledger.version_map(), ledger.version_map("local@#5")) == ({"op": 1}, {"op": 2})
    for seq, cause in ((4, "already retracted"), (6, "cannot be retracted")):
        with pytest.raises(WriteRefused, match=cause):
            ledger.retract(seq, "")
    operator.add_checkpoint("", new("b", False))
    assert ledger.verify().size == 8


def test_a_half_read_log_holds_back_neither_queries_nor_writes(ledger):
    with ledger.batch():
        for number in range(2001):
            ledger.register(f"op{number}")
    events = ledger.events()
    next(events)
    with Ledger.open(ledger.name) as other:
        other.register("theirs")
    assert "theirs" in ledger.at()
    ledger.register("ours")
    assert [event.seq for event in events] == list(range(2, 2002))


@pytest.mark.parametrize(
    "call",
    [
        lambda ledger: ledger.retract("1", "Wrong."),
        lambda ledger: ledger.operator("op").add_checkpoint("", expect_version="0"),
        lambda ledger: ledger.migrate_attrs("op", None, 0, 0),
        lambda ledger: ledger.version_map(3),
        lambda ledger: ledger.at().version("caf\udce9"),
        lambda ledger: ledger.version_map(""),
        lambda ledger: ledger.history("op", ""),
        lambda ledger: ledger.search("op", ""),
        lambda ledger: ledger.search("caf\udce9"),
        lambda ledger: ledger.diff("", "local"),
    ],
)
def test_an_argument_that_means_nothing_is_named_and_not_guessed_at(ledger, call):
    ledger.register("op")
    with pytest.raises(InvalidInput):
        call(ledger)
    assert ledger.head().size == 1
