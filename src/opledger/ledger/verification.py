"""Recomputing the Merkle tree from the stored bytes, and holding the stored tree to it."""

import warnings
from itertools import count

from opledger.domain.codec import read_fields
from opledger.domain.errors import OpledgerWarning, VerificationFailed
from opledger.projections import tables
from opledger.projections.rebuild import Progress, differences
from opledger.store import format, tree
from opledger.store.errors import Damaged
from opledger.store.merkle import TreeHead
from opledger.store.sqlite import SqliteStore


def verify(store: SqliteStore, progress: Progress | None = None) -> TreeHead:
    """Raises VerificationFailed. Someone who recomputed every hash is only caught by a seal."""
    try:
        with store.snapshot():
            head = verify_tree(store)
            wrong = differences(store, progress)
            wrong = wrong or _unsound_tables(store)
            _require_whole_commit(store, head.size)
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


def _unsound_tables(store: SqliteStore) -> list[str]:
    """Queries go through indexes, which comparing the rows never reads."""
    found = (store.connection.value(f"PRAGMA integrity_check({name})") for name in tables.TABLES)
    return [" ".join(fault.split())[:200] for fault in found if fault != "ok"]


def _require_whole_commit(store: SqliteStore, size: int) -> None:
    if size and (end := read_fields(store.bodies(size, size)[0])["commit"]) != size:
        raise VerificationFailed(
            f"{store.connection.name} is cut inside a commit: event {size + 1} is missing, and"
            f" the commit ends at event {end}",
            "Restore it from a backup or an export.",
        )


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
