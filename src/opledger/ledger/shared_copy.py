"""Where this machine keeps its copy of a shared log."""

import atexit
import os
import shutil
import tempfile
import warnings
from contextlib import ExitStack, closing, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path

from opledger.domain.errors import OpledgerWarning, StorageError
from opledger.ledger.catalog import cache_folders
from opledger.store.errors import Locked, WrongOwner
from opledger.store.sqlite import SqliteStore

DELETE_HINT = "Delete the folder {}, and the log is fetched again."


def locate_copy(address: str, name: str, resources: ExitStack, *, begin_anew: bool) -> Path:
    """One copy for each server and database, so that a log put in another's place is noticed.

    A log that we have just created begins a new file. The old one is kept, since it may be all
    that is left of a lost ledger.
    """
    folder = _folder(sha256(os.fsencode(address)).hexdigest()[:16], resources)
    number = max((int(path.stem) for path in folder.glob("[0-9]" * 4 + ".db")), default=1)
    path = folder / f"{number:04}.db"
    if begin_anew and path.exists():
        with closing(open_copy(path, name)) as old:
            size = old.size()
        if size:
            warnings.warn(
                f"{name} once held another ledger; its {size} events are kept in {path}",
                OpledgerWarning,
                stacklevel=1,
            )
            return folder / f"{number + 1:04}.db"
    return path


def _folder(key: str, resources: ExitStack) -> Path:
    for cache in cache_folders():
        folder = cache / f"shared-{key}"
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    folder = Path(tempfile.mkdtemp(prefix="opledger-"))
    remove = partial(_remove, folder, os.getpid())
    atexit.register(remove)  # for a ledger that is never closed
    resources.callback(remove)
    resources.callback(atexit.unregister, remove)
    return folder


def _remove(folder: Path, creator: int) -> None:
    if os.getpid() == creator:  # a forked child leaves it to its parent
        shutil.rmtree(folder, ignore_errors=True)


def open_copy(path: Path, name: str) -> SqliteStore:
    try:
        store = SqliteStore.open(path, create=True)
    except StorageError as error:
        hint = (
            error.hint
            if isinstance(error, Locked | WrongOwner)
            else DELETE_HINT.format(path.parent)
        )
        raise StorageError(f"the local copy of {name} is unusable: {error.message}", hint) from None
    store.connection.name = f"the local copy of {name} ({path})"
    store.connection.damage_hint = DELETE_HINT.format(path.parent)
    # A power cut may lose its last commits, which are fetched again.
    store.connection.configure("PRAGMA synchronous = NORMAL")
    return store
