"""The Merkle tree of RFC 6962, section 2.1, grown one leaf at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256

HASH_SIZE = 32
EMPTY_ROOT = sha256().digest()

Node = tuple[int, int, bytes]
"""Level, position and hash of the subtree over leaves position·2^level onward."""


@dataclass(frozen=True)
class TreeHead:
    """How many events a log holds, and the root hash that commits to all of them."""

    size: int
    root: bytes

    def as_json(self) -> dict[str, int | str]:
        return {"size": self.size, "root": self.root.hex()}


def leaf_hash(body: bytes) -> bytes:
    return sha256(b"\x00" + body).digest()


def leaf_hashes(bodies: Iterable[bytes]) -> list[bytes]:
    """As `leaf_hash`, without a call for each."""
    return [sha256(b"\x00" + body).digest() for body in bodies]


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


class Frontier:
    """The roots of a tree's complete subtrees, largest first: one for each set bit of its size.

    That is all it takes to append a leaf or compute the root, in O(log n) memory.
    """

    def __init__(self, size: int = 0, hashes: Sequence[bytes] = ()) -> None:
        self.size = size
        self.hashes = list(hashes)

    def extend(self, leaves: Iterable[bytes], keep_from: int = 64) -> list[Node]:
        """Append leaf hashes. Returns the subtrees this completes, of level `keep_from` and up."""
        completed, hashes, size = [], self.hashes, self.size
        for digest in leaves:
            position, level = size, 0
            while position & 1:
                digest = sha256(b"\x01" + hashes.pop() + digest).digest()
                position >>= 1
                level += 1
                if level >= keep_from:
                    completed.append((level, position, digest))
            hashes.append(digest)
            size += 1
        self.size = size
        return completed

    def head(self) -> TreeHead:
        root = self.hashes[-1] if self.hashes else EMPTY_ROOT
        for left in reversed(self.hashes[:-1]):
            root = node_hash(left, root)
        return TreeHead(self.size, root)
