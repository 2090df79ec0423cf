"""Write an output file, without destroying one that the user would miss."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal

from opledger.audit.files import PRIVATE_KEY_PREFIX, File, is_database, name_of
from opledger.domain.errors import InvalidInput, StorageError
from opledger.store.files import StrPath, atomic_write

FileKind = Literal["private key", "public key", "seal", "proof", "export"]

_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/")
_SQLITE_COMPANIONS = ("-wal", "-shm", "-journal", "-lock")
_START_CHARACTERS = 4096
_STARTS: dict[FileKind, str] = {
    "private key": re.escape(PRIVATE_KEY_PREFIX),
    "public key": r"[^\s+]+\+[0-9a-f]{8}\+[A-Za-z0-9+/]{44}\s*$",
    "seal": r".+\n[0-9]+ *\n[A-Za-z0-9+/]{43}= *\n",
    "proof": r'\{"proof":"rfc6962","seq":',
    "export": r'\{"seq":[0-9]+,"commit":[0-9]+,"type":"'
    r"|seq,commit,time,actor,registry,type,op,"
    r'|\{"specversion":"1\.0","id":"[0-9a-f]{64}","source":"/opledger/'
    r"|<!doctype html>\n(<.*>\n){5}<title>Operator history of ",
}
_PROTECTED: tuple[FileKind, ...] = ("private key", "public key", "seal")
# Other suffixes, such as .txt, .bak or a date, say nothing about the content.
_FORMAT_SUFFIXES = frozenset({
    ".csv", ".tsv", ".xls", ".xlsx", ".xlsm", ".xlsb", ".ods", ".numbers",
    ".html", ".htm", ".xml", ".yaml", ".yml", ".toml", ".md", ".sql",
    ".pdf", ".doc", ".docx", ".odt", ".rtf", ".ppt", ".pptx", ".png", ".jpg", ".jpeg", ".svg",
    ".parquet", ".avro", ".orc", ".arrow", ".feather", ".h5", ".npy", ".npz", ".pkl", ".pickle",
    ".db", ".sqlite", ".sqlite3", ".duckdb", ".safetensors", ".onnx",
    ".gz", ".tgz", ".bz2", ".xz", ".zst", ".zip", ".7z", ".tar",
})  # fmt: skip


def kind_of(path: StrPath) -> FileKind | None:
    """Recognise one of our files by how it starts. None for any other, or an unreadable one."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
            start = file.read(_START_CHARACTERS).lstrip()
            return next((kind for kind, form in _STARTS.items() if re.match(form, start)), None)
    return None


def require_suffix(file: File, hint: str, allowed: Collection[str] = ()) -> None:
    """Refuse a name whose suffix stands for a format that the caller does not write."""
    suffix = Path(name_of(file)).suffix.lower() if isinstance(file, str | os.PathLike) else ""
    if suffix in _FORMAT_SUFFIXES and suffix not in allowed:
        _require_unprotected(name_of(file))  # the graver mistake, if it is both
        raise InvalidInput(f"will not write {file}: the output is not in {suffix} format", hint)


def require_not_companion(path: StrPath) -> None:
    """Refuse a name that SQLite would take for a ledger's journal, and then delete."""
    real = os.path.realpath(path)
    for suffix in _SQLITE_COMPANIONS:
        if real.endswith(suffix) and is_database(real.removesuffix(suffix)):
            raise InvalidInput(f"will not write {path}: that name belongs to the ledger beside it")


@contextmanager
def writing(
    file: File, what: str, is_replaceable: Callable[[StrPath], bool], *, force: bool
) -> Iterator[BinaryIO]:
    """Open a stream, a device, or a file that appears whole or not at all.

    A file with content is replaced only if `is_replaceable` accepts it as `what`, or with
    `force`. `force` does not extend to a database, a key or a seal.
    """
    if not isinstance(file, str | os.PathLike):
        yield file
        return
    path = name_of(file)
    is_device = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    if is_device or path.startswith(_DESCRIPTORS):
        _require_unprotected(path)
        try:
            with open(path, "ab") as device:  # a rename would replace the pipe or device itself
                yield device
        except OSError as error:
            raise StorageError(f"cannot write {path}: {error.strerror}") from None
        return

    def require_replaceable() -> None:
        _require_not_database(path)
        if os.path.isfile(path) and os.path.getsize(path) and not is_replaceable(path):
            _require_unprotected(path)
            if not force:
                raise InvalidInput(
                    f"will not write over {path}: it is not {what}",
                    "Choose another name, or replace it with --force.",
                )

    require_replaceable()
    with atomic_write(path) as stream:
        yield stream
        require_replaceable()  # a long export leaves time for another file to take the name


def _require_not_database(path: str) -> None:
    require_not_companion(path)
    if is_database(path):
        raise InvalidInput(f"will not write over {path}: it is a ledger or another database")


def _require_unprotected(path: str) -> None:
    _require_not_database(path)
    if (kind := kind_of(path)) in _PROTECTED:
        raise InvalidInput(f"will not write over {path}: it is a {kind}")
