"""The Merkle tree's tables.

Only subtrees of 16 leaves or more are stored; smaller ones are cheap to hash again. A leaf's mark
is the first four bytes of its hash. Reads check marks to notice damage, and `verify` uses them to
name a bad event. The marks prove nothing against a forger: only the root does.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, count

from opledger.store.connection import Connection
from opledger.store.merkle import HASH_SIZE, Frontier, leaf_hash, leaf_hashes

BLOCK_LEVEL = 4
BLOCK = 1 << BLOCK_LEVEL
MARK_SIZE = 4
TABLES = ("tree_head", "tree_nodes")

MARK_SQL = (
    "substr(CAST(ifnull((SELECT marks FROM tree_nodes"
    f" WHERE last = (e.seq + {BLOCK - 1}) / {BLOCK} * {BLOCK} AND level = {BLOCK_LEVEL}),"
    " (SELECT marks FROM tree_head)) AS BLOB),"
    f" (e.seq - 1) % {BLOCK} * {MARK_SIZE} + 1, {MARK_SIZE})"
)
"""The stored mark of the row `e` of `events`."""

NodeRow = tuple[int, int, bytes, bytes | None]
"""The last event under a node, its level, its hash, and for a block the marks of its leaves."""

Edge = tuple[int, bytes, bytes]
"""The row of `tree_head`: the size, the frontier's hashes, and the unfinished block's marks."""


class GrowingTree:
    """The tree's right edge: the frontier, and the marks of the unfinished block."""

    def __init__(self, frontier: Frontier | None = None, marks: bytes = b"") -> None:
        self.frontier = frontier or Frontier()
        self.marks = marks

    @classmethod
    def at(cls, edge: Edge) -> "GrowingTree":
        size, joined, marks = edge
        hashes = [joined[start : start + HASH_SIZE] for start in range(0, len(joined), HASH_SIZE)]
        return cls(Frontier(size, hashes), marks)

    def state(self) -> Edge:
        return self.frontier.size, b"".join(self.frontier.hashes), self.marks

    def extend(self, bodies: Sequence[bytes]) -> list[NodeRow]:
        leaves = leaf_hashes(bodies)
        marks = self.marks + b"".join([leaf[:MARK_SIZE] for leaf in leaves])
        rows: list[NodeRow] = []
        used = 0
        for level, position, digest in self.frontier.extend(leaves, keep_from=BLOCK_LEVEL):
            block_marks = None
            if level == BLOCK_LEVEL:
                block_marks = marks[used : used + BLOCK * MARK_SIZE]
                used += BLOCK * MARK_SIZE
            rows.append(((position + 1) << level, level, digest, block_marks))
        self.marks = marks[used:]
        return rows


def create_tables(connection: Connection) -> None:
    with connection.schema() as db:
        for table in TABLES:
            db.table(table).drop(ignore=True)
        db.execute(
            "CREATE TABLE tree_nodes (last INTEGER, level INTEGER, hash BLOB NOT NULL, marks BLOB,"
            " PRIMARY KEY (last, level)) WITHOUT ROWID"
        )
        db.execute("CREATE TABLE tree_head (size INTEGER, frontier BLOB, marks BLOB)")
        db.execute("INSERT INTO tree_head VALUES (0, x'', x'')")


def load(connection: Connection) -> GrowingTree:
    match connection.rows("SELECT size, frontier, marks FROM tree_head"):
        case [(int(size), bytes(edge), bytes(marks))] if len(edge) == size.bit_count() * HASH_SIZE:
            return GrowingTree.at((size, edge, marks))
    raise connection.damaged("the head of its Merkle tree is unreadable")


def extend(connection: Connection, tree: GrowingTree, bodies: Sequence[bytes]) -> None:
    """Add the bodies as leaves to the stored tree, whose edge is `tree`."""
    if nodes := tree.extend(bodies):
        connection.run_many("INSERT INTO tree_nodes VALUES (?, ?, ?, ?)", nodes)
    connection.rows("UPDATE tree_head SET size = ?, frontier = ?, marks = ?", tree.state())


def edge_of_blocks(connection: Connection, size: int) -> GrowingTree:
    """The edge at the end of the last whole block within `size` events, from the stored nodes."""
    frontier = Frontier()
    for level in reversed(range(BLOCK_LEVEL, size.bit_length())):
        if size >> level & 1:
            frontier.size += 1 << level
            frontier.hashes.append(node(connection, frontier.size, level))
    return GrowingTree(frontier)


def node(connection: Connection, last: int, level: int) -> bytes:
    sql = "SELECT hash FROM tree_nodes WHERE last = ? AND level = ?"
    if not isinstance(digest := connection.value(sql, (last, level)), bytes):
        raise connection.damaged(f"its Merkle tree lacks a node at event {last}")
    return digest


def first_altered(connection: Connection, first: int, bodies: Sequence[bytes]) -> int | None:
    """The first of a run of events, which begins at `first`, that does not match its mark."""
    last = first + len(bodies) - 1
    # One statement, since another writer may complete the unfinished block at any moment.
    blocks = connection.rows(
        "SELECT ifnull(CAST(marks AS BLOB), x'') FROM tree_nodes"
        f" WHERE last BETWEEN ?1 AND ?2 AND level = {BLOCK_LEVEL}"
        " UNION ALL SELECT ifnull(CAST(marks AS BLOB), x'') FROM tree_head WHERE size < ?2",
        (first, last + -last % BLOCK),
    )
    marks = b"".join([block for (block,) in blocks])
    start = (first - 1) % BLOCK * MARK_SIZE
    found = [leaf[:MARK_SIZE] for leaf in leaf_hashes(bodies)]
    if marks.startswith(b"".join(found), start):
        return None
    starts = count(start, MARK_SIZE)
    return next(
        seq for seq, ours, at in zip(count(first), found, starts) if not marks.startswith(ours, at)
    )


def mark(body: bytes) -> bytes:
    return leaf_hash(body)[:MARK_SIZE]


def stored_marks(connection: Connection, edge: GrowingTree) -> Iterator[bytes]:
    """The mark of every leaf, in order."""
    blocks = connection.stream(
        "SELECT CAST(marks AS BLOB) FROM tree_nodes WHERE marks NOT NULL ORDER BY last"
    )
    for (marks,) in chain(blocks, [(edge.marks,)]):
        for start in range(0, len(marks), MARK_SIZE):
            yield marks[start : start + MARK_SIZE]
