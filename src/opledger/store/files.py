"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from opledger.domain.errors import StorageError

StrPath = str | os.PathLike[str]


def sibling(path: Path) -> Path:
    """An unused name beside `path`, from which a rename is atomic."""
    return path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.tmp")


def sync_folder(folder: Path) -> None:
    """Make a rename durable. Windows cannot open a folder, and does not need to."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _copy_permissions(old: os.stat_result, new: Path) -> None:
    """Copy the mode, and the group and owner as far as this user and file system allow."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(new, -1, old.st_gid)
            os.chown(new, old.st_uid, -1)
    with suppress(OSError):
        new.chmod(old.st_mode & 0o777)


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Replace `path` with what the block writes, unless the block raises. Permissions are kept."""
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise StorageError(f"cannot write {path}: it is a folder")
    temporary = sibling(target)
    try:
        old = target.stat() if target.exists() else None
        mode = 0o600 if old else 0o666
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if old:
                _copy_permissions(old, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
        sync_folder(target.parent)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        with suppress(OSError):
            temporary.unlink()
