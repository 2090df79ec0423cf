"""Verifies a ledger: its Merkle tree, the structure of its log, and its projections."""

import warnings
from contextlib import closing
from itertools import count

from opledger.domain.errors import InvalidInput, OpledgerWarning, VerificationFailed
from opledger.ledger.structure import Structure, parse_event
from opledger.projections import tables
from opledger.projections.rebuild import Progress, differences
from opledger.store import format, tree
from opledger.store.errors import Damaged
from opledger.store.merkle import TreeHead
from opledger.store.sqlite import SqliteStore


def verify(store: SqliteStore, progress: Progress | None = None) -> TreeHead:
    """Raises VerificationFailed. Someone who recomputed every hash is only caught by a seal."""
    try:
        with store.snapshot(), closing(Structure()) as structure:
            head = verify_tree(store)
            log = _LogCheck(store.connection.name, structure)
            wrong = differences(store, progress, log.add) or _unsound_tables(store)
            log.finish()
    except Damaged as error:  # a lock or a full disk says nothing of the log
        raise VerificationFailed(error.message) from None
    if wrong:
        raise VerificationFailed(
            f"the projections of {store.connection.name} differ from its log: {'; '.join(wrong)}",
            "The log itself is whole. `opledger replay` rebuilds them.",
        )
    if not store.connection.names().issuperset(format.GUARDS):
        message = (
            f"someone removed the triggers that keep {store.connection.name} append-only.\n"
            "Check it against a seal; `opledger replay` puts them back."
        )
        warnings.warn(OpledgerWarning(message), stacklevel=2)
    return head


class _LogCheck:
    """Checks each stored event as `verify` checks a line of an export."""

    def __init__(self, name: str, structure: Structure) -> None:
        self._name = name
        self._structure = structure
        self._seq = 0
        self._commit = 0
        self._respelled = 0

    def add(self, bodies: list[bytes]) -> None:
        for body in bodies:
            self._seq += 1
            try:
                event, as_written = parse_event(body)
                self._structure.add(event)
            except InvalidInput as error:
                raise VerificationFailed(
                    f"{self._name} holds an invalid log, at event {self._seq}: {error.message}",
                    "If a newer opledger wrote it, upgrade. Otherwise restore it from a backup, or"
                    " from an export of the commits before that event.",
                ) from None
            self._commit = event.commit
            if not (as_written or self._respelled):
                self._respelled = self._seq

    def finish(self) -> None:
        if self._commit != self._seq:
            raise VerificationFailed(
                f"{self._name} is cut inside a commit: event {self._seq + 1} is missing, and the"
                f" commit ends at event {self._commit}",
                "Restore it from a backup or an export.",
            )
        if self._respelled:
            message = (
                f"event {self._respelled} of {self._name} is not spelled as this opledger would"
                " write it. It may have been restored from an export that a tool reformatted."
            )
            warnings.warn(OpledgerWarning(message), stacklevel=3)


def _unsound_tables(store: SqliteStore) -> list[str]:
    """Queries go through indexes, which comparing the rows never reads."""
    names = (*tables.TABLES, *tables.OTHER_TABLES)
    found = (store.connection.value(f"PRAGMA integrity_check({name})") for name in names)
    return [" ".join(fault.split())[:200] for fault in found if fault != "ok"]


def verify_tree(store: SqliteStore) -> TreeHead:
    stored, grown = tree.load(store.connection), tree.GrowingTree()
    nodes = store.connection.stream("SELECT * FROM tree_nodes ORDER BY last, level")
    for chunk in store.chunks():
        for node in grown.extend(chunk):
            if node != next(nodes, None):
                raise _failure(store, stored)
    edges = [(edge.frontier.size, edge.frontier.hashes, edge.marks) for edge in (stored, grown)]
    span = store.connection.rows("SELECT coalesce(min(seq), 1), coalesce(max(seq), 0) FROM events")
    if edges[0] != edges[1] or next(nodes, None) or span != [(1, grown.frontier.size)]:
        raise _failure(store, stored)
    return grown.frontier.head()


def _failure(store: SqliteStore, stored: tree.GrowingTree) -> VerificationFailed:
    return VerificationFailed(
        f"{store.connection.name} does not match its Merkle tree: {_first_fault(store, stored)}",
        "Restore it from a backup or an export.",
    )


def _first_fault(store: SqliteStore, stored: tree.GrowingTree) -> str:
    marks = tree.stored_marks(store.connection, stored)
    size = stored.frontier.size
    expected = 0
    for expected, (seq, body) in zip(count(1), store.read(-(2**63))):
        if seq != expected:
            return f"event {expected} is missing" if seq > expected else f"event {seq} was inserted"
        if seq > size:
            return f"event {seq} was added behind the ledger's back"
        if tree.mark(body) != next(marks, None):
            return f"event {seq} was altered"
    if expected < size:
        return f"event {expected + 1} is missing: the log ends at {expected}, not {size}"
    return "the stored tree was altered"
