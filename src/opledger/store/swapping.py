"""Exchange files or folders so that a kill at any moment leaves all the old or all the new."""

import ctypes
import errno
import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from opledger.store.files import sibling, sync_folder

_AT_FDCWD = -100
_EXCHANGE = 2
"""Linux's RENAME_EXCHANGE and macOS's RENAME_SWAP."""
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EPERM)


class Move(NamedTuple):
    staged: Path
    final: Path


def swap(moves: Sequence[Move]) -> None:
    """Give each final path its staged content, and each staged path the old content.

    One pair needs a file system that can exchange two names. Several must be files, and need
    hard and symbolic links. Elsewhere the last path is absent until all the others are new.
    """
    if len(moves) == 1 and _exchange(*moves[0]):
        return
    if any(move.final.is_dir() for move in moves) or not _swap_through_links(moves):
        _swap_by_renaming(moves)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two names in one system call. Returns False if the system cannot."""
    libc = ctypes.CDLL(None, use_errno=True) if sys.platform in ("linux", "darwin") else None
    if renameat2 := getattr(libc, "renameat2", None):
        failed = renameat2(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _EXCHANGE)
    elif renamex_np := getattr(libc, "renamex_np", None):
        failed = renamex_np(bytes(first), bytes(second), _EXCHANGE)
    else:
        return False
    if failed and (code := ctypes.get_errno()) not in _UNSUPPORTED:
        raise OSError(code, os.strerror(code), os.fspath(second))
    return not failed


def _swap_through_links(moves: Sequence[Move]) -> bool:
    """Make every final path a link through `current`, repoint that, and undo the links.

    Returns False, having changed nothing, if the file system has no links.
    """
    work = sibling(moves[-1].final)
    old, new, current = work / "old", work / "new", work / "current"
    named = {f"{index}-{move.final.name[:50]}": move for index, move in enumerate(moves)}
    targets = {name: os.path.relpath(current / name, m.final.parent) for name, m in named.items()}
    try:
        old.mkdir(parents=True)
        new.mkdir()
        current.symlink_to(old.name)
        (work / "next").symlink_to(new.name)
        for name, move in named.items():
            os.link(os.path.realpath(move.final), old / name)
            (work / name).symlink_to(targets[name])
    except OSError:
        shutil.rmtree(work, ignore_errors=True)
        return False
    try:
        for name, move in named.items():
            move.staged.rename(new / name)
        _sync(old, new, work)
        for name, move in named.items():
            (work / name).replace(move.final)
        _sync(*(move.final.parent for move in moves))
        (work / "next").replace(current)
        _sync(work)
        for name, move in named.items():
            (old / name).rename(move.staged)
    finally:
        # Whichever side `current` names becomes plain files. Only then may the folder go.
        for name, move in named.items():
            if move.final.is_symlink() and os.readlink(move.final) == targets[name]:
                (current / name).replace(move.final)
        _sync(*(move.final.parent for move in moves))
        shutil.rmtree(work, ignore_errors=True)
    return True


def _swap_by_renaming(moves: Sequence[Move]) -> None:
    aside = {move: sibling(move.final) for move in moves}
    steps = [
        *((move.final, aside[move]) for move in reversed(moves)),
        *moves,
        *((aside[move], move.staged) for move in moves),
    ]
    with ExitStack() as undo:
        for source, destination in steps:
            source.rename(destination)
            undo.callback(destination.rename, source)
        undo.pop_all()


def _sync(*folders: Path) -> None:
    for folder in set(folders):
        sync_folder(folder)
