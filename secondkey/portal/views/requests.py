"""A request's page."""

from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from approvals.models import ApprovalRequest
from approvals.queries import current, display, explanations, history, probes
from approvals.rules import access
from approvals.rules.permissions import Permissions
from core.errors import NotFound, Unavailable
from secondkey.portal import folding, live
from secondkey.portal.differences import differences
from secondkey.portal.review import Review
from secondkey.portal.revision import revision_of
from secondkey.portal.rows import rows
from secondkey.web import polls
from secondkey.web.decorators import signed_in
from secondkey.web.membership import find
from secondkey.web.passkeys import Place
from workspaces.policy import snapshot

_EARLIER_CALLS = 5
_EDITED = '<span class="gap unseen failed" role="alert">This call was edited. Reload the page to read it.</span>'


class Gap(forms.Form):
    digest = forms.CharField()
    place = forms.CharField()
    start = forms.IntegerField(min_value=0)


@require_safe
@signed_in
def page(request: HttpRequest, id: UUID) -> HttpResponse:
    polls.watch(request, probes.request, id)
    member, approval = find(request, ApprovalRequest, id)
    approval, is_poll = current.settled(approval), live.is_poll(request)
    # A poll brings news about the call, never the call: its digest stays the one of the arguments on the screen.
    review = Review(approval, member, seen_digest=request.GET.get("digest", "") if is_poll else None)
    review.watch(request)
    context = {
        "approval": approval,
        "review": review,
        "place": Place.of(request),
        **({} if is_poll else _the_call(review)),
    }
    return live.respond(
        request,
        state=review.state,
        page="portal/request.html",
        update="portal/request_update.html",
        context=lambda: context,
        pin={"digest": review.seen_digest},
    )


@require_safe
@signed_in
def folded(request: HttpRequest, id: UUID) -> HttpResponse:
    """What a gap in a call's values hides. It never mixes two versions of the call on one page."""
    member, approval = find(request, ApprovalRequest, id)
    if not (gap := Gap(request.GET)).is_valid():
        raise NotFound("There is no such part of this call.")
    if gap.cleaned_data["digest"] != approval.digest:
        return HttpResponse(_EDITED)
    policy = snapshot.current(approval.workspace_id)
    revealable = not Permissions.of(member, approval, policy).why_no_say() and "plain" not in request.GET
    folder = folding.Folder(approval, display.show(approval, policy).preview, revealable=revealable)
    return HttpResponse(folder.rest(gap.cleaned_data["place"], gap.cleaned_data["start"]))


def _the_call(review: Review) -> dict[str, Any]:
    approval = review.approval
    in_run = access.requests_for(review.member).filter(run=approval.run_id)
    earlier = history.page(in_run, size=_EARLIER_CALLS, before=approval)
    edits = list(approval.edits.filter(version__lte=approval.version).select_related("member__user").order_by("at"))
    context: dict[str, Any] = {"earlier": rows(earlier.requests), "edits": edits}
    if approval.erased_at:
        return context
    try:
        if edits:
            edited = display.show_edits(approval, edits[0], review.policy)
            context |= {"differences": differences(edited.before, edited.after), "edited": edited}
        context["revision"] = revision_of(approval, review.member, review.policy)
        shown = display.show(approval, review.policy)
        context |= {"shown": shown, "explanation": explanations.explain(approval, shown.preview, review.policy)}
        context["parts"] = folding.Folder(approval, shown.preview, revealable=review.is_on_panel).parts()
    except Unavailable as error:
        # Nobody approves what they could not read, also after a live update.
        context["unreadable"], review.seen_digest = error.detail, ""
    return context
