"""A reviewer changes a pending call's arguments. That makes a new call to review, and approves nothing."""

from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any, get_args

from approvals import previews
from approvals.content import calls, error_masking, masking
from approvals.content.calls import Call, Frozen
from approvals.memory import judging
from approvals.memory.judging import Weighed
from approvals.models import ApprovalRequest, ContentBlob, Edit
from approvals.rules import authority, escalation, extension, stages
from approvals.rules.access import require_own_or_role
from approvals.rules.permissions import Permissions, require
from approvals.transaction import counting
from approvals.transaction.lock import Locked, locked
from approvals.transaction.slow_work import outside_lock, retrying
from audit.names import EventName
from core import clock, limits
from core.errors import InvalidRequest
from workspaces.models import Level, Member, Role
from workspaces.policy import observing, requirements
from workspaces.policy.evaluation import Evaluation, Time
from workspaces.policy.snapshot import Policy


@retrying
def edit(request: ApprovalRequest, arguments: dict[str, Any], *, by: Member, digest: str) -> ApprovalRequest:
    has_mask = outside_lock("has a mask", lambda: previews.contains_mask(arguments))
    with locked(request) as (tx, request):
        member = require_own_or_role(tx.current(by), request, Role.REVIEWER)
        authority.recheck(tx, request)
        if request.erased_at:
            require(Permissions.under_lock(tx, member, request).why_not_edit(digest))
        edited = replace(calls.read(request), arguments=arguments)
        fingerprint = outside_lock("fingerprint", partial(edited.fingerprint, request))
        if request.edits.filter(member=member, previous_digest=digest, fingerprint=fingerprint).exists():
            return request
        require(Permissions.under_lock(tx, member, request).why_not_edit(digest))
        weighed = judging.weigh(tx, edited, request)
        _require_acceptable(weighed.evaluation, has_mask=has_mask)
        if request.is_extended and (timed := extension.timed_rule(request, tx.run, tx.policy, edited)):
            problem = f"would be judged by the time of the call, in rule {timed}, and this request was given more time."
            raise InvalidRequest("arguments", problem)
        key = "frozen", request.preview_id, tx.policy.judging_key
        frozen = outside_lock(key, partial(_freeze, request, edited, tx.policy))
        counting.release(request, tx.now)
        _store(tx, request, frozen, fingerprint, weighed, member)
        weighed.store(tx, request)
        return request


def forecast(request: ApprovalRequest, edited: Call, policy: Policy) -> Evaluation:
    """What policy would say about the edited call. Raises InvalidRequest if the edit could not be saved."""
    judged = judging.prepare(edited, policy, request.run, request.submitted_at)
    return _require_acceptable(judging.forecast(judged, request), has_mask=previews.contains_mask(edited.arguments))


def _freeze(request: ApprovalRequest, edited: Call, policy: Policy) -> Frozen:
    return calls.freeze(edited, calls.read_context(request), policy, masking.paths(request, policy), request.context)


def _require_acceptable(evaluation: Evaluation, *, has_mask: bool) -> Evaluation:
    if has_mask:
        raise InvalidRequest("arguments", "holds a redaction mask, which would reach the tool as plain text.")
    if evaluation.violation:
        raise InvalidRequest("arguments", f"do not fit the tool's schema: {error_masking.violation(evaluation)}")
    if evaluation.level == Level.DENY:
        raise InvalidRequest("arguments", f"would be denied by {evaluation.grounds}.")
    return evaluation


def _store(
    tx: Locked, request: ApprovalRequest, frozen: Frozen, fingerprint: str, weighed: Weighed, member: Member
) -> None:
    evaluation = weighed.evaluation
    ContentBlob.objects.bulk_create(frozen.new_blobs)
    record = Edit.objects.create(
        request=request,
        member_id=member.pk,
        version=request.version + 1,
        previous_digest=request.digest,
        previous_preview_id=request.preview_id,
        content=frozen.content,
        fingerprint=fingerprint,
        at=tx.now,
    )
    escalations = escalation.steps(request)
    needed = [*requirements.load(request.requirements), *evaluation.requirements]
    named = {
        "version": record.version,
        "content": frozen.content,
        "verdict": evaluation.verdict,
        "requirements": requirements.dump(needed),
    }
    for name, value in named.items():
        setattr(request, name, value)
    rules = evaluation.rules()
    # An edited call is reviewed whatever the rules say of it.
    would_be = observing.would_be(tx.runner, evaluation, Level.REVIEW, at_least=Level.REVIEW)
    tx.update(
        request,
        **named,
        digest=calls.digest(request, tx.run),
        preview=frozen.preview,
        edited_fingerprint=record.fingerprint,
        rules=list({rule["name"]: rule for rule in [*request.rules, *rules]}.values()),
        would_be=would_be and would_be.level,
        would_be_rules=would_be and would_be.rules,
        **weighed.fields,
        **_shortened(tx, request, evaluation),
    )
    request.votes.all().delete()
    tx.record(
        EventName.CALL_EDITED,
        request,
        by=member.actor,
        tool=request.tool,
        previous_digest=record.previous_digest,
        digest=request.digest,
        rules=rules,
        would_be=request.would_be,
        would_be_rules=request.would_be_rules,
        requirements=[each.described() for each in sorted(set(needed))],
        preview_hash=frozen.preview_hash,
        expires_at=clock.rfc3339(request.expires_at),
    )
    stages.start_over(tx, request, escalations)


def _shortened(tx: Locked, request: ApprovalRequest, evaluation: Evaluation) -> dict[str, Any]:
    """Review rules that now match may shorten the times. Nothing lengthens them."""
    if evaluation.level != Level.REVIEW:
        return {}
    review, start, execution = (evaluation.seconds(time, limits.MAX_SECONDS) for time in get_args(Time))
    if request.is_extended:  # a rule that matched before must not take back the time that a person gave
        before = {rule["name"] for rule in request.rules}
        added = [match for match in evaluation.matches if match.rule.name not in before]
        review = replace(evaluation, matches=added).seconds("review_seconds", limits.MAX_SECONDS)
    expires_at = min(request.expires_at, tx.now + timedelta(seconds=review))
    return {
        "expires_at": expires_at,
        "start_by": expires_at + min(request.start_by - request.expires_at, timedelta(seconds=start)),
        "execution_seconds": min(request.execution_seconds, execution),
    }
