"""Read exports, seals and keys, which editors and shells may have altered."""

import io
import os
import sqlite3
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from opledger.domain.codec import MAX_EVENT_BYTES
from opledger.domain.errors import InvalidInput
from opledger.ledger.location import is_url
from opledger.store.files import StrPath

File = StrPath | BinaryIO

PRIVATE_KEY_PREFIX = "PRIVATE+KEY+"
MAX_NOTE_CHARACTERS = 2**20
_MAX_LINE = 2 * MAX_EVENT_BYTES + 2**16  # a proof quotes its event, which can double it
_SQLITE_HEADER_SIZE = 100


def name_of(file: File) -> str:
    if isinstance(file, str | os.PathLike):
        if is_url(file):  # it may hold a password, which no message may repeat
            raise InvalidInput("a file is needed here, not a URL", "Open a URL as a ledger.")
        return os.fspath(file)
    name = getattr(file, "name", None)
    return name if isinstance(name, str) else "the stream"


@contextmanager
def _text(file: File) -> Iterator[io.TextIOWrapper]:
    """Open as text. Bad bytes are kept as surrogates, so that the reader can name their line."""
    name = name_of(file)
    try:
        with ExitStack() as stack:
            if isinstance(file, str | os.PathLike):
                if is_database(file):
                    raise InvalidInput(
                        f"{file} is a database, not an export, a seal or a key",
                        "A backup is a ledger already: open it with --ledger.",
                    )
                file = stack.enter_context(open(file, "rb"))
            text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape")
            try:
                yield text
            finally:
                with suppress(ValueError):  # the caller has closed its stream
                    text.detach()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidInput(f"cannot read {name}: {cause}") from None


def _utf8(text: str, where: str) -> bytes:
    if "\0" not in text:
        with suppress(UnicodeEncodeError):
            return text.encode()
    raise InvalidInput(
        f"{where} is not UTF-8 text",
        "Save it as UTF-8. PowerShell's > writes UTF-16, so let opledger write the file with -o.",
    )


def read_note(path: StrPath) -> str:
    """Read a seal or a key, and undo what editors do to line ends and outer white space."""
    with _text(path) as file:
        text = file.read(MAX_NOTE_CHARACTERS + 1)
    if len(text) > MAX_NOTE_CHARACTERS:
        raise InvalidInput(f"{path} is too large for a seal or a key: the limit is 1 MiB")
    _utf8(text, os.fspath(path))
    return "".join(f"{line.rstrip(' ')}\n" for line in text.strip().split("\n"))


def numbered_lines(file: File) -> Generator[tuple[int, bytes], None, None]:
    """Streams the lines that are not blank, stripped. An event begins and ends with a brace."""
    name = name_of(file)
    with _text(file) as text:
        for number, line in enumerate(iter(lambda: text.readline(_MAX_LINE), ""), 1):
            if len(line) == _MAX_LINE:
                raise InvalidInput(f"{name}, line {number} is too long: an event is at most 64 MiB")
            # Files that were joined keep their byte-order marks.
            if content := line.strip().lstrip("\ufeff"):
                yield number, _utf8(content, f"{name}, line {number}")


def is_database(path: StrPath) -> bool:
    """Ask SQLite, since opening and closing the file here would drop this process's locks."""
    if not os.path.isfile(path) or os.path.getsize(path) < _SQLITE_HEADER_SIZE:
        return False
    try:
        uri = f"{Path(os.path.realpath(path)).as_uri()}?immutable=1"
        with closing(sqlite3.connect(uri, uri=True)) as db:
            db.execute("PRAGMA writable_schema = ON")  # or a damaged database would fail too
            db.execute("PRAGMA schema_version")
    except sqlite3.Error:
        return False
    return True
