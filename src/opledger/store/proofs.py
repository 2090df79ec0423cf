"""Inclusion and consistency proofs, as in RFC 6962, sections 2.1.1 and 2.1.2.

A proof is O(log n) hashes, ordered from the leaves up. Leaves are counted from 0.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

from opledger.store.merkle import EMPTY_ROOT, HASH_SIZE, Frontier, TreeHead, leaf_hash, node_hash
from opledger.store.sqlite import SqliteStore
from opledger.store.tree import BLOCK, node

RangeHash = Callable[[int, int], bytes]
"""The hash of the subtree over the leaves from a start up to, but without, an end."""

Span = tuple[int, int]


def prove_inclusion(index: int, size: int, range_hash: RangeHash) -> list[bytes]:
    assert 0 <= index < size
    return [range_hash(*span) for span in _siblings((index, index + 1), size)]


def check_inclusion(leaf: bytes, index: int, head: TreeHead, proof: Sequence[bytes]) -> bool:
    """Whether the leaf with that hash is at `index` in the tree."""
    if not (0 <= index < head.size and _are_hashes(leaf, *proof)):
        return False
    siblings = _siblings((index, index + 1), head.size)
    if len(siblings) != len(proof):
        return False
    root = leaf
    for (start, _), digest in zip(siblings, proof, strict=True):
        root = node_hash(digest, root) if start < index else node_hash(root, digest)
    return root == head.root


def prove_consistency(old_size: int, size: int, range_hash: RangeHash) -> list[bytes]:
    assert 0 < old_size <= size
    if old_size == size:
        return []
    edge = _last_subtree(old_size)
    spans = [edge, *_siblings(edge, size)]
    # Where the old tree is one complete subtree, the checker already has its hash.
    return [range_hash(*span) for span in spans[edge[0] == 0 :]]


def check_consistency(old: TreeHead, new: TreeHead, proof: Sequence[bytes]) -> bool:
    """Whether the old tree is a prefix of the new. The RFC has no proof for an empty one."""
    if not 0 < old.size <= new.size:
        return False
    if old.size == new.size:
        return not proof and old.root == new.root
    edge = _last_subtree(old.size)
    hashes = [old.root, *proof] if edge[0] == 0 else list(proof)
    siblings = _siblings(edge, new.size)
    if len(hashes) != len(siblings) + 1 or not _are_hashes(*hashes):
        return False
    old_root = new_root = hashes[0]
    for (start, _), digest in zip(siblings, hashes[1:], strict=True):
        if start < old.size:
            old_root, new_root = node_hash(digest, old_root), node_hash(digest, new_root)
        else:
            new_root = node_hash(new_root, digest)
    return (old_root, new_root) == (old.root, new.root)


def _are_hashes(*values: bytes) -> bool:
    return all(len(value) == HASH_SIZE for value in values)


def _middle(start: int, end: int) -> int:
    """A subtree's left half holds the largest power of two that leaves some for the right."""
    return start + (1 << ((end - start - 1).bit_length() - 1))


def _last_subtree(size: int) -> Span:
    """The smallest of a tree's complete subtrees. Every larger tree has it too."""
    return size & (size - 1), size


def _siblings(subtree: Span, size: int) -> list[Span]:
    """What joins a subtree on its way up to the root."""
    start, end, found = 0, size, []
    while (start, end) != subtree:
        middle = _middle(start, end)
        if subtree[0] < middle:
            found.append((middle, end))
            end = middle
        else:
            found.append((start, middle))
            start = middle
    return found[::-1]


def stored_hashes(store: SqliteStore) -> RangeHash:
    """Trusts the stored tree, so check what is made from it. Neighbouring proofs share work."""

    @lru_cache(maxsize=1024)
    def range_hash(start: int, end: int) -> bytes:
        width = end - start
        if not width:
            return EMPTY_ROOT
        if width < BLOCK:
            small = Frontier()
            small.extend(map(leaf_hash, store.bodies(start + 1, end)))
            return small.head().root
        if width.bit_count() > 1:
            middle = _middle(start, end)
            return node_hash(range_hash(start, middle), range_hash(middle, end))
        return node(store.connection, end, width.bit_length() - 1)

    return range_hash
