"""The Merkle tree of RFC 6962, grown a leaf at a time.

A perfect subtree never changes, so its hash can be kept with its last leaf. Every root and proof is made of at most
two of these for each level.
"""

from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple

HASH_BYTES = 32


class Subtree(NamedTuple):
    """The 2**height leaves that end with leaf number `last`."""

    last: int
    height: int


class Frontier:
    """The right edge of a tree, which is all that it takes to grow it."""

    def __init__(self, size: int = 0, hashes: Sequence[bytes] = ()) -> None:
        """`hashes` are those of `subtrees(0, size)`."""
        self.size, self._hashes = size, list(hashes)

    def append(self, leaf: bytes) -> list[bytes]:
        """Returns the hashes of the subtrees that this leaf completes, by height."""
        completed = [leaf_hash(leaf)]
        while self.size >> (len(completed) - 1) & 1:
            completed.append(_parent(self._hashes.pop(), completed[-1]))
        self._hashes.append(completed[-1])
        self.size += 1
        return completed

    @property
    def root(self) -> bytes:
        return _joined(self._hashes) if self._hashes else sha256().digest()


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\x00" + leaf).digest()


def subtree_hash(subtree: Subtree, known: Mapping[Subtree, bytes]) -> bytes:
    """Its own hash if that is known, or else that of its halves. Raises KeyError if a leaf's is missing."""
    if subtree in known or not subtree.height:
        return known[subtree]
    height = subtree.height - 1
    left, right = Subtree(subtree.last - (1 << height), height), Subtree(subtree.last, height)
    return _parent(subtree_hash(left, known), subtree_hash(right, known))


def subtrees(start: int, stop: int) -> list[Subtree]:
    """The perfect subtrees that make up a node of the tree, from left to right."""
    found = []
    while start < stop:
        height = (stop - start).bit_length() - 1
        start += 1 << height
        found.append(Subtree(start - 1, height))
    return found


def needed_for_proof(index: int, size: int) -> set[Subtree]:
    return {each for start, stop in _siblings(index, size) for each in subtrees(start, stop)}


def inclusion_proof(index: int, size: int, hashes: Mapping[Subtree, bytes]) -> list[bytes]:
    """The audit path, from the leaf's sibling upwards."""
    return [_joined([hashes[each] for each in subtrees(*span)]) for span in _siblings(index, size)][::-1]


def proven_root(leaf: bytes, index: int, size: int, proof: Sequence[bytes]) -> bytes:
    node = leaf_hash(leaf)
    for (start, _), sibling in zip(reversed(list(_siblings(index, size))), proof, strict=True):
        node = _parent(node, sibling) if start > index else _parent(sibling, node)
    return node


def _siblings(index: int, size: int) -> Iterator[tuple[int, int]]:
    """The ranges of leaves beside the path from the root down to a leaf."""
    start, stop = 0, size
    while stop - start > 1:
        middle = start + (1 << (stop - start - 1).bit_length() - 1)
        yield (middle, stop) if index < middle else (start, middle)
        start, stop = (start, middle) if index < middle else (middle, stop)


def _joined(hashes: Sequence[bytes]) -> bytes:
    node = hashes[-1]
    for left in reversed(hashes[:-1]):
        node = _parent(left, node)
    return node


def _parent(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()
