"""Whether an open request or a standing approval is still valid after its run, policy or approvers have changed."""

from dataclasses import replace

from approvals.content import calls
from approvals.content.calls import Call
from approvals.models import ApprovalRequest, StandingApproval
from approvals.rules import admission, escalation, reach, stages
from approvals.rules.permissions import suffices_alone
from approvals.rules.quorum import Panel
from approvals.rules.reach.candidate import Candidate
from approvals.states import Status
from approvals.transaction.lock import Locked
from approvals.transaction.slow_work import outside_lock
from audit.events import POLICY, Actor
from audit.names import EventName
from runs.models import Run
from workspaces.models import Level
from workspaces.policy import requirements, staffing
from workspaces.policy.allowlists import Barred
from workspaces.policy.evaluation import Evaluation
from workspaces.policy.snapshot import Policy

_NO_LONGER_ALLOWED = {
    Barred.RUNNER: "its runner was disabled",
    Barred.RUNTIME: "its runtime is no longer allowed",
    Barred.TOOL: "its tool is no longer allowed",
}


def recheck(tx: Locked, request: ApprovalRequest, *, claiming: bool = False) -> Call | None:
    """Return the call if the request is still valid. Otherwise close the request for good, and return None."""
    if not request.is_open:
        return None
    if not tx.run.is_open:
        tx.close(request, Status.CANCELLED, by=POLICY, cause="its run has ended")
        tx.keep()
        return None
    if not (cause := _run_changed(tx, request)):
        call = calls.read_verified(request, tx.run)
        if claiming and request.standing:
            recheck_standing(tx, request.standing)
        if not (cause := _why_lost(request, call, tx.run, tx.policy, claiming=claiming)):
            escalation.record_due(tx, request)  # so the log shows the escalation before any vote it allowed
            stages.follow_votes(tx, request)
            return call
    tx.close(request, Status.STALE, by=POLICY, cause=cause)
    tx.keep()
    return None


def recheck_standing(tx: Locked, standing: StandingApproval) -> bool:
    """Whether the standing approval is still valid. If not, end it for good, even if it has already expired."""
    if not standing.ended_at and (cause := _why_lapsed(standing, tx.policy)):
        end_standing(tx, standing, EventName.STANDING_LAPSED, by=POLICY, cause=cause)
        tx.keep()
    return not standing.ended_at


def end_standing(tx: Locked, standing: StandingApproval, event: EventName, *, by: Actor, cause: str) -> None:
    if StandingApproval.objects.filter(pk=standing.pk, ended_at=None).update(ended_at=tx.now, cause=cause):
        tx.record(event, by=by, standing=str(standing.id), tool=standing.tool, cause=cause)
    standing.ended_at, standing.cause = tx.now, cause


def verdict_still_applies(request: ApprovalRequest, evaluation: Evaluation, run: Run, policy: Policy) -> bool:
    """Whether an open request may go on under this evaluation of its call.

    A waiting request needs the same verdict as before. Stopping a tool halfway does harm, so a running request only
    needs to have the approvals that the new verdict asks for. While its runner is observed, no rule stops a call that
    was allowed.
    """
    if evaluation.verdict == request.verdict:
        return True
    if policy.runners[run.runner_id].observe and request.level != Level.REVIEW:
        return not evaluation.violation
    if request.status != Status.RUNNING or evaluation.violation or evaluation.level == Level.DENY:
        return False
    panel = Panel.of(request, run, policy)
    met = panel.needed if request.decided_by else []
    added = replace(panel, needed=[each for each in evaluation.requirements if each not in met])
    deciders = added.deciders(request)
    if len({each.stage for each in evaluation.requirements}) == 1 or not added.needed:
        return not added.missing(deciders)
    counted = {entry["email"]: requirements.load(entry["counts_for"]) for entry in request.decided_by}
    people = [[*counted[member.email], *more] for member, more in deciders.items()]
    return staffing.are_enough({each: each.quorum for each in evaluation.requirements}, people)


def prepare(request: ApprovalRequest, run: Run, policy: Policy, *, claiming: bool) -> None:
    """Do the slow part of `recheck` ahead of it. This writes nothing."""
    admission.barred(request.tool, run, policy.runners[run.runner_id])
    _why_lost(request, calls.read(request), run, policy, claiming=claiming)
    if claiming and request.standing:
        prepare_standing(request.standing, policy)


def prepare_standing(standing: StandingApproval, policy: Policy) -> None:
    _why_lapsed(standing, policy)


def _may_be_judged_otherwise(request: ApprovalRequest, policy: Policy) -> bool:
    if request.checked_revision == policy.workspace.revision:
        return False
    # Whether a running call may go on can also depend on the members.
    return request.status == Status.RUNNING or request.checked_revision not in policy.alike_revisions


def _why_lost(request: ApprovalRequest, call: Call, run: Run, policy: Policy, *, claiming: bool) -> str | None:
    standing = request.standing if claiming else None
    if standing or _may_be_judged_otherwise(request, policy):
        evaluation = calls.evaluation(request, run, policy)
        if not verdict_still_applies(request, evaluation, run, policy):
            return "the policy for this call changed"
        # If the standing approval lets an argument vary, this call can match other rules than the reviewed call.
        candidate = Candidate(call, request, run, policy)
        if standing and evaluation.level == Level.REVIEW and not _may_cover(standing, candidate, evaluation):
            return "the rules for this call no longer allow a standing approval"
    if claiming and (email := Panel.of(request, run, policy).disqualified(request)):
        return f"{email} no longer qualifies as an approver"
    if standing and standing.ended_at:
        return f"the standing approval that covered it ended: {standing.cause}"
    return None


def _why_lapsed(standing: StandingApproval, policy: Policy) -> str | None:
    if standing.checked_revision == policy.workspace.revision:
        return None
    source = standing.source
    if not policy.runners[standing.runner_id].enabled:
        return "its runner was disabled"
    # Retention may erase the reviewed call once the standing approval expires, while a covered call still waits.
    if not source.erased_at:
        reviewed = Candidate(calls.read(source), source, source.run, policy)
        evaluation = calls.evaluation(source, source.run, policy)
        if evaluation.verdict != standing.verdict or not _may_cover(standing, reviewed, evaluation):
            return "the policy for its call changed"
    if standing.life.total_seconds() > policy.workspace.standing_seconds:
        return "the workspace no longer allows one that lasts so long"
    maker = policy.members.get(standing.maker_id)
    if not maker or not suffices_alone(maker, Panel.of(source, source.run, policy), standing.grants_seen):
        return "its maker no longer qualifies"
    return None


def _may_cover(standing: StandingApproval, candidate: Candidate, evaluation: Evaluation) -> bool:
    key = "covers", standing.pk, candidate.request.content_id, calls.judging_key(candidate.run, candidate.policy)
    return evaluation.allows_standing and outside_lock(key, lambda: reach.includes(standing, candidate, evaluation))


def _run_changed(tx: Locked, request: ApprovalRequest) -> str | None:
    if request.attempt != tx.run.attempt:
        return "its run was restarted"
    barred = admission.barred(request.tool, tx.run, tx.runner)
    return barred and _NO_LONGER_ALLOWED[barred]
