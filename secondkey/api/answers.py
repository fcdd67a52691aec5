"""Builds the API's answers from rows. `answer_types.py` defines their fields."""

from typing import cast

from approvals.actions.claim import Grant
from approvals.content import masking, messages
from approvals.memory import wording
from approvals.models import ApprovalRequest, ResumeCommand
from approvals.queries import current
from approvals.rules import repeats
from core.clock import rfc3339
from core.errors import Unavailable
from runs import call_ids
from runs.models import Run
from secondkey.api import answer_types
from workspaces.models import Member, Pause, Principal, Runner
from workspaces.policy import patterns, snapshot


def run(run: Run, runner: Runner, *, is_new: bool = False) -> answer_types.Run:
    return {
        "id": str(run.id),
        "key": run.key,
        "status": run.status if is_new else current.run_status(run),
        "attempt": run.attempt,
        "tools": patterns.narrow(runner.tools, run.tools),
        "allowlists": run.allowlists(runner),
        "title": run.title or None,
        "runtime": run.runtime or None,
        "on_behalf_of": run.on_behalf_of or None,
        "person": run.person or None,
        "deadline": rfc3339(run.deadline),
        "heartbeat_seconds": run.heartbeat_seconds,
        "on_deny": run.on_deny,
        "resumable": run.resumable,
        "observed": runner.observe,
        "created_at": rfc3339(run.created_at),
        "ended_at": rfc3339(run.ended_at),
    }


def run_for_its_runner(found: Run, runner: Runner, *, is_new: bool = False) -> answer_types.Run:
    """Only the runner gets the seed: with it, a person could test guesses at the secrets in a call."""
    return {**run(found, runner, is_new=is_new), "call_id_seed": call_ids.seed(found, runner)}


def public(request: ApprovalRequest) -> answer_types.ApprovalRequest:
    """The fields that need no stored content, as people may see them."""
    return {
        "id": str(request.id),
        "run": str(request.run_id),
        "person": request.person or None,
        "attempt": request.attempt,
        "call_id": call_ids.for_people(request.call_id),
        "tool": request.tool,
        "level": request.level,
        "would_be": request.would_be,
        "would_be_rules": request.would_be_rules,
        "status": request.status,
        "code": messages.code(request),
        "message": messages.message(request),
        "digest": request.digest,
        "url": request.url,
        "created_at": rfc3339(request.created_at),
        "expires_at": rfc3339(request.expires_at),
        "start_by": rfc3339(request.start_by),
        "decision": _decision(request),
        "edited": request.edited,
        "reconciled": bool(request.reconciled_by),
        "repeats": str(request.repeats_id) if request.repeats_id else None,
        "result": None,
        "result_omitted": request.result_omitted or bool(request.erased_at and request.result_id),
        "erased": bool(request.erased_at),
        "grant": None,
    }


def approval(request: ApprovalRequest, reader: Principal, grant: Grant | None = None) -> answer_types.ApprovalRequest:
    """People get the preview. The result and the grant go to the runner alone."""
    if isinstance(reader, Member):
        policy = snapshot.at(request.workspace_id, reader.workspace.revision)
        return {
            **public(request),
            "preview": None if request.erased_at else masking.preview(request, policy),
            "remembered": remembered(request, policy, reader),
        }
    result = request.result.read() if not request.erased_at and request.result else None
    return {
        **_for_its_runner(request, reader),
        "result": result,
        "grant": _grant(grant) if grant else None,
    }


def remembered(
    request: ApprovalRequest, policy: snapshot.Policy, reader: Member | None = None
) -> list[answer_types.Remembered]:
    reasons = [{**vars(each), "url": each.url} for each in wording.reasons(request, policy, reader)]
    return cast("list[answer_types.Remembered]", reasons)


def approval_as_far_as_readable(request: ApprovalRequest, reader: Principal) -> answer_types.ApprovalRequest:
    """Marks damaged content instead of raising: a 503 would hide a list's other rows, or a committed change."""
    try:
        return approval(request, reader)
    except Unavailable:
        fields = public(request) if isinstance(reader, Member) else _for_its_runner(request, reader)
        return {**fields, "unreadable": True}


def resume(command: ResumeCommand, run_status: str) -> answer_types.ResumeCommand:
    request = command.request
    return {
        "id": str(command.id),
        "run": str(request.run_id),
        "run_key": request.run.key,
        "run_status": run_status,
        "approval": str(request.id),
        "call_id": request.call_id,
        "status": command.status,
        "decision": _decision(request),
        "reconciled_by": request.reconciled_by or None,
    }


def pause(pause: Pause) -> answer_types.Pause:
    return {
        "id": str(pause.id),
        "runner": pause.runner.name if pause.runner else None,
        "tool": pause.tool or None,
        "reason": pause.reason,
        "by": pause.maker.email if pause.maker else None,
        "created_at": rfc3339(pause.created_at),
        "lifted_at": rfc3339(pause.lifted_at),
    }


def _for_its_runner(request: ApprovalRequest, runner: Runner) -> answer_types.ApprovalRequest:
    policy = snapshot.at(runner.workspace_id, runner.workspace.revision)
    return {
        **public(request),
        "call_id": request.call_id,
        "overdue": repeats.is_overdue(request),
        "idempotent": policy.is_idempotent(request.tool),
    }


def _grant(grant: Grant) -> answer_types.Grant:
    key = grant.idempotency_key()
    return {"arguments": grant.arguments, "scope": grant.scope, "idempotency_key": key, "seconds": grant.seconds}


def _decision(request: ApprovalRequest) -> answer_types.Decision | None:
    if not request.decision:
        return None
    decision: answer_types.Decision = {
        "verdict": request.decision,
        "by": request.deciders,
        "reason": request.reason or None,
        "at": cast(str, rfc3339(request.decided_at)),
    }
    if request.asks_for_changes:
        decision["retry"] = True
    return decision
