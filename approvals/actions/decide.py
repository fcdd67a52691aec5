"""The one decision function, which every door calls."""

from typing import Any

from approvals.content import calls
from approvals.models import ApprovalRequest, Vote
from approvals.rules import authority, quorum, signing, stages
from approvals.rules.access import require_own_or_role
from approvals.rules.permissions import Permissions, require
from approvals.states import Decision, Refusal, Status
from approvals.transaction import prepared_queries
from approvals.transaction.lock import Locked, locked
from approvals.transaction.slow_work import retrying
from audit.names import EventName
from core import statements
from core.errors import InvalidRequest
from core.text import storable
from runs.models import OnDeny, RunStatus
from workspaces.models import Member, Role
from workspaces.passkeys.signatures import Signature
from workspaces.policy import requirements


class ReasonRequired(InvalidRequest):
    """A reviewer asked for changes without saying which."""


@retrying
def decide(
    request: ApprovalRequest,
    decision: Decision,
    *,
    by: Member,
    digest: str | None = None,
    reason: str = "",
    retry: bool = False,
    in_chat: bool = False,
    signature: Signature | None = None,
) -> ApprovalRequest:
    """Record a vote. An approval names the digest that its voter saw; a denial needs none.

    With `retry`, a denial asks for changes: it invites a new call, and leaves the run open.
    """
    if retry and decision != Decision.DENY:
        raise InvalidRequest("retry", "goes only with a denial.")
    if retry and not storable(reason).strip():
        raise ReasonRequired("reason", "is required to ask for changes: tell the agent what to change.")
    if decision == Decision.APPROVE and not digest:
        raise InvalidRequest("digest", "is required to approve: it names the call that you reviewed.")
    with locked(request) as (tx, request):
        member = require_own_or_role(tx.current(by), request, Role.REVIEWER)
        authority.recheck(tx, request)
        if in_chat and decision == Decision.APPROVE:
            require(Permissions.under_lock(tx, member, request).why_not_in_chat())
        vote(tx, request, decision, member=member, digest=digest, reason=reason, retry=retry, signature=signature)
        return request


def vote(
    tx: Locked,
    request: ApprovalRequest,
    decision: Decision,
    *,
    member: Member,
    digest: str | None,
    reason: str,
    retry: bool = False,
    signature: Signature | None = None,
) -> None:
    """The body of `decide`, for a transition that holds the lock and has rechecked authority itself."""
    votes = prepared_queries.votes(request.id)
    may = Permissions.under_lock(tx, member, request).given(votes)
    assertion = None
    if signature and decision == Decision.APPROVE:
        require(may.why_not_approve(digest))
        assertion = signing.verify(request, member, signature)
    else:
        may = may.unsigned()
    own = next((each for each in votes if each.member_id == member.pk), None)
    is_same = bool(request.asks_for_changes) == retry if decision == Decision.DENY else own and own.digest == digest
    is_repeat = own and own.decision == decision and is_same
    # While the request waits, a voter may cast again a vote that they lost, or that would now count for more.
    if is_repeat and (request.status != Status.PENDING or may.has_approved):
        return
    cast = Vote(pk=own.pk if own else None, request=request, member_id=member.pk, digest=request.digest, at=tx.now)
    cast.decision, cast.reason = decision, storable(reason)
    if decision == Decision.APPROVE:
        require(may.why_not_approve(digest))
        _approve(tx, request, may, cast, [each for each in votes if each is not own], assertion)
    else:
        require(may.why_not_deny())
        _deny(tx, request, member, cast, retry=retry)


def _approve(
    tx: Locked,
    request: ApprovalRequest,
    may: Permissions,
    vote: Vote,
    earlier: list[Vote],
    assertion: dict[str, str] | None,
) -> None:
    member, panel = may.member, may.panel
    # Voting again without a passkey does not undo a signature that still counts.
    signed_before = [each for each in may.approvers.get(member, ()) if each.passkey]
    vote.counts_for, vote.grants_seen = requirements.dump([*may.counts_for, *signed_before]), len(member.grants)
    calls.verify_preview(request)
    _cast(tx, request, member, vote, assertion)
    approvers = panel.approvers([*earlier, vote])
    if panel.missing(approvers):
        tx.update(request)  # so that the inbox counts the vote as a change
        stages.follow_votes(tx, request)
    else:
        counted = [each for each in [vote, *earlier] if tx.policy.members.get(each.member_id) in approvers]
        tx.move(
            request,
            Status.APPROVED,
            by=member.actor,
            data={"approvers": [each.email for each in approvers]},
            decision=Decision.APPROVE,
            decided_at=tx.now,
            decided_by=quorum.decided_by(approvers),
            reason=next((each.reason for each in counted if each.reason), ""),
        )


def _deny(tx: Locked, request: ApprovalRequest, member: Member, vote: Vote, *, retry: bool) -> None:
    _cast(tx, request, member, vote)
    tx.move(
        request,
        Status.DENIED,
        by=member.actor,
        data={"code": Refusal.PERSON, "reason": vote.reason, **({"retry": True} if retry else {})},
        decision=Decision.DENY,
        decided_at=tx.now,
        decided_by=[{"email": member.email, "counts_for": []}],
        reason=vote.reason,
        refusal=Refusal.PERSON,
        holds_repeats=True,
        asks_for_changes=retry,
    )
    if tx.run.on_deny == OnDeny.FAIL and not retry:
        tx.end_run(RunStatus.FAILED, by=member.actor, cause="a call of its run was denied", restartable=False)


def _cast(
    tx: Locked, request: ApprovalRequest, member: Member, vote: Vote, assertion: dict[str, str] | None = None
) -> None:
    if vote.pk:
        vote.save()
    else:
        statements.insert([vote])
    data: dict[str, Any] = {"decision": vote.decision, "digest": vote.digest, "reason": vote.reason}
    tx.record(EventName.VOTE_CAST, request, by=member.actor, **data, **({"assertion": assertion} if assertion else {}))
