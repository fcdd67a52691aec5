"""Sealing: queued events become leaves of their workspace's tree, under a signed checkpoint.

A batch is read, hashed and signed outside any transaction. It is stored only if no other sealer got there first.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from uuid import UUID

from django.db import connection, transaction
from django.db.models import Max, Min

from audit import leaves, merkle, seals, signing
from audit.merkle import Frontier, Subtree
from audit.models import Checkpoint, Seal, Unsealed
from core import clock, statements
from core.errors import Unavailable

BATCH = 500
BUDGET_SECONDS = 0.5
POSTPONE_SECONDS = 60

log = logging.getLogger(__name__)

# When this process next tries each workspace whose log it found damaged.
_postponed: dict[UUID, float] = {}


class Damaged(Unavailable):
    def __init__(self) -> None:
        super().__init__(
            "The audit log's stored tree does not match its last signed checkpoint, so nothing more is signed. "
            "The database was changed behind the server's back."
        )


def sweep() -> None:
    """Seal for a bounded time, a batch for each workspace in turn. It logs its failures, and raises none."""
    try:
        queued = Unsealed.objects.values("workspace_id").annotate(oldest=Min("pk")).order_by("oldest")
        turns = deque(row["workspace_id"] for row in queued)
    except Exception:
        log.exception("The events to seal could not be read.")
        return
    stop_at = time.monotonic() + BUDGET_SECONDS
    while turns and time.monotonic() < stop_at:
        workspace_id = turns.popleft()
        if _postponed.get(workspace_id, 0) > time.monotonic():
            continue
        try:
            if _seal_batch(workspace_id, wait=False) == BATCH:
                turns.append(workspace_id)
        except Damaged as error:
            _postponed[workspace_id] = time.monotonic() + POSTPONE_SECONDS
            log.error("Workspace %s: %s", workspace_id, error)
        except Exception:
            log.exception("Sealing failed in workspace %s.", workspace_id)


def checkpoint(workspace_id: UUID, progress: Callable[[int], None] = lambda sealed: None) -> Checkpoint:
    """Seal everything that has committed, and return a checkpoint of it that the current key signed."""
    queue = Unsealed.objects.filter(workspace_id=workspace_id)
    # Events that come later do not prolong this, however busy the workspace is.
    owed = queue.filter(pk__lte=queue.aggregate(last=Max("pk"))["last"] or 0)
    while (sealed := _seal_batch(workspace_id, wait=True)) is None or (sealed and owed.exists()):
        progress(sealed or 0)
    head = latest(workspace_id)
    assert head is not None
    return head


def latest(workspace_id: UUID) -> Checkpoint | None:
    return Checkpoint.objects.filter(workspace_id=workspace_id).order_by("-size", "-id").first()


def stored_hashes(workspace_id: UUID, wanted: Collection[Subtree]) -> dict[Subtree, bytes]:
    try:
        return seals.hashes(workspace_id, wanted)
    except KeyError:
        raise Damaged from None


def _seal_batch(workspace_id: UUID, *, wait: bool) -> int | None:
    """How many events it took off the queue, or None if another sealer was in the way."""
    # The head comes first: if it is still the head under the lock, nothing read after it has been sealed since.
    head = latest(workspace_id)
    tree, is_current = _resume(workspace_id, head)
    queue = Unsealed.objects.filter(workspace_id=workspace_id)
    taken, size = list(queue.order_by("pk").values_list("pk", flat=True)[:BATCH]), tree.size
    made = seals.grow(workspace_id, tree, _leaves_to_seal(workspace_id, taken))
    if not taken and is_current:
        return 0
    note = signing.sign(workspace_id, tree.size, tree.root)
    with transaction.atomic(durable=True):
        if not _lock(workspace_id, wait) or latest(workspace_id) != head:
            return None
        locked_at = time.monotonic()
        store_seals(workspace_id, made, taken)
        Checkpoint.objects.create(workspace_id=workspace_id, size=tree.size, note=note, at=clock.now())
    if lost := len(taken) - (tree.size - size):
        log.error("Workspace %s: %s audit events were deleted before they could be sealed.", workspace_id, lost)
    if len(taken) == BATCH and connection.vendor == "sqlite":
        # Writers poll for SQLite's one lock, so a backlog must leave it free for as long as it held it.
        time.sleep(min(time.monotonic() - locked_at, 0.05))
    return len(taken)


def _leaves_to_seal(workspace_id: UUID, positions: list[int]) -> Iterator[tuple[int, bytes]]:
    """A damaged one is sealed as it is, so that it holds up no other. The verifier refuses it."""
    for position, leaf in leaves.at(positions):
        if leaf and not leaf.endswith(b"}"):
            log.error("Workspace %s: the audit event at position %s is damaged.", workspace_id, position)
        if leaf:
            yield position, leaf


def _resume(workspace_id: UUID, head: Checkpoint | None) -> tuple[Frontier, bool]:
    """The tree as `head` left it, and whether the current key signed that.

    Without the check of the signature, we would sign whatever history someone had put into the database.
    """
    if head is None:
        return Frontier(), False
    edge = merkle.subtrees(0, head.size)
    hashes = stored_hashes(workspace_id, edge)
    tree = Frontier(head.size, [hashes[each] for each in edge])
    text = signing.checkpoint_text(workspace_id, tree.size, tree.root)
    signed = [signer.signed(head.note, text) for signer in signing.signers(workspace_id)]
    if not any(signed):
        raise Damaged
    return tree, signed[0]


def _lock(workspace_id: UUID, wait: bool) -> bool:
    """Keeps out other sealers of this workspace, and nobody else. On SQLite the transaction itself does."""
    if connection.vendor != "postgresql":
        return True
    function = "pg_advisory_xact_lock" if wait else "pg_try_advisory_xact_lock"
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL lock_timeout = '10s'")
        cursor.execute(f"SELECT {function}(%s)", [int.from_bytes(workspace_id.bytes[:8], signed=True)])
        return wait or bool(cursor.fetchone()[0])


def store_seals(workspace_id: UUID, made: list[Seal], taken: list[int]) -> None:
    statements.insert(made)
    Unsealed.objects.filter(workspace_id=workspace_id, pk__in=taken).delete()
