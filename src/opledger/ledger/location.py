"""Finding and opening the log that a path, a URL or the environment names."""

import os
import re
from warnings import warn

from opledger.domain.errors import InvalidInput, MissingDependency, OpledgerWarning
from opledger.ledger.journal import Journal
from opledger.store.files import StrPath
from opledger.store.sqlite import SqliteStore

DEFAULT_PATH = "opledger.db"
MEMORY = ":memory:"

_URL = re.compile(r"\s*postgres(ql)?://", re.IGNORECASE)
# Taken for a path, any of these would put a password in a message or a file's name.
_NEARLY_URL = re.compile(r"://|^\W*postgres(ql)?:|(^|\s)password\s*=", re.IGNORECASE)


def configured_location() -> str | None:
    """$OPLEDGER_LEDGER, else ./opledger.db if it is there."""
    present = DEFAULT_PATH if os.path.lexists(DEFAULT_PATH) else None
    return os.environ.get("OPLEDGER_LEDGER") or present


def is_url(location: StrPath) -> bool:
    """Whether it is meant for a server. It may hold a password, so it must not be shown."""
    return bool(_NEARLY_URL.search(os.fspath(location)))


def require_lasting(location: StrPath) -> str:
    """Refuse ":memory:" where nothing could read the ledger afterwards."""
    if location == MEMORY:
        raise InvalidInput(
            f"a ledger at {MEMORY} would be lost when this command or call ends",
            f'Name a file, such as ./{MEMORY}. In Python, use Ledger.open("{MEMORY}").',
        )
    return os.fspath(location)


def open_temporary_journal(actor: str | None) -> Journal:
    if os.path.lexists(MEMORY):
        warn(f"the file {MEMORY} is not used; open it as ./{MEMORY}", OpledgerWarning, stacklevel=3)
    return Journal(SqliteStore.scratch(MEMORY), actor)


def open_journal(location: StrPath, *, create: bool, actor: str | None) -> Journal:
    text = require_lasting(location)
    if not text or "\0" in text:
        raise InvalidInput("a ledger's path cannot be empty, or hold a NUL character")
    if not is_url(text):
        return Journal(SqliteStore.open(text, create=create), actor)
    if not _URL.match(text):
        scheme = re.match(r"[\w+.-]+://", text)
        raise InvalidInput(
            f"a ledger cannot be kept at a {scheme[0]} URL"
            if scheme
            else "the ledger's location is neither a path nor a whole URL",
            "Give a file's path, or postgresql://USER@HOST:PORT/DATABASE as a string.",
        )
    try:
        from opledger.ledger.shared import open_shared
    except ImportError:  # psycopg, or the libpq under it
        raise MissingDependency("a PostgreSQL ledger", "postgres") from None
    return open_shared(text.strip(), create=create, actor=actor)
