"""Where each event is in its workspace's tree, and the tree's hashes.

One `Seal` covers events that follow each other both in the table and in the tree, within one block of `BLOCK` leaves.
It holds their leaf hashes, and those of the subtrees that end in it but begin before it. The rest are computed.
"""

from collections.abc import Collection, Iterable, Iterator
from functools import reduce
from itertools import islice
from operator import or_
from uuid import UUID

from django.db.models import Q

from audit import merkle
from audit.merkle import HASH_BYTES, Frontier, Subtree
from audit.models import Seal

BLOCK = 32
# SQLite limits the depth of a condition.
_RANGES_A_QUERY = 200


def grow(workspace_id: UUID, tree: Frontier, leaves: Iterable[tuple[int, bytes]]) -> list[Seal]:
    """Add each (position, leaf) to the tree. Returns the seals that are yet to be stored."""
    made: list[Seal] = []
    for position, leaf in leaves:
        if not made or position != made[-1].positions.stop or tree.size % BLOCK == 0:
            made.append(Seal(event_id=position, workspace_id=workspace_id, index=tree.size, count=0, hashes=b""))
        seal = made[-1]
        completed = tree.append(leaf)
        seal.count = tree.size - seal.index
        kept = [completed[height] for height in _kept_heights(tree.size - 1, seal.index)]
        seal.hashes = b"".join([seal.hashes, *kept])
    return made


def hashes(workspace_id: UUID, wanted: Collection[Subtree]) -> dict[Subtree, bytes]:
    """Raises KeyError if the store lacks one."""
    known: dict[Subtree, bytes] = {}
    blocks = {each.last - each.last % BLOCK for each in wanted}
    for seal in _matching(Q(workspace_id=workspace_id, index__range=(start, start + BLOCK - 1)) for start in blocks):
        kept = [Subtree(last, height) for last in seal.indexes for height in _kept_heights(last, seal.index)]
        stored = bytes(seal.hashes)
        known |= {each: stored[number * HASH_BYTES :][:HASH_BYTES] for number, each in enumerate(kept)}
    whole = {each: found for each, found in known.items() if len(found) == HASH_BYTES}
    return {each: merkle.subtree_hash(each, whole) for each in wanted}


def indexes(workspace_id: UUID, positions: Collection[int]) -> dict[int, int]:
    """The place in the tree of each of these events that is sealed."""
    near = _matching(Q(pk__gt=position - BLOCK, pk__lte=position) for position in positions)
    own = (seal for seal in near if seal.workspace_id == workspace_id)
    found = {position: index for seal in own for position, index in zip(seal.positions, seal.indexes, strict=True)}
    return {position: found[position] for position in positions if position in found}


def positions(workspace_id: UUID, start: int, stop: int) -> list[int]:
    """The events that are these leaves of the tree, in its order."""
    seals = Seal.objects.filter(workspace_id=workspace_id, index__gte=start - start % BLOCK, index__lt=stop)
    return [
        first + offset
        for first, index, count in seals.order_by("index").values_list("pk", "index", "count")
        for offset in range(max(start - index, 0), min(count, stop - index))
    ]


def _kept_heights(last: int, first: int) -> list[int]:
    """Of the subtrees that end with leaf `last`, those that a seal which begins with leaf `first` holds."""
    complete = range(((last + 1) & ~last).bit_length())
    return [height for height in complete if height == 0 or last + 1 - (1 << height) < first]


def _matching(conditions: Iterator[Q]) -> Iterator[Seal]:
    while some := list(islice(conditions, _RANGES_A_QUERY)):
        yield from Seal.objects.filter(reduce(or_, some))
