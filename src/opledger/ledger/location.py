"""Finding and opening the log that a path, a URL or the environment names."""

import os

from opledger.domain.errors import InvalidInput
from opledger.ledger.journal import Journal
from opledger.store.files import StrPath
from opledger.store.sqlite import SqliteStore

DEFAULT_PATH = "opledger.db"


def configured_location() -> str | None:
    """$OPLEDGER_LEDGER, else ./opledger.db if it is there."""
    present = DEFAULT_PATH if os.path.lexists(DEFAULT_PATH) else None
    return os.environ.get("OPLEDGER_LEDGER") or present


def open_journal(location: StrPath, *, create: bool, actor: str | None) -> Journal:
    text = os.fspath(location)
    if not text or "\0" in text:
        raise InvalidInput("a ledger's path cannot be empty, or hold a NUL character")
    if "://" in text:
        raise InvalidInput(f"a ledger cannot be kept at a {text.partition('://')[0]}:// URL")
    return Journal(SqliteStore.open(text, create=create), actor)
