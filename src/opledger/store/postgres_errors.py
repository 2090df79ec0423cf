"""How a server fails. These can be imported without the `postgres` extra."""

from opledger.domain.errors import StorageError


class Unreachable(StorageError):
    """The server cannot be reached now. It may come back."""


class Disconnected(Unreachable):
    """The connection broke, as an idle one does when its server restarts."""
