"""Standing approvals: one reviewer's vote, counted again for later calls that are like the one they saw."""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.db.models import F, QuerySet

from approvals.actions import decide
from approvals.content import calls
from approvals.content.calls import Call
from approvals.models import ApprovalRequest, StandingApproval
from approvals.queries import offers
from approvals.rules import authority, quorum, reach
from approvals.rules.access import require_own_or_role
from approvals.rules.permissions import Permissions, require, suffices_alone
from approvals.rules.quorum import Panel
from approvals.rules.reach.candidate import Candidate
from approvals.states import Decision, Status
from approvals.transaction import prepared_queries
from approvals.transaction.lock import Locked, RequestConflict, locked, locked_run
from approvals.transaction.slow_work import outside_lock, retrying
from audit.events import Actor
from audit.names import EventName
from core import clock
from core.errors import InvalidRequest, Unavailable
from workspaces.models import Member, Role
from workspaces.policy import requirements
from workspaces.policy.evaluation import Evaluation
from workspaces.policy.snapshot import Policy

MOST_USES = 10_000
# The preconditions by which the MCP gateway says which tool a name stands for. Others, such as a file's hash, only
# guard the time between a call's submission and its claim.
_TOOL_IDENTITY = ("tool_definition", "upstream", "upstream_settings")
_ACTOR = Actor("system", "standing approval")


@retrying
def make(
    request: ApprovalRequest,
    *,
    by: Member,
    digest: str,
    seconds: int,
    max_uses: int | None = None,
    free: Collection[int] = (),
    offer: str | None = None,
    this_run: bool = False,
    reason: str = "",
) -> StandingApproval:
    """Approve the request, and calls like it.

    `offer` is the key of one of `offers.for_request`. Without one, `free` counts among the arguments' sorted keys.
    """
    with locked(request) as (tx, request):
        member = require_own_or_role(tx.current(by), request, Role.REVIEWER)
        authority.recheck(tx, request)
        # Only a true repeat is answered with the first: another reach must not be reported as made.
        first = StandingApproval.objects.filter(source=request).first()
        asked = (member.pk, max_uses, sorted(set(free)), timedelta(seconds=seconds), offer, this_run)
        if first and request.decision and first.state_at(tx.now) == "active" and _terms(first) == asked:
            return first
        require(Permissions.under_lock(tx, member, request).why_not_stand(digest))
        if first:
            raise RequestConflict("not_pending", "This call already has a standing approval.", request)
        call = calls.read(request)
        _check_reach(call, seconds, max_uses, free, tx.policy)
        key = "reach", request.content_id, calls.judging_key(tx.run, tx.policy)
        pattern, fingerprint = outside_lock(
            key, partial(_reach, Candidate(call, request, tx.run, tx.policy), offer, free)
        )
        rules = reach.review_rules(calls.evaluation(request, tx.run, tx.policy))
        decide.vote(tx, request, Decision.APPROVE, member=member, digest=digest, reason=reason)
        assert request.status == Status.APPROVED, "A vote that is enough on its own must approve the call."
        standing = StandingApproval.objects.create(
            workspace_id=request.workspace_id,
            runner_id=request.runner_id,
            tool=request.tool,
            maker_id=member.pk,
            grants_seen=len(member.grants),
            source=request,
            free=sorted(set(free)),
            pattern=pattern,
            rules=rules,
            run_id=request.run_id if this_run else None,
            fingerprint=fingerprint,
            verdict=request.verdict,
            checked_revision=tx.policy.workspace.revision,
            created_at=tx.now,
            expires_at=tx.now + timedelta(seconds=seconds),
            max_uses=max_uses,
        )
        tx.record(
            EventName.STANDING_CREATED,
            request,
            by=member.actor,
            standing=str(standing.id),
            tool=request.tool,
            free=standing.free,
            pattern=pattern and pattern["kind"],
            this_run=this_run,
            max_uses=max_uses,
            expires_at=clock.rfc3339(standing.expires_at),
        )
        return standing


def revoke(standing: StandingApproval, *, by: Member) -> None:
    """Anyone who could stop a call may stop this. Calls that it approved and that are unclaimed go stale."""
    with locked_run(standing.source.run_id) as tx:
        member = require_own_or_role(tx.current(by), tx.run, Role.REVIEWER, Role.ADMIN)
        authority.end_standing(
            tx, standing, EventName.STANDING_REVOKED, by=member.actor, cause=f"{member.email} revoked it"
        )
    # A claim would find them stale too. Closing them now keeps them from reading as approved until then.
    for covered in ApprovalRequest.objects.filter(standing=standing, status=Status.APPROVED):
        with suppress(Unavailable):
            _recheck_covered(covered)


@retrying
def _recheck_covered(request: ApprovalRequest) -> None:
    with locked(request) as (tx, request):
        if request.status == Status.APPROVED:
            authority.recheck(tx, request, claiming=True)


def unchecked(now: datetime) -> QuerySet[StandingApproval]:
    """Those whose workspace has changed since they were last looked at."""
    return StandingApproval.live(now).exclude(checked_revision=F("workspace__revision"))


def settle(workspace_id: UUID) -> None:
    """Call before listing, so that one that has lapsed shows so while the sweeps are stopped."""
    for each in unchecked(clock.now()).filter(workspace_id=workspace_id).select_related("source"):
        with suppress(Unavailable):
            _settle(each)


@retrying
def _settle(standing: StandingApproval) -> None:
    with locked_run(standing.source.run_id) as tx:
        recheck(tx, standing)


def recheck(tx: Locked, standing: StandingApproval) -> bool:
    """Whether it still holds. If so, it is not looked at again until its workspace changes."""
    revision, holds = tx.policy.workspace.revision, authority.recheck_standing(tx, standing)
    if holds and standing.checked_revision != revision:
        StandingApproval.objects.filter(pk=standing.pk).update(checked_revision=revision)
    return holds


def within_reach(candidate: Candidate, evaluation: Evaluation, now: datetime) -> list[tuple[StandingApproval, bool]]:
    """The live ones that include this new call, each with whether it `_does_the_same` as their reviewed call."""
    call, request, run = candidate.call, candidate.request, candidate.run
    found_live = prepared_queries.live_standing_approvals(run.runner_id, call.tool, prepared_queries.whole_second(now))
    if not (live := [each for each in found_live if each.expires_at > now]):
        return []

    def compare() -> dict[UUID, bool]:
        included = (each for each in live if reach.includes(each, candidate, evaluation))
        return {each.pk: _does_the_same(request, call, each) for each in included}

    ids = tuple(each.pk for each in live)
    key = "within reach", ids, tuple(reach.review_rules(evaluation)), calls.judging_key(run, candidate.policy)
    found = outside_lock(key, compare)
    return [(each, found[each.pk]) for each in live if each.pk in found]


def take(tx: Locked, call: Call, evaluation: Evaluation, request: ApprovalRequest) -> StandingApproval | None:
    """Spend one use of a standing approval that covers this new call, if there is one."""
    panel = Panel(evaluation.requirements, tx.run, tx.policy)
    for standing, does_the_same in within_reach(Candidate(call, request, tx.run, tx.policy), evaluation, tx.now):
        maker = tx.policy.members.get(standing.maker_id)
        if (
            maker
            and recheck(tx, standing)
            and evaluation.allows_standing
            and standing.verdict == evaluation.verdict
            and suffices_alone(maker, panel, standing.grants_seen)
            and does_the_same
            # Other runs spend it under locks of their own, so the count is checked by the UPDATE itself.
            and StandingApproval.live(tx.now).filter(pk=standing.pk).update(uses=F("uses") + 1)
        ):
            return standing
    return None


def approve(tx: Locked, request: ApprovalRequest, standing: StandingApproval) -> None:
    """Approve a new request on a use that `take` spent."""
    maker = tx.policy.members[standing.maker_id]
    tx.record(EventName.STANDING_USED, request, by=_ACTOR, standing=str(standing.id), maker=maker.email)
    tx.move(
        request,
        Status.APPROVED,
        by=_ACTOR,
        data={"approvers": [maker.email], "standing": str(standing.id)},
        standing=standing,
        decision=Decision.APPROVE,
        decided_at=tx.now,
        decided_by=quorum.decided_by({maker: requirements.load(request.requirements)}),
        reason=f"Covered by a standing approval from {maker.email}.",
    )


def _reach(reviewed: Candidate, offer: str | None, free: Collection[int]) -> tuple[dict[str, Any] | None, str]:
    """A new standing approval's pattern and fingerprint."""
    pattern = _offered(reviewed.request, offer, free, reviewed.policy) if offer else None
    return pattern, reach.fingerprint(reviewed, free, pattern) or ""


def _offered(request: ApprovalRequest, key: str, free: Collection[int], policy: Policy) -> dict[str, Any]:
    if free:
        raise InvalidRequest("free", "cannot be given with an offer, which says itself what may vary.")
    if not (found := [each for each in offers.for_request(request, policy) if each.key == key]):
        raise InvalidRequest("offer", "is not on offer for this call.")
    return found[0].pattern


def _does_the_same(request: ApprovalRequest, call: Call, standing: StandingApproval) -> bool:
    """Equal arguments can still reach another tool, or write something that the reviewer never saw."""
    source = standing.source
    if request.terms == source.terms:
        return True
    reviewed = calls.read(source).preconditions
    if any(call.preconditions.get(name) != reviewed.get(name) for name in _TOOL_IDENTITY):
        return False
    # A free argument, such as a file's content, is expected to change the diff.
    return bool(standing.free or standing.pattern) or _files_after(request) == _files_after(source)


def _files_after(request: ApprovalRequest) -> list[tuple[str, object]]:
    changes = calls.read_context(request).changes if request.has_changes else []
    return [(each["path"], each["after"]) for each in changes]


def _terms(standing: StandingApproval) -> tuple[object, ...]:
    offer = standing.pattern and offers.key_of(standing.pattern)
    return standing.maker_id, standing.max_uses, standing.free, standing.life, offer, standing.run_id is not None


def _check_reach(call: Call, seconds: int, max_uses: int | None, free: Collection[int], policy: Policy) -> None:
    if not 1 <= seconds <= policy.workspace.standing_seconds:
        raise InvalidRequest("seconds", f"must be from 1 to {policy.workspace.standing_seconds}.")
    if max_uses is not None and not 1 <= max_uses <= MOST_USES:
        raise InvalidRequest("max_uses", f"must be from 1 to {MOST_USES}.")
    if not set(free) <= set(range(len(call.arguments))):
        raise InvalidRequest("free", "names an argument that the call does not have.")
