"""The text index. It only narrows a search down; the caller matches the text itself.

Commits leave it alone. It covers the log up to event `projection.indexed`, and a search reads the
events after that, so it is right however far behind the index is. The rows depend on that number
alone: one for each word in each block of events. It is a plain table, since a dump of an FTS5
table does not load.

Only runs of ASCII letters and digits are indexed, since Chinese has no spaces to split at. A query
without any is answered by reading every candidate.
"""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from opledger.domain.changes import CHANGE_KINDS
from opledger.domain.codec import Fields, read_fields
from opledger.domain.errors import InvalidInput, StorageError
from opledger.projections.checksums import damaged_table
from opledger.projections.projector import unreadable
from opledger.store import tree
from opledger.store.sqlite import SqliteStore

Row = tuple[int, str, bytes]
"""A block, a word, and the events that hold it, as 16-bit offsets into the block."""

_BLOCK = 4096
_MAX_BEHIND = 256
"""Reading this many events costs about as much as a commit."""
_WORD = re.compile(r"[a-z0-9]+")
_SPACES = bytes(byte if _WORD.match(chr(byte)) else ord(" ") for byte in range(256))
"""With `split`, it finds the same words as `_WORD`, several times as fast."""
_CHANGES = frozenset(CHANGE_KINDS)


def candidates(store: SqliteStore, query: str, size: int) -> list[set[int]]:
    """For each indexable word of the query, the events up to `size` that may hold it."""
    found: dict[str, set[int]] = {word: set() for word in _WORD.findall(query.casefold())}
    if not found:
        return []
    if size - extent(store) > _MAX_BEHIND:
        update(store, size)
    with store.snapshot():  # a replay would empty the index
        indexed = extent(store)
        for word, seqs in found.items():
            seqs.update(_look_up(store, word, indexed))
    for seq, text in _texts(store, indexed + 1, size):
        for word, seqs in found.items():
            if word in text:
                seqs.add(seq)
    return list(found.values())


def extent(store: SqliteStore) -> int:
    """The last event that the index covers."""
    sql = "SELECT indexed, (SELECT coalesce(max(seq), 0) FROM events) FROM projection"
    match store.connection.rows(sql):
        case [(int(indexed), size)] if 0 <= indexed <= size:
            return indexed
    raise damaged_table(store.connection, "search_words")


def update(store: SqliteStore, size: int) -> None:
    """Extend the index to event `size`, or as far as it can go without waiting or failing.

    Each block is a transaction of its own, so that a writer never waits long.
    """
    connection = store.connection
    with suppress(StorageError):
        while store.takes_upkeep() and (indexed := extent(store)) < size:
            block = indexed // _BLOCK
            last = min(size, (block + 1) * _BLOCK)
            new_rows = _block_rows(store, block, last)
            with store.transaction(wait=False):
                if extent(store) == indexed:
                    connection.rows("DELETE FROM search_words WHERE block = ?", (block,))
                    connection.run_many("INSERT INTO search_words VALUES (?, ?, ?)", new_rows)
                    connection.rows("UPDATE projection SET indexed = ?", (last,))


def expected_rows(store: SqliteStore) -> Iterator[Row]:
    """What the index should hold, in order."""
    indexed = extent(store)
    for block, start in enumerate(range(0, indexed, _BLOCK)):
        yield from _block_rows(store, block, min(indexed, start + _BLOCK))


def _block_rows(store: SqliteStore, block: int, last: int) -> list[Row]:
    first = block * _BLOCK + 1
    offsets: dict[bytes, list[int]] = defaultdict(list)
    for seq, text in _texts(store, first, last):
        offset = seq - first
        for word in set(text.encode().translate(_SPACES).split()):
            offsets[word].append(offset)
    return [
        (block, word.decode(), struct.pack(f"<{len(found)}H", *found))
        for word, found in sorted(offsets.items())
    ]


def _look_up(store: SqliteStore, prefix: str, indexed: int) -> Iterator[int]:
    sql = (
        "SELECT ifnull(CAST(offsets AS BLOB), x'') FROM search_words"
        " WHERE block = ?1 AND word >= ?2 AND word < ?2 || '~'"
    )
    for block, first in enumerate(range(1, indexed + 1, _BLOCK)):
        for (packed,) in store.connection.rows(sql, (block, prefix)):
            yield from (first + n for n in struct.unpack_from(f"<{len(packed) // 2}H", packed))


def _texts(store: SqliteStore, first: int, last: int) -> Iterator[tuple[int, str]]:
    """Each event's number and its searchable text, case-folded."""
    for chunk in store.chunks(first, last):
        if altered := tree.first_altered(store.connection, first, chunk):
            raise store.connection.damaged(f"event {altered} does not match its Merkle tree")
        for seq, body in enumerate(chunk, first):
            try:
                text = " ".join(_searchable(read_fields(body)))
            except (InvalidInput, KeyError, TypeError, AttributeError) as error:
                raise unreadable(store, seq, error) from None
            yield seq, text.casefold()
        first += len(chunk)
    if first <= last:
        raise store.connection.damaged(f"event {first} is missing")


def _searchable(event: Fields) -> list[str]:
    if event["type"] in _CHANGES:
        return [event.get(field) or "" for field in ("name", "to", "remark")]
    if event["type"] == "CheckpointAdded":
        return [event["op"], event["note"]]
    if event["type"] == "SignatureRecorded":
        signature = event["signature"]
        slots = (signature.get(slot, ()) for slot in ("inputs", "outputs", "attrs"))
        return [signature["op"], *(item["name"] for slot in slots for item in slot)]
    return []
