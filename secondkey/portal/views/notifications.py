"""What `notifications.js` polls, to raise a desktop notification for each request that waits for the person."""

from urllib.parse import urlencode

from django.http import HttpRequest, JsonResponse
from django.urls import reverse
from django.views.decorators.http import require_safe

from approvals import previews
from approvals.queries.inbox import inbox_of
from approvals.rules import access
from core import clock
from secondkey.portal import live
from secondkey.web import polls
from secondkey.web.decorators import member_required
from secondkey.web.membership import memberships
from workspaces.models import Member
from workspaces.policy import snapshot

_NEWEST = 100


@require_safe
@member_required()
def waiting(request: HttpRequest, member: Member) -> JsonResponse:
    """From all of the person's workspaces, as one tab polls for all of their tabs."""
    found = []
    for each in filter(access.may_decide_any, memberships(request)):
        live.watch_inbox(request, each)
        found += _waiting_for(each)
    response = JsonResponse({"person": str(member.user_id), "waiting": found})
    # Under one address only, so that nobody can fill the memory with copies.
    query = urlencode({"workspace": member.workspace.name}) if request.GET else ""
    polls.remember(request, query, response.content)
    return response


def _waiting_for(member: Member) -> list[dict[str, str]]:
    """No arguments: a notification can show on a locked screen, and the operating system keeps it."""
    policy = snapshot.current(member.workspace_id)
    newest = inbox_of(member, policy, clock.now()).mine.order_by("-created_at")
    return [
        {
            "id": str(id),
            "title": f"Approval needed: {previews.mask_text(tool)}",
            "body": f"From {runner} in {policy.workspace.name}",
            "url": reverse("request", args=[id]),
            "inbox": reverse("inbox", query={"workspace": policy.workspace.name}),
        }
        for id, tool, runner in newest.values_list("id", "tool", "runner__name")[:_NEWEST]
    ]
