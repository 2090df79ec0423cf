"""Copying a log, with its projections, to a new file."""

import os
from contextlib import closing, suppress
from pathlib import Path

from opledger.audit.outputs import require_not_companion
from opledger.domain.errors import InvalidInput, StorageError, VerificationFailed
from opledger.ledger import Ledger, journal_of
from opledger.ledger.location import is_url
from opledger.ledger.verification import verify_tree
from opledger.store.connection import Connection
from opledger.store.files import StrPath, sibling, sync_folder
from opledger.store.merkle import TreeHead
from opledger.store.sqlite import SqliteStore


def backup(ledger: Ledger, path: StrPath) -> TreeHead:
    """Copy the ledger, as of one commit, to a new SQLite file. Writers need not stop."""
    journal = journal_of(ledger)
    journal.require_no_transaction("backup")
    if is_url(path):
        raise InvalidInput("a backup is a file, not a URL", "Export, then restore to the URL.")
    require_free(path)
    ledger.head()  # a shared ledger catches up with its server
    return copy_to_new_file(journal.store, path)


def require_free(path: StrPath) -> None:
    """Raise unless a new ledger can be created at `path`."""
    target = Path(os.path.realpath(path))
    if os.path.lexists(target):
        raise _taken(path)
    require_not_companion(path)
    for leftover in (f"{target}-wal", f"{target}-journal"):
        # SQLite would play it into the new file.
        if os.path.isfile(leftover) and os.path.getsize(leftover):
            raise StorageError(
                f"cannot create {path}: {leftover} is left from an earlier ledger of that name",
                "It may hold that ledger's last commits. Move it away, or choose another name.",
            )
    if not os.path.isdir(target.parent):
        raise StorageError(f"cannot create {path}: its folder does not exist")
    if not os.access(target.parent, os.W_OK):
        raise StorageError(f"cannot create {path}: its folder is read-only")


def copy_to_new_file(store: SqliteStore, path: StrPath) -> TreeHead:
    """Copy a store. The file appears only once it is whole, durable and verified."""
    target = Path(os.path.realpath(path))
    temporary = sibling(target)
    try:
        # The copy is as private as the original.
        temporary.touch(os.stat(store.path).st_mode & 0o666 | 0o600 if store.path else 0o644)
        head = _copy(store, temporary, os.fspath(path))
        with open(temporary, "rb+") as file:
            os.fsync(file.fileno())
        _publish(temporary, target)
        return head
    except FileExistsError:
        raise _taken(path) from None
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}") from None
    finally:
        for suffix in ("", "-wal", "-shm", "-journal"):
            with suppress(OSError):
                os.unlink(f"{temporary}{suffix}")
        sync_folder(target.parent)


def _copy(store: SqliteStore, file: Path, name: str) -> TreeHead:
    copy = Connection(f"{file.as_uri()}?mode=rw", name)
    with closing(copy):
        copy.rows("PRAGMA journal_mode = OFF")
        with store.snapshot():
            store.size()  # begins the read, within the timeout; the backup API would wait for ever
            with copy.translated():
                store.connection.raw.backup(copy.raw)
        copy.rows("PRAGMA journal_mode = DELETE")  # one file, which opens on read-only media
        copy.name = store.connection.name  # any fault is the original's
        try:
            return verify_tree(SqliteStore(copy, file, writable=False))
        except VerificationFailed as error:
            raise VerificationFailed(error.message, f"{name} was not written.") from None


def _publish(temporary: Path, target: Path) -> None:
    """Rename without replacing a file, as far as the file system can promise it."""
    try:
        os.link(temporary, target)
    except OSError:  # the name is taken, or there are no hard links here
        if os.path.lexists(target):
            raise FileExistsError from None
        os.rename(temporary, target)


def _taken(path: StrPath) -> InvalidInput:
    return InvalidInput(f"{path} already exists, and is left as it is", "Choose a new file name.")
