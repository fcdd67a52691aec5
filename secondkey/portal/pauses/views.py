"""The page that pauses calls and lifts pauses."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from approvals.actions import pauses
from approvals.rules import access, pausing
from core.errors import InvalidRequest
from secondkey.web.decorators import member_required
from workspaces.models import Member, Pause
from workspaces.policy import snapshot

# In an emergency, a pause must not wait for typing.
NO_REASON = "No reason was given."
_CALLS_FOR_TOOL_NAMES = 500
_MOST_TOOLS = 24


@member_required()
@require_safe
def listing(request: HttpRequest, member: Member) -> HttpResponse:
    return _page(request, member)


@member_required(*pausing.ROLES)
@require_POST
def make(request: HttpRequest, member: Member) -> HttpResponse:
    form = request.POST
    runner, tool = form.get("runner"), form.get("tool")
    if "custom" in form:
        runner, tool = form.get("custom_runner") or None, form.get("custom_tool", "").strip()
    reason = form.get("reason", "").strip() or NO_REASON
    try:
        made = pauses.pause(member.workspace_id, by=member, reason=reason, runner=runner, tool=tool)
    except InvalidRequest as error:
        return _page(request, member, problem=f"The {error.field} {error.problem}")
    messages.success(request, f"You paused {made}. Calls that had already started go on.")
    return redirect("pauses")


@member_required()
@require_POST
def lift(request: HttpRequest, member: Member, id: UUID) -> HttpResponse:
    lifted = pauses.lift(access.find(Pause.objects.filter(workspace_id=member.workspace_id), id), by=member)
    messages.success(request, f"The pause of {lifted} is lifted.")
    return redirect("pauses")


def _page(request: HttpRequest, member: Member, problem: str = "") -> HttpResponse:
    policy = snapshot.current(member.workspace_id)
    latest = access.requests_for(member).order_by("-created_at").values_list("tool", flat=True)[:_CALLS_FOR_TOOL_NAMES]
    tools = list(dict.fromkeys([*latest, *(tool.name for tool in policy.tools)]))[:_MOST_TOOLS]
    page = {
        "in_force": [(each, pausing.may_lift(member, each)) for each in policy.pauses],
        "may_pause": member.has(*pausing.ROLES),
        "runners": sorted(runner.name for runner in policy.runners.values() if runner.enabled),
        "tools": sorted(tools),
        "problem": problem,
    }
    return render(request, "portal/pauses/page.html", page, status=InvalidRequest.status if problem else 200)
