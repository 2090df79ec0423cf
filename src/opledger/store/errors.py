"""The kinds of StorageError that callers act on. None needs the `postgres` extra."""

from opledger.domain.errors import StorageError

DAMAGE_HINT = "Run `opledger verify`; restore the ledger from a backup or an export if it fails."
LOCK_HINT = "Try again, or wait longer by setting OPLEDGER_TIMEOUT, in seconds."


class Damaged(StorageError):
    """What is stored cannot be read, or is not what was written."""


class Locked(StorageError):
    """Another writer held the lock for longer than we wait."""


class WrongOwner(StorageError):
    """A connection was used outside the thread or the process that opened it."""


class Unreachable(StorageError):
    """The server cannot be reached now. It may come back."""


class Disconnected(Unreachable):
    """The connection broke, as an idle one does when its server restarts."""


def opened_by_parent(name: str) -> WrongOwner:
    return WrongOwner(
        f"{name} belongs to the process that opened it",
        "Open one Ledger in each process, after the fork.",
    )
