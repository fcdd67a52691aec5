"""Releasing an approved call, once."""

import hmac
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import UUID

from approvals.content import calls
from approvals.content.calls import Call
from approvals.models import ApprovalRequest
from approvals.rules import authority, pausing
from approvals.states import Status
from approvals.transaction.lock import Locked, RequestConflict, locked
from approvals.transaction.slow_work import retrying
from core import clock, crypto, strict_json
from runs.models import Run
from workspaces.models import Runner


@dataclass(frozen=True)
class Grant:
    arguments: dict[str, Any]
    scope: dict[str, str]
    seconds: float
    #: Called once the lock is released, as it hashes the whole call.
    idempotency_key: Callable[[], str]


@retrying
def claim(
    request: ApprovalRequest, claim_id: str, *, by: Runner, attempt: int, preconditions: dict[str, str]
) -> tuple[ApprovalRequest, Grant]:
    with locked(request, claiming=True) as (tx, request):
        tx.current(by)
        tx.require_attempt(attempt, request)
        if request.status == Status.APPROVED:
            pausing.require_unpaused(tx, request.tool)
            if call := _authorised(tx, request, preconditions):
                return request, start(tx, request, call, claim_id)
        if grant := regrant(tx, request, claim_id, preconditions):
            return request, grant
        raise RequestConflict("not_claimable", f"The request cannot be claimed: it is {request.status}.", request)


def start(tx: Locked, request: ApprovalRequest, call: Call, claim_id: str) -> Grant:
    finish_by = tx.run.within_deadline(tx.now + timedelta(seconds=request.execution_seconds))
    tx.move(
        request,
        Status.RUNNING,
        by=tx.runner.actor,
        data={"finish_by": clock.rfc3339(finish_by)},
        claim_hash=hashed(tx.run, claim_id),
        claimed_at=tx.now,
        finish_by=finish_by,
    )
    return _grant(tx, request, call)


def regrant(tx: Locked, request: ApprovalRequest, claim_id: str | None, preconditions: dict[str, str]) -> Grant | None:
    """The same grant again, for a holder whose reply was lost."""
    if request.status != Status.RUNNING or not claim_id or not is_holder(tx.run, request, claim_id):
        return None
    call = _authorised(tx, request, preconditions)
    return _grant(tx, request, call) if call else None


def is_holder(run: Run, request: ApprovalRequest, claim_id: str) -> bool:
    return hmac.compare_digest(request.claim_hash or "", hashed(run, claim_id))


def hashed(run: Run, claim_id: str) -> str:
    return crypto.digest("claim", run.id.bytes + claim_id.encode())


def idempotency_key(request: ApprovalRequest, run: Run, runner: Runner, submitted: Call) -> str:
    """A UUID that a rerun meets again even if the database has lost the request, so that the target can refuse it.

    So it uses no id that the database gave the run or the runner, and the call as it was before any edit.
    """
    if request.call_id is None or not request.has_derived_key:
        return str(request.id)
    names = [*run.stable_names(runner), request.call_id]
    call = [submitted.tool, submitted.arguments, submitted.scope]
    return str(UUID(crypto.digest("idempotency", strict_json.canonical([*names, *call]))[:32], version=4))


def _authorised(tx: Locked, request: ApprovalRequest, preconditions: dict[str, str]) -> Call | None:
    call = authority.recheck(tx, request, claiming=True)
    if call and call.preconditions != preconditions:
        tx.close(request, Status.STALE, by=tx.runner.actor, cause="its preconditions no longer hold")
        tx.keep()
        return None
    return call


def _grant(tx: Locked, request: ApprovalRequest, call: Call) -> Grant:
    assert request.finish_by is not None
    submitted = calls.read(request, original=True) if request.edited else call
    key = partial(idempotency_key, request, tx.run, tx.runner, submitted)
    return Grant(call.arguments, call.scope, (request.finish_by - tx.now).total_seconds(), key)
