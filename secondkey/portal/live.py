"""Live pages poll their own address, naming the state that they show. While it holds, the answer is empty.

A live view must also name probes of all that its state depends on: see `secondkey.web.polls`.
"""

import hashlib
from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string

from approvals.queries import inbox, probes
from secondkey.portal.pauses import banner as pause_banner
from secondkey.web import polls
from secondkey.web.http import is_htmx
from workspaces.models import Member


def is_poll(request: HttpRequest) -> bool:
    return is_htmx(request) and "shown" in request.GET


def watch_inbox(request: HttpRequest, member: Member) -> None:
    """Call before reading what waits in the member's workspace."""
    if polls.is_watching(request):
        now = polls.started_at(request)
        polls.watch(request, probes.inbox, member.workspace_id, now - probes.LATE_COMMIT)
        polls.changes_at(request, [inbox.next_escalation(member.workspace_id, now)])


def respond(
    request: HttpRequest,
    *,
    state: object,
    page: str,
    update: str,
    context: Callable[[], dict[str, Any]],
    pin: dict[str, str] | None = None,
) -> HttpResponse:
    """Render `page`, or for a poll `update` if `state` has moved on. Later polls carry `pin` in their query."""
    pauses = pause_banner.pauses_for(request)
    shown = hashlib.sha256(repr((state, [each.id for each in pauses])).encode()).hexdigest()[:16]
    if is_poll(request) and request.GET["shown"] == shown:
        polls.remember(request, request.META["QUERY_STRING"])
        return HttpResponse(status=204)
    query = request.GET.copy()
    for name, value in {**(pin or {}), "shown": shown}.items():
        query[name] = value
    if is_poll(request):
        polls.remember(request, query.urlencode())
    extra = {"poll_url": f"{request.path}?{query.urlencode()}", "is_update": is_poll(request)}
    response = render(request, update if is_poll(request) else page, context() | extra)
    if is_poll(request):
        response.write(render_to_string(pause_banner.TEMPLATE, {"pauses": pauses, "is_update": True}))
    return response
