"""A real full disk and a real read-only mount, in a private mount namespace; and real users."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from opledger import Ledger, StorageError, audit
from opledger.cli.app import app
from opledger.ledger import catalog as catalog_module
from tests.audit.processes import append_commit, finish, needs_fork, start
from tests.audit.samples import files_here, fill
from tests.conftest import ROOT

NOBODY = 65534
QUERIES = (["versions"], ["search", "alignment"], ["verify"], ["replay", "--check"], ["export"])
WRITES = (["add", "op", "--note", "x"], ["replay"], ["restore", "../log.jsonl"])
CREATIONS = (
    ["init", "new.db"], ["backup", "new.db"], ["restore", "../log.jsonl", "--ledger", "new.db"],
    ["export", "-o", "out"], ["seal", "--new-key", "key"],
)  # fmt: skip


def expect(command, status, cause=""):
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == status and cause in result.stderr, (command, result.stderr)
    return result.stdout


def mount(*arguments):
    subprocess.run(["mount", *arguments], check=True)


def prepare():
    with Ledger.open("opledger.db", create=True) as ledger:
        audit.export(fill(ledger), "../log.jsonl")


def require_only_queries_work():
    before = files_here()
    for command in QUERIES:
        assert expect(command, 0)
    for command in WRITES:
        expect(command, 2, "read-only")
    for command in CREATIONS:
        expect(command, 2, "cannot")
    assert files_here() == before


def use_up_the_disk():
    with open("ballast", "wb", buffering=0) as ballast, pytest.raises(OSError):
        while True:
            ballast.write(bytes(4096))


def full_then_read_only_disk():
    os.mkdir("disk")
    mount("-t", "tmpfs", "-o", "size=1m", "tmpfs", "disk")
    os.chdir("disk")
    prepare()
    with Ledger.open("opledger.db") as ledger:
        with pytest.raises(StorageError, match="disk is full"):
            for number in range(1000):
                head = ledger.head()
                append_commit(ledger, f"op{number}")
        assert ledger.verify() == head
    mount("-o", "remount,size=3m", os.getcwd())
    with Ledger.open("opledger.db") as ledger:
        assert ledger.verify() == head
        audit.export(ledger, "../log.jsonl")

    use_up_the_disk()
    before = files_here()
    for command in QUERIES:
        assert expect(command, 0)
    for command in WRITES[:2]:
        expect(command, 2, "full")
    for command in CREATIONS[1:3]:
        expect(command, 2, "full")
    for command in CREATIONS[3:]:
        expect(command, 2, "No space left")
    assert [name for name in files_here() if not name.endswith(("-wal", "-shm"))] == before
    os.unlink("ballast")
    assert audit.verify("opledger.db").root == head.root
    expect(WRITES[0], 0)

    mount("-o", "remount,ro", os.getcwd())
    require_only_queries_work()


def test_a_full_disk_and_a_read_only_one_leave_the_ledger_whole_and_readable(catalog):
    private = ["unshare", "--map-root-user", "--mount"]
    probe = [*private, "mount", "-t", "tmpfs", "tmpfs", "."]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs `unshare` and the right to mount in a namespace")
    code = "from tests.audit.test_disks import *; full_then_read_only_disk()"
    path = os.pathsep.join([str(ROOT), *sys.path])
    subprocess.run(
        [*private, sys.executable, "-c", code], env={**os.environ, "PYTHONPATH": path}, check=True
    )


@pytest.fixture
def folder(monkeypatch):
    """With a ledger, where any user can reach it."""
    with tempfile.TemporaryDirectory() as parent:
        os.chmod(parent, 0o755)
        # Another user may be unable to read the checkout.
        monkeypatch.setattr(
            catalog_module, "EVENTS", Path(shutil.copy(catalog_module.EVENTS, parent))
        )
        monkeypatch.setenv("OPLEDGER_CACHE", parent)
        os.mkdir(Path(parent, "warm"))
        monkeypatch.chdir(Path(parent, "warm"))
        prepare()
        # Another user may be unable to read this Python, so everything is imported now.
        for command in (WRITES[2], *CREATIONS[3:], *QUERIES, *WRITES[:2], CREATIONS[0]):
            expect(command, 0)
        os.mkdir("../ledger")
        os.chdir("../ledger")
        prepare()
        yield Path.cwd()
        os.chmod(Path(parent, "ledger"), 0o755)


def unprivileged(job):
    def run(send):
        if os.getuid() == 0:
            os.setgroups([])
            os.setgid(NOBODY)
            os.setuid(NOBODY)
        job()

    finish(*start(run))


@needs_fork
def test_a_read_only_folder_answers_queries_and_refuses_writes(folder):
    folder.chmod(0o555)
    unprivileged(require_only_queries_work)
    assert audit.verify("opledger.db").root == audit.verify("../log.jsonl").root


@needs_fork
def test_a_reader_without_write_access_sees_what_is_still_in_the_wal(folder):
    def write_and_die(send):
        ledger = Ledger.open("opledger.db")
        ledger.register("recent")
        send(ledger.head())
        os._exit(0)

    def read():
        with Ledger.open("opledger.db") as ledger:
            assert ledger.verify() == head

    (head,) = finish(*start(write_and_die))
    assert os.path.getsize("opledger.db-wal")
    for path in (*folder.iterdir(), folder):
        path.chmod(0o555)
    unprivileged(read)


@needs_fork
def test_a_reader_without_write_access_follows_a_writer_that_starts_later(folder):
    if os.getuid():
        pytest.skip("needs two users")
    asked, answered = os.pipe(), os.pipe()

    def write_when_asked(send):
        for turn in range(2):
            os.read(asked[0], 1)
            with Ledger.open("opledger.db") as ledger, ledger.batch():
                for number in range(100):
                    append_commit(ledger, f"op{turn}-{number}")
            os.write(answered[1], b".")

    def let_it_write():
        os.write(asked[1], b".")
        os.read(answered[0], 1)

    def read():
        with Ledger.open("opledger.db") as ledger:
            size = ledger.head().size
            let_it_write()
            assert ledger.verify().size == size + 400
            with pytest.raises(StorageError, match="written to while it was being read"):
                ledger.verify(progress=lambda done: let_it_write())
            assert ledger.head().size == size + 800

    writer = start(write_when_asked)
    unprivileged(read)
    finish(*writer)
    for descriptor in (*asked, *answered):
        os.close(descriptor)


@needs_fork
def test_whoever_may_write_the_ledger_may_take_its_lock(folder):
    folder.chmod(0o777)
    os.chmod("opledger.db", 0o666)
    os.chmod("opledger.db-lock", 0o444)
    unprivileged(lambda: expect(WRITES[0], 0))
