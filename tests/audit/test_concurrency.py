import json
import multiprocessing
import os
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import pytest

from opledger import Ledger, StorageError, audit
from opledger.store import tree
from tests.audit.processes import finish, needs_fork, start
from tests.audit.samples import bodies_of, write

WRITERS = 8


def write_checkpoints(send, path, gate, name, commits):
    gate.wait()
    for number in range(commits):
        # Reopening races with the others' closing, which checkpoints the WAL.
        with Ledger.open(path, create=True, actor=name) as ledger, ledger.batch():
            ledger.operator("shared", create=True).add_checkpoint(f"{name} {number}")
        send(number)  # a sign of life


def read_along(send, path, gate, final_size):
    gate.wait()
    while not os.path.exists(path):
        pass
    size = 0
    while size < final_size:
        with Ledger.open(path) as ledger:
            head = ledger.verify()
            assert head.size >= size
            size = head.size
            assert audit.backup(ledger, f"{path}.copy").size >= size
            os.unlink(f"{path}.copy")


def race(path, commits):
    gate = multiprocessing.get_context("fork").Barrier(WRITERS + 1)
    writers = [start(write_checkpoints, path, gate, f"w{n}", commits) for n in range(WRITERS)]
    reader = start(read_along, path, gate, WRITERS * commits + 1)
    for child in [*writers, reader]:
        finish(*child)
    with Ledger.open(path) as ledger:
        assert ledger.verify().size == WRITERS * commits + 1
        events = [json.loads(body) for body in bodies_of(ledger)]
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert [event["version"] for event in events[1:]] == list(range(1, len(events)))
    notes = {f"w{n} {number}" for n in range(WRITERS) for number in range(commits)}
    assert {event["note"] for event in events[1:]} == notes


@needs_fork
def test_eight_writers_and_a_reader_race_from_the_files_creation_on(sample):
    sample.verify()  # so that the children need not each import what it does
    race("raced.db", commits=4)


def test_threads_with_a_ledger_each_all_write():
    def work(name):
        with Ledger.open("ops.db", create=True) as ledger:
            for number in range(10):
                ledger.register(f"op{name}-{number}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert audit.verify("ops.db").size == 40


@pytest.mark.parametrize("job", ["register", "verify", "replay", "version_map", "close"])
def test_a_ledger_used_from_another_thread_refuses_clearly(sample, job):
    head = sample.head()
    with ThreadPoolExecutor(1) as pool, pytest.raises(StorageError, match="belongs to the thread"):
        pool.submit(getattr(sample, job), *["op"] * (job == "register")).result()
    assert sample.verify() == head


@pytest.mark.parametrize("holder", ["opledger", "sqlite"])
def test_a_lock_held_too_long_stops_writers_clearly_and_readers_not_at_all(
    sample, lines, cli, monkeypatch, holder
):
    monkeypatch.setenv("OPLEDGER_TIMEOUT", "0.05")
    other = sqlite3.connect("opledger.db", isolation_level=None)
    with closing(other), sample.batch() if holder == "opledger" else nullcontext():
        if holder == "sqlite":
            other.execute("BEGIN IMMEDIATE")
        for command in (["add", "op", "--note", "x"], ["replay"], ["restore", write(lines)]):
            result = cli(*command)
            assert result.exit_code == 2 and "locked by another process" in result.stderr
        for command in (["versions"], ["verify"], ["export"], ["backup", "copy.db"]):
            assert cli(*command).exit_code == 0
    assert cli("add", "op", "--note", "x").exit_code == 0


def test_a_ledger_that_could_not_be_read_is_not_called_a_failed_verification(sample):
    sample.close()
    with pytest.raises(StorageError, match="is closed"):
        sample.verify()


def test_naming_an_open_ledgers_file_does_not_drop_its_locks(sample, cli):
    sample.register("recent")
    assert cli("verify", "opledger.db").exit_code == 0
    for command in (["export", "-o"], ["restore"], ["seal", "--key"]):
        assert cli(*command, "opledger.db").exit_code == 2
    # A process that believes itself the last to close deletes the WAL under the others.
    code = "import sqlite3; db = sqlite3.connect('opledger.db'); db.execute('PRAGMA user_version')"
    subprocess.run([sys.executable, "-S", "-c", f"{code}; db.close()"], check=True)
    assert os.path.exists("opledger.db-wal")


def test_a_reader_waits_for_a_creator_however_slow(monkeypatch):
    begun, create_tables = threading.Event(), tree.create_tables

    def slowly(connection):
        os.utime("slow.db", (0, 0))
        begun.set()
        time.sleep(0.2)
        create_tables(connection)

    monkeypatch.setattr(tree, "create_tables", slowly)
    with ThreadPoolExecutor(1) as pool:
        creation = pool.submit(lambda: Ledger.open("slow.db", create=True).close())
        assert begun.wait(60)
        with Ledger.open("slow.db") as ledger:
            assert ledger.head().size == 0
        creation.result()
