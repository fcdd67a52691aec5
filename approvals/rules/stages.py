"""Storing which stage a review has reached.

Whose turn it is follows from the votes that count (see `quorum.Panel`), so it holds before this has run. What is stored
is when each stage opened, from which its escalation counts.
"""

from collections.abc import Sequence
from datetime import datetime

from approvals.models import ApprovalRequest, Vote
from approvals.rules import escalation, visibility
from approvals.rules.quorum import Panel
from approvals.states import Status
from approvals.transaction.lock import Locked
from audit.events import POLICY
from audit.names import EventName
from core import clock
from workspaces.policy import requirements


def follow_votes(tx: Locked, request: ApprovalRequest) -> None:
    """Open the next stage once the lower ones are met, or go back to one that is no longer met.

    Call before and after each vote. Only a vote can meet a stage again, so the votes that its reopening clears are
    gone before they could count again.
    """
    if request.status != Status.PENDING or len(request.requirements) < 2:
        return
    if not (panel := Panel.of(request, tx.run, tx.policy, tx.now)).is_staged:
        return
    votes = list(request.votes.order_by("at"))
    stage = panel.open_stage(panel.approvers(votes))
    if stage == panel.reached:
        return
    opened = {each: at for each, at in panel.opened.items() if min(panel.opened) < each <= stage}
    if stage > panel.reached:
        opened[stage] = tx.now
        tx.record(EventName.STAGE_OPENED, request, by=POLICY, tool=request.tool, digest=request.digest, stage=stage)
    else:
        _record_reopening(tx, request, stage, cleared=_clear(tx, votes, after=stage))
    _store(tx, request, opened, escalation.steps(request))
    tx.keep()


def start_over(tx: Locked, request: ApprovalRequest, escalations: list[escalation.Step]) -> None:
    """Call after an edit, which clears every vote, with the `escalation.steps` from before it."""
    if request.stages_opened:
        _record_reopening(tx, request, min(each.stage for each in requirements.load(request.requirements)), cleared=[])
    _store(tx, request, {}, escalations)


def _record_reopening(tx: Locked, request: ApprovalRequest, stage: int, *, cleared: list[str]) -> None:
    about = {"tool": request.tool, "digest": request.digest, "stage": stage, "cleared": cleared}
    tx.record(EventName.STAGE_REOPENED, request, by=POLICY, **about)


def _store(
    tx: Locked, request: ApprovalRequest, opened: dict[int, datetime], escalations: list[escalation.Step]
) -> None:
    if opened or request.stages_opened:
        tx.update(request, stages_opened={str(stage): clock.rfc3339(at) for stage, at in opened.items()} or None)
    escalation.reschedule(tx, request, escalations)
    visibility.replace_asked(request)


def _clear(tx: Locked, votes: Sequence[Vote], *, after: int) -> list[str]:
    """Delete the votes of later stages, and return their voters' emails."""
    later = [vote for vote in votes if any(each.stage > after for each in requirements.load(vote.counts_for))]
    Vote.objects.filter(pk__in=[vote.pk for vote in later]).delete()
    return [tx.policy.members[vote.member_id].email for vote in later]
