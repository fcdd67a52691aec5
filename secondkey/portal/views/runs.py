"""A run's timeline, and cancelling the run."""

from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from approvals.actions import runs
from approvals.content.story import Stories
from approvals.models import ApprovalRequest
from approvals.queries import current, history, probes
from approvals.queries.history import PAGE_SIZE
from approvals.rules import access, visibility
from audit.models import Event
from runs.models import Run, RunStatus
from secondkey.portal import live
from secondkey.portal.rows import rows
from secondkey.portal.views.lists import before
from secondkey.web import polls
from secondkey.web.decorators import signed_in
from secondkey.web.membership import find, find_own_or
from workspaces.models import Role

_NEVER = datetime.max.replace(tzinfo=UTC)
_TONES = {
    current.WAITING: "brass",
    RunStatus.RUNNING: "info",
    RunStatus.FAILED: "error",
    RunStatus.ABANDONED: "warning",
}


@require_safe
@signed_in
def page(request: HttpRequest, id: UUID) -> HttpResponse:
    polls.watch(request, probes.run, id)
    member, run = find(request, Run, id)
    run = current.settled_run(run)
    polls.changes_at(request, [run.deadline])
    visible = access.requests_for(member).filter(run=run)
    status, stop = current.run_status(run), before(request, visible)
    if visibility.plainly_sees(member, run.person):
        polls.watch(request, probes.page_of_calls, id, stop.created_at if stop else _NEVER)
    else:
        polls.watch(request, probes.asked_calls, id)
    calls = history.page(visible, size=PAGE_SIZE, before=stop)

    def context() -> dict[str, Any]:
        entries: list[tuple[datetime, dict[str, Any]]] = [(each.at, _told(each)) for each in _events(run, calls, stop)]
        entries += [(row.approval.created_at, {"row": row}) for row in rows(reversed(calls.requests))]
        return {
            "run": run,
            "status": status,
            "tone": _TONES.get(status, ""),
            "timeline": [entry for _, entry in sorted(entries, key=lambda each: each[0])],
            "older": calls.older,
            "is_latest": stop is None,
            "can_cancel": run.restartable and (access.is_own(member, run) or member.has(Role.REVIEWER, Role.ADMIN)),
        }

    changes = [(each.id, each.changed_at) for each in calls.requests]
    state = [status, run.attempt, run.restartable, changes, Stories(calls.requests).length()]
    return live.respond(request, state=state, page="portal/run.html", update="portal/run_update.html", context=context)


@require_POST
@signed_in
def cancel(request: HttpRequest, id: UUID) -> HttpResponse:
    member, run = find_own_or(request, Run, id, Role.REVIEWER, Role.ADMIN)
    run = runs.cancel_run(run, by=member)
    ended = "The run is cancelled" if run.status == RunStatus.CANCELLED else f"The run had ended as {run.status}"
    messages.info(request, f"{ended}. It cannot be restarted.")
    return redirect("run", id)


def _events(run: Run, calls: history.Page, stop: ApprovalRequest | None) -> list[Event]:
    """What happened to the run itself during this page's calls."""
    events = Event.objects.filter(run_id=run.id, approval_id=None, name__startswith="run.")
    if calls.older:
        events = events.filter(at__gte=calls.requests[-1].created_at)
    if stop:
        events = events.filter(at__lt=stop.created_at)
    return list(reversed(events.order_by("-position")[:PAGE_SIZE]))


def _told(event: Event) -> dict[str, Any]:
    what = event.name.removeprefix("run.").replace("barred", "barred from restarting")
    # A person fails a run only by denying one of its calls, so the cause says more than their name.
    why = event.data.get("cause", "") if event.actor_type == "system" or what == "failed" else ""
    words = f"Run {what}: {why}" if why else f"Run {what} by {event.actor_name}"
    return {"at": event.at, "words": words}
