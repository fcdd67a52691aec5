"""Recording what happened: the claim holder's receipt, or a person's reconciliation."""

from dataclasses import dataclass
from typing import Any

from approvals.actions import claim
from approvals.models import ApprovalRequest, ContentBlob, EffectReceipt
from approvals.models.request import NEVER_STARTED
from approvals.rules.access import require_own_or_role
from approvals.rules.permissions import Permissions, require
from approvals.states import Outcome, Status
from approvals.transaction.lock import Locked, RequestConflict, locked
from audit.names import EventName
from core import crypto, statements, strict_json
from core.errors import InvalidRequest
from core.text import storable
from workspaces.models import Member, Role, Runner


@dataclass(frozen=True)
class Receipt:
    claim_id: str
    outcome: Outcome
    result: Any = None
    result_omitted: bool = False
    # With `failed`: the holder never started the tool.
    not_run: bool = False


def record(request: ApprovalRequest, receipt: Receipt, *, by: Runner) -> ApprovalRequest:
    """Accept the holder's word. It releases nothing, so it needs no authority and no open run."""
    said = [str(request.id), receipt.outcome, receipt.result, receipt.result_omitted]
    row = EffectReceipt(
        request_id=request.id,
        outcome=receipt.outcome,
        result=None if receipt.result is None else ContentBlob.of(receipt.result, request.workspace_id),
        result_omitted=receipt.result_omitted,
        fingerprint=crypto.digest("receipt", strict_json.canonical(said)),
    )
    with locked(request) as (tx, request):
        if request.erased_at and row.result:  # nothing would ever erase it
            row.result, row.result_omitted = None, True
        if not claim.is_holder(tx.run, request, receipt.claim_id):
            raise _conflict(tx, request, row, "This claim_id does not hold the request's claim.")
        if request.status == Status.RUNNING:
            _accept(tx, request, row, by, receipt.not_run)
        else:
            _record_late(tx, request, row, by, receipt.not_run)
        return request


def reconcile(request: ApprovalRequest, outcome: Outcome, *, by: Member, note: str) -> ApprovalRequest:
    """Record what a person found out about an unknown outcome. It releases nothing."""
    if not (note := storable(note)):
        raise InvalidRequest("note", "is required: say how you know what happened.")
    with locked(request) as (tx, request):
        member = require_own_or_role(tx.current(by), request, Role.REVIEWER)
        if (request.reconciled_by, request.status, request.reconciled_note) == (member.email, outcome, note):
            return request
        require(Permissions.under_lock(tx, member, request).why_not_reconcile(tx.now))
        tx.move(
            request,
            Status(outcome),
            by=member.actor,
            data={"reconciled": True, "note": note},
            reconciled_by=member.email,
            reconciled_note=note,
            # What came with an `unknown` receipt describes the doubt, and must not replay as the result.
            result=None,
            result_omitted=False,
        )
        return request


def _record_late(tx: Locked, request: ApprovalRequest, row: EffectReceipt, by: Runner, not_run: bool) -> None:
    earlier = list(request.receipts.all())
    same = next((each for each in earlier if each.fingerprint == row.fingerprint), None)
    if same and not same.contradicts:
        return
    if any(each.outcome in (row.outcome, Outcome.SUCCEEDED, Outcome.FAILED) for each in earlier):
        raise _conflict(tx, request, row, f"The request is {request.status}, and another receipt stands.")
    if request.status in (Status.UNKNOWN, row.outcome):
        _accept(tx, request, row, by, not_run)
        return
    if row.outcome != Outcome.UNKNOWN:
        row.contradicts = True
        _store(tx, row)
    raise _conflict(tx, request, row, f"A person reconciled the request as {request.status}.")


def _accept(tx: Locked, request: ApprovalRequest, row: EffectReceipt, by: Runner, not_run: bool) -> None:
    _store(tx, row)
    fields: dict[str, Any] = {"result": row.result, "result_omitted": row.result_omitted}
    if request.twin_group and row.outcome != Outcome.UNKNOWN:  # it matters only while the call may be running
        fields["twin_group"] = None
    if request.status == row.outcome:
        tx.update(request, **fields)
        tx.record(EventName.RECEIPT_RECORDED, request, by=by.actor, **_describe(row))
    else:
        cause = "the runner could not tell how it ended" if row.outcome == Outcome.UNKNOWN else ""
        data = _describe(row)
        if not_run:
            cause, data["not_run"] = NEVER_STARTED, True
        tx.move(request, Status(row.outcome), by=by.actor, data=data, cause=cause, **fields)


def _store(tx: Locked, row: EffectReceipt) -> None:
    if row.result:
        statements.insert([row.result])
    row.at = tx.now
    statements.insert([row])


def _conflict(tx: Locked, request: ApprovalRequest, row: EffectReceipt, detail: str) -> RequestConflict:
    tx.record(EventName.RECEIPT_CONFLICT, request, by=tx.runner.actor, kept=row.contradicts, **_describe(row))
    tx.keep()
    return RequestConflict("receipt_conflict", detail, request)


def _describe(row: EffectReceipt) -> dict[str, Any]:
    return {"outcome": row.outcome, "result": row.result and row.result.digest, "result_omitted": row.result_omitted}
