"""A write fails unless it would reach the ledger that is at the path now."""

import os
import shutil

import pytest

from opledger import Ledger, StorageError, audit
from tests.audit.processes import finish, needs_fork, start

REFUSAL = "no longer the ledger that was opened"


def other_ledger(*ops):
    with Ledger.open("other.db", create=True) as other:
        for op in ops:
            other.register(op)
    return "other.db"


def delete_and_create():
    for suffix in ("", "-wal", "-shm", "-lock"):
        os.unlink(f"ops.db{suffix}")
    Ledger.open("ops.db", create=True).close()


CHANGES = {
    "deleted": lambda: os.unlink("ops.db"),
    "moved": lambda: os.rename("ops.db", "moved.db"),
    "replaced": lambda: os.replace(other_ledger(), "ops.db"),
    "created again": delete_and_create,
    "without its WAL": lambda: os.unlink("ops.db-wal"),
    "without its WAL's index": lambda: os.unlink("ops.db-shm"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_write_fails_once_the_file_has_gone(ledger, change):
    ledger.register("first")
    CHANGES[change]()
    with pytest.raises(StorageError, match=REFUSAL):
        ledger.register("lost")


@pytest.mark.parametrize("change", CHANGES)
def test_a_batch_fails_if_the_file_goes_before_its_commit(ledger, change):
    with pytest.raises(StorageError, match=REFUSAL), ledger.batch():
        ledger.register("lost")
        CHANGES[change]()


@needs_fork
def test_a_file_deleted_after_a_fork_is_not_created_again(ledger):
    finish(*start(lambda send: None))
    os.unlink("ops.db")
    with pytest.raises(StorageError, match=REFUSAL):
        ledger.register("lost")
    assert not os.path.exists("ops.db")


@pytest.mark.parametrize("ops", ["", "a", "abc"])
def test_a_write_fails_once_another_ledger_is_copied_over_the_file(ledger, ops):
    ledger.register("first")
    ledger.close()
    os.utime("ops.db", (0, 0))
    with Ledger.open("ops.db") as opened:
        assert opened.at("local").operators() == ["first"]
        shutil.copyfile(other_ledger(*ops), "ops.db")
        with pytest.raises(StorageError, match=REFUSAL):
            opened.register("lost")
    assert audit.verify("ops.db") == audit.verify("other.db")
