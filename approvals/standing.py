"""Standing approvals: one reviewer's vote, counted again for later calls that are like the one they saw."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import F, Q, QuerySet

from approvals import authority, calls, decisions
from approvals.access import require_role
from approvals.calls import Call
from approvals.locking import Locked, locked, locked_run
from approvals.models import ApprovalRequest, StandingApproval
from approvals.quorum import Panel
from approvals.states import Decision, Status
from audit.events import POLICY, Actor
from core import clock, crypto, strict_json
from core.errors import Forbidden, InvalidRequest, Unavailable
from core.statements import prepared
from runs.models import Run
from workspaces.models import Member, Role
from workspaces.policy.evaluation import Evaluation
from workspaces.policy.snapshot import Policy

MOST_USES = 10_000
_ACTOR = Actor("system", "standing approval")


def make(
    request: ApprovalRequest,
    *,
    by: Member,
    digest: str,
    seconds: int,
    max_uses: int | None = None,
    free: Collection[int] = (),
    reason: str = "",
) -> StandingApproval:
    """Approve the request, and calls like it. `free` counts among the sorted keys of its arguments."""
    with locked(request) as (tx, request):
        member = require_role(tx.current(by), Role.REVIEWER)
        authority.recheck(tx, request)
        # Only a true repeat is answered with the first: another reach must not be reported as made.
        first = live(tx.now).filter(source=request, maker=member, max_uses=max_uses).first()
        if first and first.free == sorted(set(free)) and first.life == timedelta(seconds=seconds):
            return first
        decisions.require_as_reviewed(request, digest)
        call = calls.read(request)
        if obstacle := why_not(request, tx.run, call.judge(tx.policy, tx.run), member, tx.policy):
            raise Forbidden(obstacle)
        _check_reach(call, seconds, max_uses, free, tx.policy)
        decisions.vote(tx, request, Decision.APPROVE, member=member, digest=digest, reason=reason)
        standing = StandingApproval.objects.create(
            workspace_id=request.workspace_id,
            runner_id=request.runner_id,
            tool=request.tool,
            maker_id=member.pk,
            source=request,
            free=sorted(set(free)),
            fingerprint=_fingerprint(call, free),
            verdict=request.verdict,
            checked_revision=tx.policy.workspace.revision,
            created_at=tx.now,
            expires_at=tx.now + timedelta(seconds=seconds),
            max_uses=max_uses,
        )
        reach = {"free": standing.free, "max_uses": max_uses, "expires_at": clock.rfc3339(standing.expires_at)}
        tx.record("standing.created", request, by=member.actor, standing=str(standing.id), tool=request.tool, **reach)
        return standing


def why_not(request: ApprovalRequest, run: Run, evaluation: Evaluation, member: Member, policy: Policy) -> str | None:
    """Why this member's approval of this request cannot stand for others, if it cannot."""
    if not policy.workspace.standing_seconds:
        return "This workspace allows no standing approvals."
    if not evaluation.allows_standing:
        return "A standing approval needs review rules that match the call, and all of them must say `standing`."
    # The calls that it covers will not have waited, so a team that this one escalated to has no say in them.
    panel = replace(Panel.of(request, run, policy), waited=0)
    if panel.missing({member: panel.counts_for(member)}):
        return "A standing approval needs a reviewer whose one vote is enough."
    return None


def revoke(standing: StandingApproval, *, by: Member) -> None:
    """Anyone who could stop a call may stop this. Calls that it approved and that are unclaimed go stale."""
    with locked_run(standing.source.run_id) as tx:
        member = require_role(tx.current(by), Role.REVIEWER, Role.ADMIN)
        _end(tx, standing, "standing.revoked", by=member.actor, cause=f"{member.email} revoked it")


def live(now: datetime) -> QuerySet[StandingApproval]:
    unspent = Q(max_uses=None) | Q(uses__lt=F("max_uses"))
    return StandingApproval.objects.filter(unspent, ended_at=None, expires_at__gt=now)


def unchecked(now: datetime) -> QuerySet[StandingApproval]:
    """Those whose workspace has changed since they were last looked at."""
    return live(now).exclude(checked_revision=F("workspace__revision"))


def settle(workspace_id: UUID) -> None:
    """Call before listing, so that one that has lapsed shows so while the sweeps are stopped."""
    for each in unchecked(clock.now()).filter(workspace_id=workspace_id).select_related("source"):
        with suppress(Unavailable), locked_run(each.source.run_id) as tx:
            recheck(tx, each)


def recheck(tx: Locked, standing: StandingApproval) -> bool:
    """Whether it still holds. One that lost its authority lapses for good."""
    policy, source = tx.policy, standing.source
    if standing.checked_revision == policy.workspace.revision:
        return True
    evaluation = calls.read(source).judge(policy, source.run)
    if not policy.runners[standing.runner_id].enabled:
        cause = "its runner was disabled"
    elif evaluation.verdict != standing.verdict or not evaluation.allows_standing:
        cause = "the policy for its call changed"
    elif standing.life.total_seconds() > policy.workspace.standing_seconds:
        cause = "the workspace no longer allows one that lasts so long"
    elif why_not(source, source.run, evaluation, policy.members[standing.maker_id], policy):
        cause = "its maker no longer qualifies"
    else:
        StandingApproval.objects.filter(pk=standing.pk).update(checked_revision=policy.workspace.revision)
        return True
    _end(tx, standing, "standing.lapsed", by=POLICY, cause=cause)
    tx.keep()
    return False


def read_ahead(tx: Locked, call: Call) -> None:
    """For `take`."""
    _candidates.ahead(tx.run.runner_id, call.tool, tx.now)


def take(tx: Locked, call: Call, evaluation: Evaluation) -> StandingApproval | None:
    """Spend one use of a standing approval that covers this new call, if there is one."""
    panel = Panel.of_run(evaluation.requirements, tx.run, tx.policy)
    for standing in _candidates(tx.run.runner_id, call.tool, tx.now):
        maker = tx.policy.members.get(standing.maker_id)
        if (
            maker
            and standing.fingerprint == _fingerprint(call, standing.free)
            and recheck(tx, standing)
            and evaluation.allows_standing
            and standing.verdict == evaluation.verdict
            and not panel.missing({maker: panel.counts_for(maker)})
            # Other runs spend it under locks of their own, so the count is checked by the UPDATE itself.
            and live(tx.now).filter(pk=standing.pk).update(uses=F("uses") + 1)
        ):
            return standing
    return None


def approve(tx: Locked, request: ApprovalRequest, standing: StandingApproval) -> None:
    """Approve a new request on a use that `take` spent."""
    maker = tx.policy.members[standing.maker_id]
    tx.record("standing.used", request, by=_ACTOR, standing=str(standing.id), maker=maker.email)
    tx.move(
        request,
        Status.APPROVED,
        by=_ACTOR,
        data={"approvers": [maker.email], "standing": str(standing.id)},
        standing=standing,
        decision=Decision.APPROVE,
        decided_at=tx.now,
        decided_by=[{"email": maker.email, "counts_for": request.requirements}],
        reason=f"Covered by a standing approval from {maker.email}.",
    )


@prepared
def _candidates(runner_id: int, tool: str, now: datetime) -> QuerySet[StandingApproval]:
    return live(now).filter(runner_id=runner_id, tool=tool).order_by("created_at", "id")


def _fingerprint(call: Call, free: Collection[int]) -> str:
    """Every key counts, free or not: an argument that the reviewer never saw, such as `force`, is not covered."""
    pinned = [
        [key] if place in free else [key, call.arguments[key]] for place, key in enumerate(sorted(call.arguments))
    ]
    return crypto.digest("standing", strict_json.canonical([call.tool, call.scope, pinned]))


def _check_reach(call: Call, seconds: int, max_uses: int | None, free: Collection[int], policy: Policy) -> None:
    if not 1 <= seconds <= policy.workspace.standing_seconds:
        raise InvalidRequest("seconds", f"must be from 1 to {policy.workspace.standing_seconds}.")
    if max_uses is not None and not 1 <= max_uses <= MOST_USES:
        raise InvalidRequest("max_uses", f"must be from 1 to {MOST_USES}.")
    if not set(free) <= set(range(len(call.arguments))):
        raise InvalidRequest("free", "names an argument that the call does not have.")


def _end(tx: Locked, standing: StandingApproval, event: str, *, by: Actor, cause: str) -> None:
    if StandingApproval.objects.filter(pk=standing.pk, ended_at=None).update(ended_at=tx.now, cause=cause):
        tx.record(event, by=by, standing=str(standing.id), tool=standing.tool, cause=cause)
