"""Voiding what an out-of-date database could release a second time: after a rewind, and as part of a restore."""

import secrets
from collections import Counter
from datetime import timedelta
from typing import TYPE_CHECKING
from uuid import UUID, uuid4

from approvals.models import ApprovalRequest, StandingApproval
from approvals.states import Status
from audit import events
from audit.events import Actor
from audit.names import EventName
from core import clock

if TYPE_CHECKING:  # the lock calls this module
    from approvals.transaction.lock import Locked

REWIND = Actor("system", "rewind check")
_CAUSE = "the database went back in time"


def void_run(tx: "Locked") -> Counter[str]:
    """A planned switchover looks the same as a rewind, so this ends only what could run with nobody looking again."""
    counts: Counter[str] = Counter()
    for request in tx.open_requests():
        if request.status == Status.APPROVED:
            spend_claim(tx, request, by=REWIND, cause=f"{_CAUSE}, and it may have run or been denied since")
            counts["unknown"] += 1
        elif request.status == Status.PENDING:
            votes, _ = request.votes.all().delete()
            # As if policy had changed, so that the sweeps take it back to its first stage.
            unchecked = {"checked_revision": uuid4()} if request.stages_opened else {}
            tx.update(request, rewound_at=tx.now, **unchecked)
            tx.record(EventName.REVIEW_RESET, request, by=REWIND, tool=request.tool, digest=request.digest, votes=votes)
            counts["reset"] += 1
    return counts


def void_workspace(workspace_id: UUID, counts: Counter[str], sign: str) -> None:
    standing = end_standing_approvals(workspace_id, by=REWIND, cause=_CAUSE)
    data = {"sign": sign, "unknown": counts["unknown"], "reset": counts["reset"], "standing": standing}
    events.record(EventName.STORE_REWOUND, data, workspace_id=workspace_id, by=REWIND)


def spend_claim(tx: "Locked", request: ApprovalRequest, *, by: Actor, cause: str) -> None:
    """An approved call's one claim may have been made. `unknown` is what people see, and what holds a repeat."""
    finish_by = tx.now + timedelta(seconds=request.execution_seconds)
    tx.move(
        request,
        Status.RUNNING,
        by=by,
        data={"finish_by": clock.rfc3339(finish_by), "cause": cause},
        claim_hash=secrets.token_hex(),  # no claim id has this hash
        claimed_at=tx.now,
        finish_by=finish_by,
    )
    tx.close(request, Status.CANCELLED, by=by, cause=cause)


def end_standing_approvals(workspace_id: UUID, *, by: Actor, cause: str) -> int:
    """Each may have been used up or revoked in the time that was lost."""
    now = clock.now()
    standing = StandingApproval.objects.filter(workspace_id=workspace_id, ended_at=None, expires_at__gt=now)
    for each in standing.select_related("source"):
        data = {"standing": str(each.id), "tool": each.tool, "cause": cause}
        about = {"run_id": each.source.run_id, "person": each.source.person}
        events.record(EventName.STANDING_LAPSED, data, workspace_id=workspace_id, by=by, **about)
    return standing.update(ended_at=now, cause=cause)
