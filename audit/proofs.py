"""Proofs that single events are in the signed log."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from audit import merkle, sealing, seals, signing
from audit.models import Checkpoint, Event
from audit.sentences import parse
from core.errors import Unavailable


@dataclass(frozen=True)
class Proven:
    leaf: bytes
    index: int
    proof: list[bytes]

    @property
    def event(self) -> dict[str, Any]:
        return parse(self.leaf)


def prove(workspace_id: UUID, events: Sequence[Event]) -> tuple[Checkpoint, list[Proven]]:
    """Seal these committed events, and prove each against one checkpoint. It hands out no proof that fails."""
    head = sealing.checkpoint(workspace_id)
    found = seals.indexes(workspace_id, [each.pk for each in events])
    indexes = {position: index for position, index in found.items() if index < head.size}
    needed = {each for index in indexes.values() for each in merkle.needed_for_proof(index, head.size)}
    hashes, proven = sealing.stored_hashes(workspace_id, needed), []
    for event in events:
        if event.pk not in indexes:
            raise Unavailable(f"The audit log is damaged: event {event.id} was kept from being sealed.")
        leaf, index = event.leaf, indexes[event.pk]
        proof = merkle.inclusion_proof(index, head.size, hashes)
        root = merkle.proven_root(leaf, index, head.size, proof)
        if not head.note.startswith(signing.checkpoint_text(workspace_id, head.size, root)):
            raise Unavailable(f"The audit log is damaged: event {event.id} is not as it was sealed.")
        proven.append(Proven(leaf, index, proof))
    return head, proven
