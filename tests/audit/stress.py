"""Kills writers that fork and race, beside a reader, while derived tables are being damaged.

The seed fixes every choice, but not how the processes interleave.
"""

import itertools
import os
import random
import signal
import time
import traceback
from collections import Counter
from contextlib import closing, suppress

import pytest

from opledger import Ledger, OpVersionDesc, VerificationFailed
from opledger.projections.checksums import DamagedProjection
from opledger.store.errors import Damaged, WrongOwner
from opledger.store.sqlite import SqliteStore
from tests.audit.processes import check_survivor, finish, release_of, start

OPERATORS = [f"op{number}" for number in range(6)]
WRITERS = 2
ROUNDS_PER_LEDGER = 8
COLUMNS_TO_DAMAGE = (
    ("heads", "seq"),
    ("heads", "target"),
    ("commits", "last"),
    ("checkpoints", "parent"),
    ("releases", "seq"),
    ("retractions", "target"),
    ("checksums", "total"),
)


def add_checkpoint(send, ledger, rng):
    note = f"{rng.getrandbits(64):x}"
    changes = OpVersionDesc().new_attr(f"a{note}", "", 1)
    with ledger.batch():
        ledger.operator(rng.choice(OPERATORS), create=True).add_checkpoint(note, changes)
    send(("commits", note, ledger.head()))


def retract(send, ledger, rng):
    op, reason = rng.choice(OPERATORS), f"{rng.getrandbits(64):x}"
    with ledger.batch():
        if not (last := ledger.at("local").last_checkpoint(op)):
            return
        ledger.retract(last.seq, reason)
    send(("commits", reason, ledger.head()))


def record_release(send, ledger, rng):
    with ledger.batch():
        name = str(ledger.head().size)
        if rng.random() < 0.1:
            ledger.import_release(f"acme@{name}", release_of(int(name)))
        elif ledger.at("local").operators():
            ledger.release(f"local@{name}")
        else:
            return
    send(("commits", name, ledger.head()))


def fork(send, ledger, rng):
    """The child tries the inherited ledger, closes it and writes through its own."""
    seed = rng.random()
    if os.fork():
        return
    try:
        with pytest.raises(WrongOwner):
            ledger.register("inherited")
        ledger.close()
        send(("forks",))
        with suppress(Damaged), Ledger.open(ledger.name) as own:
            add_checkpoint(send, own, random.Random(seed))
    except BaseException:
        send(AssertionError(traceback.format_exc()))
    finally:
        os._exit(0)


def write(send, path, seed):
    rng = random.Random(seed)
    send(("started",))
    with Ledger.open(path, create=True) as ledger:
        while True:
            (action,) = rng.choices((add_checkpoint, retract, record_release, fork), (16, 2, 1, 1))
            try:
                action(send, ledger, rng)
            except Damaged:
                send(("refused writes",))
                ledger.replay()


def versions_by(events):
    """The version map of `local`, from the log alone. No history may fork."""
    versions = {}
    for event in events:
        if event.registry != "local":
            continue
        if event.type == "OperatorRegistered":
            assert event.op not in versions, event
            versions[event.op] = 0
        elif event.type == "CheckpointAdded":
            versions[event.op] += 1
            assert event.version == versions[event.op], event
        elif event.type == "Retracted":
            versions[event.op] -= 1
    return {op: version for op, version in versions.items() if version}


def read(send, path, stop_file):
    with Ledger.open(path, create=True) as ledger:
        while not os.path.exists(stop_file):
            head = ledger.head()
            try:
                answer = ledger.version_map(f"local@#{head.size}")
            except DamagedProjection:
                send(("refused answers",))
            else:
                assert answer == versions_by(itertools.islice(ledger.events(), head.size))
                send(("answers", None, head))
            time.sleep(0.01)


def damage(path, rng):
    """Lose or alter one row of a derived table, most often a recent one."""
    table, column = rng.choice(COLUMNS_TO_DAMAGE)
    sql = rng.choice((f"DELETE FROM {table}", f"UPDATE OR IGNORE {table} SET {column} = -1"))
    row = f"SELECT {column} FROM {table} ORDER BY 1 DESC LIMIT 1 OFFSET {rng.choice((0, 0, 1, 5))}"
    with closing(SqliteStore.open(path, create=True)) as store, store.transaction():
        if table not in store.connection.names():
            return 0
        store.connection.rows(f"{sql} WHERE {column} = ({row})")
        return store.connection.value("SELECT changes()")


def run_round(path, stop_file, rng, totals):
    """Return what the processes sent."""
    writers = [start(write, path, rng.random()) for _ in range(WRITERS)]
    reader = start(read, path, stop_file)
    try:
        for child, pipe in writers:
            assert pipe.recv() == ("started",)
            if rng.random() < 0.75:  # else it may die while it opens or creates the ledger
                assert pipe.poll(120)
            if rng.random() < 0.3:
                totals["damaged rows"] += damage(path, random.Random(rng.random()))
            time.sleep(rng.uniform(0, 0.06))
            child.kill()
    finally:
        open(stop_file, "x").close()
        for child, _ in writers:
            child.kill()
    sent = [message for running in (*writers, reader) for message in finish(*running)]
    assert [child.exitcode for child, _ in writers] == [-signal.SIGKILL] * WRITERS
    totals["kills"] += WRITERS
    os.unlink(stop_file)
    return sent


def check(path, acknowledged, may_be_damaged):
    with Ledger.open(path, create=True) as ledger:
        try:
            ledger.replay(check=True)
        except VerificationFailed:
            assert may_be_damaged
            ledger.replay()
        events = list(ledger.events())
        assert ledger.version_map("local") == versions_by(events)
    texts = {
        getattr(event, field, None) for event in events for field in ("note", "reason", "name")
    }
    assert {text for _, text, _ in acknowledged} - {None} <= texts
    check_survivor(
        path, sorted((head for *_, head in acknowledged), key=lambda head: head.size), create=False
    )


def stress(kills, seed=0):
    """Return counts of what happened. Fails if anything is lost, forked or answered wrongly."""
    rng, totals = random.Random(seed), Counter()
    for round in range(kills // WRITERS):
        if round % ROUNDS_PER_LEDGER == 0:
            path, acknowledged = f"{round}.db", []
        damaged_before = totals["damaged rows"]
        sent = run_round(path, "stop", rng, totals)
        totals.update(kind for kind, *_ in sent)
        acknowledged += [message for message in sent if len(message) > 1]
        check(path, acknowledged, totals["damaged rows"] > damaged_before)
    return totals
