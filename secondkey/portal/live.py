"""Live pages poll their own address, naming the state that they show. While it holds, the answer is empty."""

import hashlib
from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string

from secondkey.portal.pauses import banner as pause_banner
from secondkey.web.http import is_htmx


def is_poll(request: HttpRequest) -> bool:
    return is_htmx(request) and "shown" in request.GET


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
        return HttpResponse(status=204)
    query = request.GET.copy()
    for name, value in {**(pin or {}), "shown": shown}.items():
        query[name] = value
    extra = {"poll_url": f"{request.path}?{query.urlencode()}", "is_update": is_poll(request)}
    response = render(request, update if is_poll(request) else page, context() | extra)
    if is_poll(request):
        response.write(render_to_string(pause_banner.TEMPLATE, {"pauses": pauses, "is_update": True}))
    return response
