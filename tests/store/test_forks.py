"""A child cannot use what its parent opened, and nothing that it does harms the ledger."""

import gc
import multiprocessing
import os
import subprocess
import sys
import threading

import pytest

from opledger import Ledger, StorageError
from opledger.ledger import journal_of
from tests.audit.processes import finish, needs_fork, start

pytestmark = [needs_fork, pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")]

REFUSAL = "belongs to the process that opened it"


class Turn:
    """Lets one process wait for another."""

    def __init__(self):
        self._semaphore = multiprocessing.get_context("fork").Semaphore(0)

    def wait(self):
        assert self._semaphore.acquire(timeout=120)

    def give(self):
        self._semaphore.release()


def operators(location):
    with Ledger.open(location) as ledger:
        ledger.verify()
        return ledger.at("local").operators()


def test_every_use_in_a_child_is_refused_and_the_parent_carries_on(location):
    with Ledger.open(location, create=True) as ledger:
        operator, state = ledger.register("first"), ledger.at("local")

        def child(send):
            for use in (
                lambda: operator.add_checkpoint("Lost."),
                lambda: ledger.register("lost"),
                lambda: list(ledger.events()),
                state.version_map,
                ledger.version_map,
                ledger.head,
                ledger.replay,
                ledger.verify,
            ):
                with pytest.raises(StorageError, match=REFUSAL):
                    use()
            ledger.close()

        finish(*start(child))
        ledger.register("second")
    assert operators(location) == ["first", "second"]


@pytest.mark.parametrize("ending", ["close", "collect"])
def test_a_child_that_lets_go_of_the_ledger_erases_no_commit(location, ending):
    held, turn = [Ledger.open(location, create=True)], Turn()
    held[0].register("first")

    def child(send):
        turn.wait()
        if ending == "close":
            held[0].close()
        held.clear()
        gc.collect()

    running = start(child)
    held[0].close()

    def write_and_die(send):
        Ledger.open(location).register("second")
        os._exit(0)

    finish(*start(write_and_die))
    turn.give()
    finish(*running)
    assert operators(location) == ["first", "second"]


def test_a_childs_own_ledger_keeps_its_writes_when_the_parent_closes(location):
    opened, closed = Turn(), Turn()

    def child(send):
        own = Ledger.open(location)
        own.register("second")
        opened.give()
        closed.wait()
        own.register("third")
        os._exit(0)

    with Ledger.open(location, create=True) as ledger:
        ledger.register("first")
        running = start(child)
        opened.wait()
        assert ledger.head().size == 2
    closed.give()
    finish(*running)
    assert operators(location) == ["first", "second", "third"]


FORK_IN_A_BATCH = """
import os, sys
from opledger import Ledger, StorageError

try:
    with Ledger.open(sys.argv[1], create=True) as ledger, ledger.batch():
        for number in range(200):  # more than SQLite's cache holds, so some is in the WAL
            ledger.register(f"op{number}").add_checkpoint("long " * 4000)
        ledger.head()
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
            assert len(ledger.history("op0")) == 1
        elif sys.argv[2] == "exit":
            sys.exit()
except StorageError as error:
    print(error)
"""


@pytest.mark.parametrize("ending", ["exit", "leave the block"])
def test_a_child_forked_in_a_batch_neither_commits_it_nor_rolls_it_back(location, ending):
    command = [sys.executable, "-c", FORK_IN_A_BATCH, location, ending]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert run.stdout.count(REFUSAL) == (0 if ending == "exit" else 1)
    assert len(operators(location)) == 200


def test_a_child_forked_in_a_batch_cannot_open_that_file(ledger):
    def child(send):
        with pytest.raises(StorageError, match="forked while its parent"):
            Ledger.open("ops.db")
        Ledger.open("other.db", create=True).close()

    with ledger.batch():
        ledger.register("first")
        finish(*start(child))
    assert operators("ops.db") == ["first"]


def test_another_threads_idle_ledger_does_not_keep_a_child_out(tmp_path):
    opened, forked = threading.Event(), threading.Event()

    def hold():
        with Ledger.open("ops.db", create=True) as ledger:
            ledger.register("first")
            opened.set()
            forked.wait()
            ledger.register("third")

    (thread := threading.Thread(target=hold)).start()
    opened.wait()
    try:
        finish(*start(lambda send: Ledger.open("ops.db").register("second")))
    finally:
        forked.set()
        thread.join()
    assert operators("ops.db") == ["first", "second", "third"]


def test_commits_are_still_durable_after_a_fork(ledger):
    finish(*start(lambda send: None))
    assert journal_of(ledger).store.connection.value("PRAGMA fullfsync") == 1


def test_a_child_does_not_keep_the_lock_of_a_parent_that_died(location, monkeypatch):
    turn = Turn()

    def parent(send):
        with Ledger.open(location, create=True) as ledger, ledger.batch():
            ledger.register("lost")
            if not os.fork():
                turn.wait()
            os._exit(0)

    process, pipe = start(parent)
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    monkeypatch.setenv("OPLEDGER_TIMEOUT", "5")
    try:
        with Ledger.open(location) as ledger:
            ledger.register("first")
    finally:
        turn.give()
    finish(process, pipe)
    assert operators(location) == ["first"]
