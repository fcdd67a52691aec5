"""Making, listing and revoking standing approvals."""

from dataclasses import dataclass
from itertools import islice
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.utils.safestring import SafeString
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from approvals.actions import standing
from approvals.content import calls
from approvals.models import ApprovalRequest, StandingApproval
from approvals.queries import current, display, offers
from approvals.queries.offers import Offer
from approvals.rules import access
from approvals.rules.permissions import Permissions, require
from approvals.states import Status
from approvals.transaction.lock import RequestConflict
from core import clock, django_internals
from core.errors import InvalidRequest, Unavailable
from secondkey.forms import once
from secondkey.portal import folding
from secondkey.portal.views.actions import explained
from secondkey.web.decorators import member_required, signed_in
from secondkey.web.membership import find_own_or
from workspaces.models import Member, Role
from workspaces.policy import snapshot
from workspaces.policy.snapshot import Policy

_LIVES = {900: "15 minutes", 3600: "1 hour", 8 * 3600: "8 hours", 86_400: "24 hours", 7 * 86_400: "7 days"}
_USUAL_LIFE = 3600
_ENDED_SHOWN = 20
# Only this many arguments can be unpinned. Any after them are shown as they are on the request's page.
_MOST_UNPINNABLE = 100
_ROOM_IN_A_LIST = 5000


@dataclass(frozen=True)
class Argument:
    place: int
    name: SafeString
    value: SafeString
    pinned: bool


class Reach(forms.Form):
    seconds = forms.TypedChoiceField(label="For", coerce=int)
    max_uses = forms.IntegerField(label="At most", min_value=1, max_value=standing.MOST_USES, required=False)
    pinned = forms.TypedMultipleChoiceField(coerce=int, required=False)
    offer = forms.ChoiceField(label="What to allow", required=False)
    runs = forms.ChoiceField(
        label="In", choices=[("all", "Any of its runs"), ("this", "This run only")], required=False
    )

    def __init__(self, data: Any, *, places: list[int], longest: int, offered: list[Offer]) -> None:
        self.offered = {offer.key: offer for offer in offered}
        self.lives = {seconds: name for seconds, name in _LIVES.items() if seconds <= longest}
        self.lives.setdefault(longest, f"{longest:,} seconds")
        self.places = places
        usual = {"seconds": min(_USUAL_LIFE, longest), "pinned": list(self.places)}
        # An offer covers far more calls than the same arguments do, so it starts with the fewest runs.
        super().__init__(data or usual | ({"offer": offered[0].key, "runs": "this"} if offered else {}))
        fields: dict[str, Any] = self.fields
        fields["seconds"].choices = list(self.lives.items())
        fields["pinned"].choices = [(place, place) for place in self.places]
        fields["offer"].choices = [(key, key) for key in self.offered]
        fields["offer"].error_messages["invalid_choice"] = "That is no longer on offer. Choose again."

    @property
    def chosen(self) -> Offer | None:
        return self.offered.get(self.cleaned_data.get("offer", ""))

    @property
    def terms(self) -> dict[str, Any]:
        """The arguments of `standing.make`."""
        limits = {name: self.cleaned_data[name] for name in ("seconds", "max_uses")}
        reach = {"offer": self.chosen.key} if self.chosen else {"free": self.free}
        return {**limits, **reach, "this_run": self.cleaned_data["runs"] == "this"}

    @property
    def free(self) -> list[int]:
        return sorted(set(self.places) - set(self.cleaned_data.get("pinned", self.places)))

    @property
    def in_words(self) -> str:
        uses = self.cleaned_data["max_uses"]
        times = f"up to {uses} more time{pluralize(uses)}" if uses else "any number of times"
        arguments = f"any value for {len(self.free)} of its arguments" if self.free else "exactly these arguments"
        # A message is kept in a cookie or the session, where no content of a call belongs.
        if self.chosen:
            arguments = (
                "any file under that folder" if self.chosen.is_folder else "any command that starts the same way"
            )
        where = ", in this run only" if self.cleaned_data["runs"] == "this" else ""
        return f"for {self.lives[self.cleaned_data['seconds']]}, {times}, with {arguments}{where}"


@signed_in
@require_http_methods(["GET", "POST"])
def make(request: HttpRequest, id: UUID) -> HttpResponse:
    member, approval = find_own_or(request, ApprovalRequest, id, Role.REVIEWER)
    approval, policy = current.settled(approval), snapshot.current(approval.workspace_id)
    if approval.erased_at:
        return redirect("request", id)
    given = request.POST if request.method == "POST" else request.GET
    digest, call = given.get("digest", ""), calls.read(approval)
    chosen = given if request.method == "POST" or "seconds" in given else None
    offered = offers.for_request(approval, policy)
    reach = Reach(chosen, places=_places(call), longest=policy.workspace.standing_seconds, offered=offered)
    try:
        if reach.is_valid() and request.method == "POST":
            standing.make(approval, by=member, digest=digest, **reach.terms)
            messages.info(request, f"Your approval is recorded. You allowed calls like it {reach.in_words}.")
            return redirect("request", id)
        require(Permissions.of(member, approval, policy).why_not_stand(digest))
    except RequestConflict as conflict:
        if request.method == "POST":
            once.refused(request)
            messages.error(request, f"No standing approval was made. {explained(conflict)}")
        # Back leads here after one was made. The request's page then says all there is to say.
        elif approval.status == Status.PENDING:
            messages.error(request, conflict.detail)
        return redirect("request", id)
    shown = display.show(approval, policy)
    page = {"approval": approval, "shown": shown, "reach": reach}
    page |= _parts(call, folding.Folder(approval, shown.preview), reach.free, folding.ROOM)
    page |= {"offers": offered, "place": call.scope.get("project") and "the project"}
    page["scope"] = call.scope
    status = InvalidRequest.status if request.method == "POST" else 200
    return render(request, "portal/standing/make.html", page, status=status)


@member_required()
@require_safe
def listing(request: HttpRequest, member: Member) -> HttpResponse:
    standing.settle(member.workspace_id)
    now, policy = clock.now(), snapshot.current(member.workspace_id)
    related = ("runner", "maker__user", "source__content", "source__preview", "source__context", "source__run")
    every = access.standing_for(member).select_related(*related).order_by("-created_at")
    is_live = Q(pk__in=StandingApproval.live(now).values("pk"))
    groups = {"active": every.filter(is_live), "ended": every.exclude(is_live)[:_ENDED_SHOWN]}
    # A few at a time, as each call can take megabytes.
    page = {name: [_row(each, member, policy) for each in rows.iterator(chunk_size=4)] for name, rows in groups.items()}
    return render(request, "portal/standing/list.html", page)


@member_required()
@require_POST
def revoke(request: HttpRequest, member: Member, id: UUID) -> HttpResponse:
    standing.revoke(access.find(access.standing_for(member), id), by=member)
    messages.success(request, "Revoked. Calls like it go to review again.")
    return redirect("standing")


def _row(each: StandingApproval, member: Member, policy: Policy) -> dict[str, Any]:
    may_revoke = access.is_own(member, each.source) or member.has(Role.REVIEWER, Role.ADMIN)
    row = {"standing": each, "state": each.state_at(clock.now()), "may_revoke": may_revoke}
    try:
        call, preview = calls.read(each.source), display.show(each.source, policy).preview
        offer = each.pattern and offers.describe(each.pattern, call, each.source, policy)
    except Unavailable:  # it must stay revocable, whatever became of its call
        return row | {"is_unreadable": True}
    finally:
        for blob in ("content", "preview", "context"):
            django_internals.forget_related(each.source, blob)
    return row | {"offer": offer} | _parts(call, folding.Folder(each.source, preview), each.free, _ROOM_IN_A_LIST)


def _places(call: calls.Call) -> list[int]:
    """For each argument that can be unpinned, its place among the sorted keys."""
    ranks = {key: rank for rank, key in enumerate(sorted(call.arguments))}
    return [ranks[key] for key in islice(call.arguments, _MOST_UNPINNABLE)]


def _parts(call: calls.Call, folder: folding.Folder, free: list[int], room: int) -> dict[str, Any]:
    places = _places(call)
    share = max(room // max(len(places), 1), 1)
    arguments = [
        Argument(
            place,
            folder.whole(f"arguments.{index}.key", min(share, folding.LEAST_ROOM)),
            folder.whole(f"arguments.{index}", share),
            pinned=place not in free,
        )
        for index, place in enumerate(places)
    ]
    return {
        "arguments": arguments,
        "further_arguments": folder.entries_from("arguments", len(places), room // 5),
        "pinned_scope": folder.whole("pinned_scope", room // 5) if call.scope else "",
    }
