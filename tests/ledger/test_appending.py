"""A write validates, serialises and projects its events once, and stores what the models would."""

from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opledger import Change, Ledger, OpledgerError, OpVersionDesc, Value
from opledger.domain import codec
from opledger.domain.base import MAX_NAME, MAX_TEXT, Provenance
from opledger.domain.changes import CHANGE_KINDS
from opledger.ledger import catalog, checkpoint_events, journal_of
from opledger.projections import projector, tables
from opledger.store.sqlite import SqliteStore
from tests.audit.samples import bodies_of
from tests.ledger.samples import CEIL, attr, signature
from tests.ledger.test_properties import WRITES, scratch, write
from tests.projections.test_checksums import Undo, set_day

pytestmark = pytest.mark.filterwarnings("ignore::opledger.OpledgerWarning")

NAMES = ["a", "卷积", 'q"\\', "n" * MAX_NAME]
BAD_NAMES = ["", " a", "a\n", "n" * (MAX_NAME + 1), "\udce9", b"a", 1]
TEXTS = ["", "Why.", "\0\n\x7f\u2028😀", "t" * MAX_TEXT]
BAD_TEXTS = [None, "t" * (MAX_TEXT + 1), "\udce9", b"a"]
DEFAULTS = [
    *map(Value.of, [None, True, 0, -(2**63), -0.0, 1e21, 1e-7, float("nan"), "", 1j, b"\xff"]),
    Value.of([0.1, float("inf")], "float32[]"),
    Value.of([], "int_array"),
    Value.of([1, 2.5], "scalar[]"),
    Value.of([None], "tensor[]"),
    Value(type="unknown"),
]
BAD_DEFAULTS = [1, {"type": "int32"}, Value.of(1).model_copy(update={"value": "one"})]
CASES = [
    *(
        ("", Change(kind, name, "", default, to=to))
        for kind in (*CHANGE_KINDS, "Other")
        for name in (None, "op")
        for default in (None, Value.of(1))
        for to in (None, "b")
    ),
    *(("", Change("NewInput", name)) for name in NAMES + BAD_NAMES),
    *(("", Change("NewInput", "a", text)) for text in TEXTS + BAD_TEXTS),
    *((text, Change("NewInput", "a")) for text in TEXTS + BAD_TEXTS),
    *(("", Change("NewAttr", "a", "", default)) for default in DEFAULTS + BAD_DEFAULTS),
    ("", Change("NewInput", "a", provenance=Provenance(line=3))),
]


def outcomes(ledger):
    for note, change in CASES:
        with suppress(Undo), ledger.batch():
            try:
                ledger.register("op").add_checkpoint(note, [change])
                yield bodies_of(ledger)
            except OpledgerError as error:
                yield error.message
            raise Undo


def test_a_checkpoint_is_stored_or_refused_as_the_event_models_have_it(ledger, monkeypatch):
    set_day(ledger, 1)
    found = list(outcomes(ledger))
    monkeypatch.setattr(checkpoint_events, "_plain_events", lambda *args: None)
    assert found == list(outcomes(ledger))
    stored = [body for bodies in found if isinstance(bodies, list) for body in bodies]
    assert len(stored) > 100
    assert [codec.encode(codec.decode(body)) for body in stored] == stored


def test_stored_fields_give_the_bytes_of_every_kind_of_event():
    files = catalog.EVENTS, *Path(__file__).parents[1].glob("formats/*/export.jsonl")
    for body in (line for file in files for line in file.read_bytes().splitlines()):
        fields = codec.stored_fields(codec.decode(body))
        assert (codec.encode_fields([fields]), fields) == ([body], codec.read_fields(body))


@given(st.lists(st.lists(WRITES, min_size=1, max_size=4), min_size=2, max_size=8))
def test_appending_and_replaying_give_the_same_tables(batches):
    with scratch() as ledger:
        rows = journal_of(ledger).store.connection.rows
        for batch in batches:
            with ledger.batch():
                for command in batch:
                    write(ledger, command)
        appended = {table: rows(f"SELECT * FROM {table}") for table in tables.TABLES}
        ledger.replay()
        assert appended == {table: rows(f"SELECT * FROM {table}") for table in tables.TABLES}


def test_a_replay_that_writes_checksums_as_it_goes_gives_the_same_tables(ledger, monkeypatch):
    monkeypatch.setattr(projector, "_MAX_WAITING_CHECKSUMS", 1)
    monkeypatch.setattr("opledger.store.sqlite._CHUNK_BYTES", 500)
    op = ledger.register("op")
    for number in range(20):
        op.add_checkpoint("", OpVersionDesc().new_input(f"x{number}"))
    ledger.replay(check=True)


@pytest.mark.parametrize("op", ["new", "declared", "observed"])
def test_add_appends_once(cli, monkeypatch, op):
    with Ledger.open("opledger.db", create=True) as ledger:
        ledger.register("declared").add_checkpoint("First.", CEIL)
        ledger.record_signature(signature("observed", attr("a", "bool")))
        size = ledger.head().size
    appended, append = [], SqliteStore.append
    monkeypatch.setattr(SqliteStore, "append", lambda s, b: appended.extend(b) or append(s, b))
    run = cli("add", op, "--note", "Next.", "--new-input", "Y")
    assert run.stdout == f"{op} is now at version {1 + (op == 'declared')} in local\n"
    with Ledger.open("opledger.db") as ledger:
        assert appended == bodies_of(ledger)[size:]


def test_a_batch_whose_only_writes_were_seen_and_taken_back_leaves_the_ledger_writable(ledger):
    with ledger.batch(), suppress(Undo), ledger.batch():
        ledger.register("gone").add_checkpoint("Seen.")
        assert ledger.version_map() == {"gone": 1}
        raise Undo
    ledger.register("op")
    assert ledger.verify().size == 1


def test_the_last_checkpoint_is_read_with_one_query(ledger):
    ledger.register("op").add_checkpoint("One.", CEIL)
    ledger.last_checkpoint("op")
    statements = []
    journal_of(ledger).store.connection.raw.set_trace_callback(statements.append)
    assert ledger.last_checkpoint("op").changes == tuple(CEIL)
    assert len(statements) == 2  # also whether anyone has written meanwhile
