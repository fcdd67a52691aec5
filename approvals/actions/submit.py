"""Submitting a call: find its request, or freeze it and apply policy."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from django.db.models import Q

from approvals.actions import claim, standing
from approvals.actions.claim import Grant
from approvals.content import calls, story
from approvals.content.calls import Call, Context, Frozen
from approvals.memory import judging
from approvals.memory.judging import Weighed
from approvals.models import ApprovalRequest
from approvals.models.request import has_digest
from approvals.rules import admission, escalation, pausing, quotas, visibility
from approvals.rules.reach.candidate import Candidate
from approvals.states import LAPSED, OPEN, Decision, Status
from approvals.transaction.lock import Locked, RequestConflict, locked_call
from approvals.transaction.slow_work import outside_lock, retrying
from audit.events import POLICY
from audit.names import EventName
from core import clock, limits, statements
from core.errors import Conflict, Unavailable
from runs import call_ids
from runs.models import CallIdScheme, Run
from runs.opening import require_runtime
from workspaces.models import Level, Runner
from workspaces.policy import requirements, snapshot
from workspaces.policy.evaluation import Evaluation

RESUMABLE_START_SECONDS = 3600
QUEUED_START_SECONDS = 86400


@dataclass(frozen=True)
class Submission:
    call: Call
    context: Context = field(default_factory=Context)
    call_id: str | None = None
    attempt: int = 1
    claim_id: str | None = None
    twin_group: str | None = None
    #: It will be claimed only after other calls have run, as in a batch.
    queued: bool = False
    #: How long the agent's host will wait for an answer.
    host_seconds: float | None = None


@dataclass(frozen=True)
class Submitted:
    request: ApprovalRequest
    created: bool
    grant: Grant | None = None
    #: The request is for the same gateway call, but names no upstream, and must be claimed so.
    unscoped: bool = False


@dataclass(frozen=True)
class _Prepared:
    """A new request with all that grows with its call worked out."""

    request: ApprovalRequest
    frozen: Frozen
    #: For a gateway's call, its fingerprint without the upstream.
    unscoped_fingerprint: str | None


@retrying
def submit(run: Run, submission: Submission, *, by: Runner) -> Submitted:
    call = submission.call
    prepared = outside_lock("submission", lambda: _prepare(run, submission, by))
    request = prepared.request
    with locked_call(run, request) as (tx, latest):
        runner = tx.current(by)
        tx.require_attempt(submission.attempt)
        if known := _known(tx, request, call, latest, submission.claim_id):
            _require_same(tx, known, request, call)
            if known.status == Status.APPROVED and known.twin_group != request.twin_group:
                # The caller that is about to claim it is the one that will wait for it.
                tx.update(known, twin_group=request.twin_group)
            return Submitted(known, False, claim.regrant(tx, known, submission.claim_id, call.preconditions))
        if (same := _without_upstream(run, submission)) and (known := _first_open(tx, same)):
            return Submitted(known, False, unscoped=True)
        tx.require_open()
        require_runtime(runner, tx.run.runtime)
        pausing.require_unpaused(tx, call.tool)
        _require_one_id_scheme(tx, request.call_id)
        weighed = judging.weigh(tx, call, request)
        _admit(tx, prepared, call, weighed, queued=submission.queued)
        grant = None
        if submission.claim_id and request.status == Status.APPROVED:
            grant = claim.start(tx, request, call, submission.claim_id)
        statements.insert(prepared.frozen.new_blobs)
        statements.insert([request])
        visibility.record_asked(request)
        weighed.store(tx, request)
        return Submitted(request, True, grant)


def _prepare(run: Run, submission: Submission, by: Runner) -> _Prepared:
    """Also does ahead what `submit` will ask for under the lock, so that one transaction is enough."""
    call, context = submission.call, submission.context
    policy = snapshot.at(run.workspace_id, by.workspace.revision)
    frozen = calls.freeze(call, context, policy)
    request = ApprovalRequest(
        workspace_id=run.workspace_id,
        runner_id=run.runner_id,
        run_id=run.id,
        person=run.person,
        attempt=submission.attempt,
        call_id=submission.call_id,
        tool=call.tool,
        original=frozen.content,
        content=frozen.content,
        context=frozen.context,
        preview=frozen.preview,
        has_changes=bool(context.changes),
        fingerprint=call.fingerprint(run),
        terms=calls.terms(call, context),
        twin_group=submission.twin_group,
        judged_at=clock.now(),
    )
    if submission.host_seconds is not None:
        request.host_deadline = request.submitted_at + timedelta(
            seconds=min(submission.host_seconds, limits.MAX_SECONDS)
        )
    _without_upstream(run, submission)
    with suppress(Unavailable):  # a call that is known already is answered without being judged
        evaluation = judging.prepared_once(call, policy, run, request.submitted_at).evaluation
        request.level = evaluation.level  # until `_admit` has the last word
        if evaluation.allows_standing:
            standing.within_reach(Candidate(call, request, run, policy), evaluation, clock.now())
    unscoped = replace(call, scope={}).fingerprint(run) if call.scope.keys() == {"upstream"} else None
    return _Prepared(request, frozen, unscoped)


@retrying
def check(run: Run, call: Call, *, call_id: str | None, attempt: int, by: Runner) -> Run:
    """Refuse a paused call, or one whose id is another's. Policy is not asked, or a runner could probe it unseen."""
    fingerprint = outside_lock("fingerprint", lambda: call.fingerprint(run))
    request = ApprovalRequest(attempt=attempt, call_id=call_id, tool=call.tool, fingerprint=fingerprint)
    with locked_call(run, request) as (tx, latest):
        tx.current(by)
        tx.require_attempt(attempt)
        if call_id is not None and (known := _known(tx, request, call, latest, None)):
            _require_same(tx, known, request, call)
        else:
            pausing.require_unpaused(tx, call.tool)
        return tx.run


def _known(
    tx: Locked, new: ApprovalRequest, call: Call, latest: ApprovalRequest | None, claim_id: str | None
) -> ApprovalRequest | None:
    """The request that this call already has, if any. `latest` is the newest one with its call id."""
    if new.call_id is not None:
        return None if latest and latest.attempt < new.attempt and latest.status in LAPSED else latest
    in_run = ApprovalRequest.objects.filter(run=tx.run)
    if claim_id and (held := list(in_run.filter(has_digest("claim_hash", claim.hashed(tx.run, claim_id))))):
        return max(held, key=lambda each: (each.fingerprint == new.fingerprint, each.created_at))
    identical = in_run.filter(has_digest("fingerprint", new.fingerprint), terms=new.terms, status__in=OPEN)
    # Sorted here, or SQLite would read the whole run in that order.
    oldest_first = sorted(identical, key=lambda each: each.created_at)
    return next((each for each in oldest_first if not _is_open_for_other_agent(each, call)), None)


def _is_open_for_other_agent(known: ApprovalRequest, call: Call) -> bool:
    """Policy judged it for its own subagent and permission mode, so it must not release the call of another."""
    return known.status in OPEN and calls.read(known).agent() != call.agent()


def _without_upstream(run: Run, submission: Submission) -> Q | None:
    """How the gateway asked for this call before it was upgraded: with no scope, and no digest of the settings."""
    call = submission.call
    if submission.call_id is not None or "upstream_settings" not in call.preconditions:
        return None

    def digests() -> Q:
        stated = {name: value for name, value in call.preconditions.items() if name != "upstream_settings"}
        earlier = replace(call, scope={}, preconditions=stated)
        return has_digest("fingerprint", earlier.fingerprint(run)) & Q(terms=calls.terms(earlier, submission.context))

    return outside_lock("without upstream", digests)


def _first_open(tx: Locked, same: Q) -> ApprovalRequest | None:
    return ApprovalRequest.objects.filter(same, run=tx.run, status__in=OPEN).order_by("created_at").first()


def _require_same(tx: Locked, known: ApprovalRequest, new: ApprovalRequest, call: Call) -> None:
    if known.fingerprint != new.fingerprint or _is_open_for_other_agent(known, call):
        tx.record(
            EventName.CALL_CONFLICT,
            known,
            by=tx.runner.actor,
            call_id=call_ids.for_people(known.call_id),
            tool=new.tool,
        )
        tx.keep()
        used = "call_id" if new.call_id is not None else "claim_id"
        detail = f"This {used} belongs to a call with another tool, arguments or scope. Use a new one."
        raise RequestConflict("call_conflict", detail, known)


def _require_one_id_scheme(tx: Locked, call_id: str | None) -> None:
    """With two ways to derive ids in one run, a rerun would miss its earlier calls and repeat them."""
    if scheme := call_ids.scheme_of(call_id):
        if tx.run.call_id_scheme == CallIdScheme.UNDECIDED:
            tx.update_run(call_id_scheme=scheme)
        elif scheme != call_ids.scheme_of_run(tx.run):
            detail = "Another version of secondkey-client derived this run's call ids, so this could be a repeat."
            raise Conflict("run_conflict", f"{detail} Run the script again with the current client.")


def _admit(tx: Locked, prepared: _Prepared, call: Call, weighed: Weighed, *, queued: bool) -> None:
    request, evaluation = prepared.request, weighed.evaluation
    ruling = admission.rule(tx, request, evaluation, prepared.unscoped_fingerprint)
    needs_review = ruling.level == Level.REVIEW and not ruling.refusal
    # What a built-in rule holds is for a person to see, whatever was approved before.
    cover = standing.take(tx, call, evaluation, request) if needs_review and not ruling.repeats else None
    if needs_review and not cover:
        quotas.require_room(tx)
    rules, would_be = evaluation.rules(), admission.would_be(tx.runner, evaluation, ruling)
    tx.update(
        request,
        created_at=tx.now,
        level=ruling.level,
        verdict=admission.verdict(tx.runner, evaluation, ruling),
        requirements=requirements.dump(ruling.needed),
        escalate_at=escalation.first_at(tx.now, ruling.needed),
        rules=story.in_brief(rules) if ruling.level == Level.ALLOW and not would_be["would_be"] else rules,
        **would_be,
        **weighed.fields,
        repeats=ruling.repeats,
        checked_revision=tx.policy.workspace.revision,
        **_times(tx, evaluation, is_allowed_and_queued=queued and not needs_review),
    )
    request.digest = calls.digest(request, tx.run)
    tx.record(
        EventName.APPROVAL_REQUESTED,
        request,
        by=tx.runner.actor,
        tool=request.tool,
        call_id=call_ids.for_people(request.call_id),
        attempt=request.attempt,
        digest=request.digest,
        level=request.level,
        default=tx.policy.workspace.default,
        rules=rules,
        would_be=request.would_be,
        would_be_rules=request.would_be_rules,
        requirements=[each.described() for each in ruling.needed],
        repeats=ruling.repeats and str(ruling.repeats.id),
        preview_hash=prepared.frozen.preview_hash,
        expires_at=clock.rfc3339(request.expires_at),
    )
    decided: dict[str, Any] = {"decided_at": tx.now, "reason": ruling.reason}
    if ruling.refusal:
        data = {"code": ruling.refusal}
        tx.move(request, Status.DENIED, by=POLICY, data=data, decision=Decision.DENY, refusal=ruling.refusal, **decided)
    elif cover:
        standing.approve(tx, request, cover)
    elif not needs_review:
        tx.move(request, Status.APPROVED, by=POLICY, decision=Decision.APPROVE, **decided)


def _times(tx: Locked, evaluation: Evaluation, *, is_allowed_and_queued: bool) -> dict[str, object]:
    workspace, run = tx.policy.workspace, tx.run
    review = evaluation.seconds("review_seconds", workspace.review_seconds)
    least = RESUMABLE_START_SECONDS if run.resumable else 0
    if is_allowed_and_queued:
        # No person's approval grows old meanwhile, and the claim checks policy again.
        least = QUEUED_START_SECONDS
    start = evaluation.seconds("start_seconds", max(workspace.start_seconds, least))
    return {
        "expires_at": run.within_deadline(tx.now + timedelta(seconds=review)),
        "start_by": run.within_deadline(tx.now + timedelta(seconds=review + start)),
        "execution_seconds": evaluation.seconds("execution_seconds", workspace.execution_seconds),
    }
