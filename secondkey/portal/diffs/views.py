"""The changes section of a request's page, and the parts of it that load when asked for."""

import threading
from collections.abc import Callable
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe

from approvals.content import diffs
from approvals.models import ApprovalRequest, ContentBlob
from approvals.previews import Lines
from approvals.queries import display
from approvals.rules.permissions import Permissions
from core.errors import NotFound
from secondkey.portal import markup
from secondkey.portal.diffs.layout import Gap
from secondkey.portal.diffs.rendering import FileRenderer, RenderContext
from secondkey.web.decorators import signed_in
from secondkey.web.membership import find
from workspaces.models import Member
from workspaces.policy import snapshot

# Changes above this size take long enough that they load after the page, one at a time in each process.
LARGE_BYTES = 1_500_000
large_diff_lock = threading.Lock()
# Characters of HTML for the paths of one answer.
_PATHS_ROOM = 100_000


class Part(forms.Form):
    start = forms.IntegerField(min_value=0)
    stop = forms.IntegerField(min_value=0, required=False)
    unchanged = forms.IntegerField(required=False)
    side = forms.ChoiceField(choices=[("before", "before"), ("after", "after")], required=False)
    line = forms.IntegerField(min_value=0, required=False)


def is_large(approval: ApprovalRequest) -> bool:
    return ContentBlob.objects.filter(pk=approval.context_id or UUID(int=0), size__gt=LARGE_BYTES).exists()


def files(approval: ApprovalRequest, member: Member, start: int = 0) -> dict[str, Any]:
    """The context of `portal/diff/files.html`, for the files from number `start` on."""
    found, context = _compare(approval, member)
    shown: list[dict[str, Any]] = []
    room = _PATHS_ROOM
    for index in range(start, len(found)):
        if room <= 0:
            break
        path = markup.spans(found[index].change.path, revealable=context.revealable)
        shown.append({"diff": found[index], "path": path, "rows": _renderer(approval, found, index, context).rows()})
        room -= len(path)
    return {
        "files": shown,
        "count": 0 if start else len(found),
        "added": sum(each.added for each in found),
        "removed": sum(each.removed for each in found),
        "left": max(len(found) - start - len(shown), 0),
        "next_url": reverse("changes", args=[approval.id], query={"start": start + len(shown)}),
    }


@signed_in
@require_safe
def changes(request: HttpRequest, id: UUID) -> HttpResponse:
    member, approval = find(request, ApprovalRequest, id)
    form = Part(request.GET)
    start = form.cleaned_data["start"] if form.is_valid() else 0
    return _in_turn(
        request, approval, lambda: render(request, "portal/diff/files.html", files(approval, member, start))
    )


@signed_in
@require_safe
def part(request: HttpRequest, id: UUID, index: int) -> HttpResponse:
    member, approval = find(request, ApprovalRequest, id)
    form = Part(request.GET)

    def answer() -> HttpResponse:
        found, context = _compare(approval, member)
        if index < len(found) and form.is_valid():
            asked, renderer = form.cleaned_data, _renderer(approval, found, index, context)
            start, unchanged = asked["start"], bool(asked["unchanged"])
            if not asked["side"]:
                return HttpResponse(renderer.rows(Gap(start, asked["stop"] or 0, unchanged)))
            side, line = getattr(found[index].change, asked["side"]), asked["line"] or 0
            if isinstance(side, Lines) and line < len(side):
                return HttpResponse(renderer.rest_of_line(asked["side"], line, start, unchanged=unchanged))
        raise NotFound("There is no such part of this call's changes.")

    return _in_turn(request, approval, answer)


def _in_turn(request: HttpRequest, approval: ApprovalRequest, answer: Callable[[], HttpResponse]) -> HttpResponse:
    if not is_large(approval):
        return answer()
    # Waiting for the turn here would hold a thread that the API needs, so the browser asks again.
    if not large_diff_lock.acquire(blocking=False):
        return render(request, "portal/diff/loading.html", {"url": request.get_full_path(), "again": True})
    try:
        return answer()
    finally:
        large_diff_lock.release()


def _compare(approval: ApprovalRequest, member: Member) -> tuple[list[diffs.FileDiff], RenderContext]:
    policy = snapshot.current(approval.workspace_id)
    found = diffs.compare(display.show(approval, policy, with_changes=True).preview.changes)
    return found, RenderContext.new(revealable=not Permissions.of(member, approval, policy).why_no_say())


def _renderer(
    approval: ApprovalRequest, found: list[diffs.FileDiff], index: int, context: RenderContext
) -> FileRenderer:
    return FileRenderer(found[index], reverse("change-part", args=[approval.id, index]), context)
