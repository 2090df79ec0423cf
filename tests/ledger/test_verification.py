"""A ledger passes `verify` only if its export would."""

import json

import pytest

from opledger import OpledgerWarning, VerificationFailed, audit
from opledger.ledger import journal_of
from tests.audit.samples import bodies_of, spell


def append_unchecked(ledger, spell=spell, **changes):
    """Append a changed copy of the last event, with a sound tree and sound projections."""
    *_, last = bodies = bodies_of(ledger)
    seq = len(bodies) + 1
    with ledger.batch():
        body = spell({**json.loads(last), "seq": seq, "commit": seq, **changes})
        journal_of(ledger).append_bodies([body])


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({}, "does not continue the history of op"),
        ({"parent": 2, "version": 7}, "version 7 of op cannot follow version 1"),
        ({"parent": 9}, "points at event 9"),
        ({"parent": 2, "version": 2, "changes": 1}, "leave its commit"),
        ({"parent": 2, "version": 2, "actor": ""}, "not a valid CheckpointAdded"),
        ({"parent": 2, "version": 2, "time": "2999-02-30T00:00:00.000000Z"}, "no day"),
    ],
)
def test_a_log_that_restore_would_refuse_fails_and_cannot_be_sealed(ledger, cli, changes, fault):
    ledger.register("op").add_checkpoint("One.")
    append_unchecked(ledger, **changes)
    ledger.replay()
    audit.export(ledger, "log.jsonl")
    for source in (ledger, "log.jsonl"):
        with pytest.raises(VerificationFailed, match=fault):
            audit.verify(source)
    assert cli("seal", "--new-key", "key", "-o", "seal", "--ledger", "ops.db").exit_code == 1


def test_an_event_on_two_lines_fails(ledger):
    ledger.register("op")
    append_unchecked(ledger, lambda fields: json.dumps(fields, indent=1).encode(), op="other")
    with pytest.raises(VerificationFailed, match="event 2: the event is not on one line"):
        ledger.verify()


def test_an_event_that_a_tool_reformatted_is_warned_of(ledger):
    ledger.register("op")
    append_unchecked(ledger, lambda fields: json.dumps(fields).encode(), op="other")
    with pytest.warns(OpledgerWarning, match="event 2 .* is not spelled"):
        ledger.verify()
