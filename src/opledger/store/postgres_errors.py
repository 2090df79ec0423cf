"""How a server fails. These can be imported without the `postgres` extra."""

from opledger.domain.errors import StorageError


class Unreachable(StorageError):
    """The server cannot be reached now. It may come back."""


class Disconnected(Unreachable):
    """The connection broke, as an idle one does when its server restarts."""


class CommitUnknown(StorageError):
    """A commit's answer was lost and the server stayed away, so it may or may not be in the log."""

    exit_status = 3
