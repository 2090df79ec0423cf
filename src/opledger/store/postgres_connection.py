"""A PostgreSQL connection that never waits for ever, and whose failures hold no password."""

import os
import re
import time
from collections.abc import Generator, Sequence
from functools import partial
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from opledger.domain.errors import InvalidInput, StorageError
from opledger.store import forks
from opledger.store.errors import LOCK_HINT, Disconnected, Locked, Unreachable, opened_by_parent

SILENCE_SECONDS = 10.0
"""How long a connected server may say nothing, beyond any wait for a lock."""

_DEFAULTS = {"connect_timeout": "4", "fallback_application_name": "opledger"}
_URL_HINT = (
    "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE. Within a part, write @ as %40,"
    " / as %2F, ? as %3F, & as %26 and % as %25."
)
_ROLES_HINT = "docs/guide/postgresql.md lists what a reader and a writer must be granted."
_NO_LEDGER = "holds no ledger", "`opledger init` makes one."
_CAUSES = {
    "25006": ("is read-only", "Nothing was written. Connect to the primary server."),
    "3F000": _NO_LEDGER,
    "42P01": _NO_LEDGER,
    "53100": ("cannot grow: the server's disk is full", "Nothing was written."),
}


class _Silence(Exception):
    pass


class _TimedConnection(psycopg.Connection[Any]):
    """TCP keepalives miss a frozen server or proxy, and libpq has no read timeout."""

    silence_limit = SILENCE_SECONDS

    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        return super().wait(self._until_silent(gen), *args, **kwargs)

    def _until_silent(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        heard = time.monotonic()
        try:
            wanted = next(steps)
            while True:
                if ready := (yield wanted):
                    heard = time.monotonic()
                elif time.monotonic() - heard > self.silence_limit:
                    raise _Silence
                wanted = steps.send(ready)
        except StopIteration as finished:
            return finished.value


def parse_url(url: str) -> dict[str, Any]:
    """libpq's settings. No error quotes the URL: in a malformed one, any part may be a password."""
    rest = url.partition("://")[2]
    unreadable = InvalidInput("the PostgreSQL URL cannot be read", _URL_HINT)
    if re.search(r"[@/?].*@", rest, re.DOTALL):
        raise unreadable
    try:
        settings = conninfo_to_dict(f"postgresql://{rest}")
    except (psycopg.Error, UnicodeError):
        raise unreadable from None
    if not re.fullmatch(r"[0-9,]*", str(settings.get("port", ""))):
        raise unreadable
    return settings


def display_name(settings: dict[str, Any]) -> str:
    """Built from the parts that are not secret, rather than by cutting out those that are."""
    user, host, port, database = (settings.get(key) for key in ("user", "host", "port", "dbname"))
    if host and ":" in host:
        host = f"[{host}]"
    place = f"{host or ''}:{port}" if port else host or ""
    return f"postgresql://{f'{user}@' if user else ''}{place}/{database or ''}"


class ServerConnection(forks.ForkAware):
    """Autocommit unless the caller begins a transaction. It connects on `open`, never unasked."""

    def __init__(self, url: str) -> None:
        self._settings = parse_url(url)
        self._raw: _TimedConnection | None = None
        self.name = display_name(self._settings)
        self.address = ""
        """Once open: the hosts, ports and database, whoever connects and however it is spelled."""
        self.warnings: list[str] = []
        """What the server warned of during the last statement."""
        self._process = os.getpid()
        forks.watch(self)

    @property
    def is_open(self) -> bool:
        return self._raw is not None

    def open(self) -> None:
        self._require_owner()
        settings = {**_DEFAULTS, **self._settings, "client_encoding": "UTF8"}
        try:
            # Prepared statements would not survive a connection pooler.
            self._raw = _TimedConnection.connect(
                autocommit=True, prepare_threshold=None, **settings
            )
        except (psycopg.Error, UnicodeError) as error:
            raise Unreachable(
                f"cannot connect to {self.name}: {_first_line(error)}",
                "Check the URL, that the server can be reached, and that `createdb` has made the"
                " database.",
            ) from None
        self._raw.add_notice_handler(partial(_keep_warning, self.warnings))
        info = self._raw.info
        host, port = settings.get("host", info.host), settings.get("port", info.port)
        self.address = f"{host}:{port}/{info.dbname}"

    def close(self) -> None:
        """The server rolls back whatever was not committed."""
        raw, self._raw = self._raw, None
        if raw is not None and self._process == os.getpid():
            raw.close()

    def before_fork(self) -> None:
        """The parent keeps its session."""

    def after_fork(self) -> None:
        # The child must neither end the session, nor keep it and its lock alive after the parent.
        raw, self._raw = self._raw, None
        if raw is not None and not raw.closed:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), raw.fileno(), inheritable=False)
            raw.close()

    def _require_owner(self) -> None:
        if self._process != os.getpid():
            raise opened_by_parent(self.name)

    def rows(self, sql: str, parameters: Sequence[Any] = (), *, waits: float = 0) -> list[Any]:
        """The last statement's rows. `waits` is how long it may rightly wait for a lock."""
        self._require_owner()
        raw = self._raw
        if raw is None:
            raise Disconnected(f"lost the connection to {self.name}")
        raw.silence_limit = SILENCE_SECONDS + waits
        self.warnings.clear()
        try:
            # Only a statement without parameters can be several, and only one can be binary.
            cursor = raw.execute(sql.encode(), parameters or None, binary=bool(parameters))
            while cursor.nextset():
                pass
            return [] if cursor.rownumber is None else cursor.fetchall()
        except _Silence:
            self.close()
            cause = f"{self.name} did not answer for {raw.silence_limit:g} seconds"
            raise Unreachable(cause) from None
        except psycopg.Error as error:
            if raw.broken or raw.closed:
                self.close()
                cause = _first_line(error)
                raise Disconnected(f"lost the connection to {self.name}: {cause}") from None
            raise self._failure(error) from None
        except BaseException:
            self.close()  # an interrupted statement leaves the connection in no known state
            raise

    def _failure(self, error: psycopg.Error) -> StorageError:
        if error.sqlstate == "55P03":
            return Locked(f"{self.name} is locked by another writer", LOCK_HINT)
        if error.sqlstate in _CAUSES:
            cause, hint = _CAUSES[error.sqlstate]
            return StorageError(f"{self.name} {cause}", hint)
        hint = _ROLES_HINT if error.sqlstate == "42501" else ""
        return StorageError(f"{self.name} refused: {_first_line(error)}", hint)


def _keep_warning(warnings: list[str], notice: psycopg.errors.Diagnostic) -> None:
    if notice.severity_nonlocalized == "WARNING":
        warnings.append(notice.message_primary or "")


def _first_line(error: Exception) -> str:
    line = str(error).strip().partition("\n")[0]
    return re.sub(r"^.*failed: (FATAL: +)?", "", line)
