"""Tells open connections about a fork, so that a child cannot harm what its parent has open."""

import os
import threading
import weakref
from abc import ABC, abstractmethod

lock = threading.RLock()
"""Held during a fork. Hold it to open or close a connection, so that none is half open then."""

# No WeakSet: it runs Python code as a member is collected, and Python drops a Ctrl-C there.
_watched: set["weakref.ref[ForkAware]"] = set()


class ForkAware(ABC):
    @abstractmethod
    def before_fork(self) -> None:
        """Runs in the parent, in the thread that forks."""

    @abstractmethod
    def after_fork(self) -> None:
        """Runs in the child."""


def watch(connection: ForkAware) -> None:
    with lock:
        _watched.difference_update([found for found in _watched if found() is None])
        _watched.add(weakref.ref(connection))


def unwatch(connection: ForkAware) -> None:
    with lock:
        _watched.discard(weakref.ref(connection))


def _connections() -> list[ForkAware]:
    return [connection for found in _watched if (connection := found())]


def _before() -> None:
    lock.acquire()
    for connection in _connections():
        connection.before_fork()


def _in_child() -> None:
    try:
        for connection in _connections():
            connection.after_fork()
        _watched.clear()
    finally:
        lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=lock.release, after_in_child=_in_child)
