"""Closing what a person had open on a personal runner that they have left."""

from collections import defaultdict
from collections.abc import Collection
from functools import partial
from typing import Any
from uuid import UUID

from django.db import transaction

from approvals.models import StandingApproval
from approvals.rules import authority
from approvals.transaction.lock import after_commit, locked_runs_within
from audit.events import Actor
from audit.names import EventName
from core import clock
from runs.models import Run, RunStatus

_CAUSE = "its person may no longer use the runner"

Leavers = Collection[tuple[int, str]]


def on_leaving(*, workspace_id: UUID, leavers: Leavers, by: Actor, **_: Any) -> None:
    """Receives `workspaces.leaving.left`."""
    _close(workspace_id, leavers, by)
    # Opening a run takes no lock, so the agent can open one until the change commits. After that it can submit nothing.
    after_commit(partial(_close, workspace_id, leavers, by))


@transaction.atomic
def _close(workspace_id: UUID, leavers: Leavers, by: Actor) -> None:
    runners, people = {runner for runner, _ in leavers}, {person for _, person in leavers}
    runs = Run.objects.filter(runner__in=runners, person__in=people, ended_at=None)
    to_end = {run.pk for run in runs.only("runner", "person") if (run.runner_id, run.person) in leavers}
    # Also those that are used up: a call that one covered may still be waiting for its claim.
    unended = StandingApproval.objects.filter(workspace_id=workspace_id, ended_at=None, expires_at__gt=clock.now())
    standing_by_run = defaultdict(list)
    for standing in unended.filter(source__person__in=people).select_related("source"):
        if (standing.runner_id, standing.source.person) in leavers:
            standing_by_run[standing.source.run_id].append(standing)
    for tx in locked_runs_within(to_end | standing_by_run.keys()):
        for standing in standing_by_run[tx.run.pk]:
            authority.end_standing(tx, standing, EventName.STANDING_LAPSED, by=by, cause=_CAUSE)
        if tx.run.is_open:
            tx.end_run(RunStatus.CANCELLED, by=by, cause=_CAUSE)
