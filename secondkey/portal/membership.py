"""Who is looking at a page, and in which workspace.

@member_required(Role.AUDITOR)
def events(request: HttpRequest, member: Member) -> HttpResponse: ...
"""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import is_valid_path
from django.utils.cache import add_never_cache_headers
from django.utils.functional import SimpleLazyObject
from django.utils.http import urlencode

from approvals.models import ApprovalRequest
from approvals.rules import access
from core.errors import DomainError, Forbidden, NotFound
from runs.models import Run
from secondkey.operations import faults
from workspaces.models import Member, Role, User

View = Callable[..., HttpResponseBase]
Row = TypeVar("Row", ApprovalRequest, Run)

log = logging.getLogger(__name__)

SIGNED_OUT = "That was not recorded, because you were signed out. Sign in, then do it again."
_CHOSEN, _ONLY, _UNSENT = "workspace", "only_workspace", "unsent"
_TITLES = {403: "You cannot do this", 404: "Not found", 503: "Try again in a moment"}


def memberships(request: HttpRequest) -> list[Member]:
    """The signed-in person's places in workspaces, by name. Read once for each HTTP request."""
    if "_memberships" not in vars(request):
        user, found = getattr(request, "user", None), []
        if isinstance(user, User):
            found = list(user.memberships.filter(active=True).select_related("workspace").order_by("workspace__name"))
        vars(request)["_memberships"] = found
    members: list[Member] = vars(request)["_memberships"]
    return members


def current_member(request: HttpRequest) -> Member | None:
    """The member that this page is for: the one in its address, or else the one entered last, or else the first."""
    if entered := vars(request).get("_member"):
        assert isinstance(entered, Member)
        return entered
    if not (members := memberships(request)):
        return None
    by_name = {each.workspace.name: each for each in members}
    # One of our own links names no workspace only if its page was opened while the person had just one.
    is_own_link = request.headers.get("Referer", "").startswith(f"{settings.PUBLIC_URL}/")
    names = [request.GET.get("workspace"), is_own_link and request.session.get(_ONLY), request.session.get(_CHOSEN)]
    return next((by_name[name] for name in names if name in by_name), members[0])


def has_entered(request: HttpRequest) -> bool:
    return "_member" in vars(request)


def is_navigation(request: HttpRequest) -> bool:
    """Whether a browser will show the answer as its page. Scripts and other programs accept `*/*`."""
    return request.headers.get("Accept", "").startswith("text/html")


def enter(request: HttpRequest, member: Member, *roles: Role) -> Member:
    """Act as this member, who needs one of `roles`, or any role. Every page of a workspace passes through here."""
    vars(request)["_member"] = member
    # A tab that polls in the background must not move the person's other tabs.
    if "HX-Request" not in request.headers and request.session.get(_CHOSEN) != member.workspace.name:
        request.session[_CHOSEN] = member.workspace.name
        if len(memberships(request)) == 1:
            request.session[_ONLY] = member.workspace.name
    return access.require_role(member, *(roles or Role))


def find(request: HttpRequest, model: type[Row], pk: UUID, *roles: Role) -> tuple[Member, Row]:
    """An approval request or a run from any of the person's workspaces, which becomes the current one."""
    workspace_id = model.objects.filter(pk=pk).values_list("workspace_id", flat=True).first()
    member = next((each for each in memberships(request) if each.workspace_id == workspace_id), None)
    if member is None:
        raise NotFound(f"There is no such {model._meta.verbose_name} in your workspaces.")
    enter(request, member, *roles)
    visible: Any = access.runs_for(member) if model is Run else access.requests_for(member)
    return member, access.find(visible, pk)


def signed_in(view: View) -> View:
    """Send strangers to the sign-in, show a domain error as a page, and keep the answer out of caches."""

    @wraps(view)
    def guarded(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        try:
            if request.user.is_authenticated:
                _tell_of_unsent_form(request)
                response = view(request, **kwargs)
            else:
                response = to_sign_in(request)
        except DomainError as error:
            page = {"title": _TITLES.get(error.status, "That did not work"), "detail": error.detail}
            response = render(request, "portal/problem.html", page, status=error.status)
        except Exception as error:
            if not faults.is_outage(error):
                raise
            log.error("The store is unavailable: %s", error)
            response = faults.outage_page()
        add_never_cache_headers(response)
        return response

    return guarded


def member_required(*roles: Role) -> Callable[[View], View]:
    """Call the view with the current member as its second argument. `?workspace=NAME` chooses another."""

    def decorate(view: View) -> View:
        @signed_in
        @wraps(view)
        def as_member(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
            return view(request, enter(request, _asked_for(request), *roles), **kwargs)

        return in_workspace(as_member)

    return decorate


def in_workspace(view: View) -> View:
    """Mark a view that `?workspace=NAME` applies to, so that links to it keep their page's workspace."""
    vars(view)["takes_workspace"] = True
    return view


def takes_workspace(view: View) -> bool:
    return getattr(view, "takes_workspace", False)


def context(request: HttpRequest) -> dict[str, Any]:
    """What the bar of every page needs."""
    return {
        "current_member": SimpleLazyObject(lambda: current_member(request)),
        "memberships": SimpleLazyObject(lambda: memberships(request)),
    }


def _asked_for(request: HttpRequest) -> Member:
    if name := request.GET.get("workspace"):
        if member := next((each for each in memberships(request) if each.workspace.name == name), None):
            return member
        raise NotFound("There is no such workspace among yours.")
    if member := current_member(request):
        return member
    raise Forbidden("You are not a member of any workspace. Ask an admin to add you.")


def to_sign_in(request: HttpRequest) -> HttpResponse:
    if "HX-Request" in request.headers:
        # The page stays, with whatever was typed into it, and offers the sign-in itself.
        return HttpResponse(status=401)
    if request.method in ("GET", "HEAD"):
        return redirect_to_login(request.get_full_path())
    messages.error(request, SIGNED_OUT)
    request.session[_UNSENT] = True
    return redirect_to_login(page_above(request))


def page_above(request: HttpRequest) -> str:
    """A form's address cannot be opened again, but the nearest page above it can."""
    path = request.path
    while (path := path.rstrip("/").rpartition("/")[0] + "/") != "/" and not is_valid_path(path):
        pass
    workspace = request.GET.get("workspace")
    return f"{path}?{urlencode({'workspace': workspace})}" if workspace else path


def _tell_of_unsent_form(request: HttpRequest) -> None:
    """Once more after the sign-in, where a person could assume that it has gone through now."""
    if "HX-Request" not in request.headers and request.session.pop(_UNSENT, False) and request.method == "GET":
        messages.error(request, "What you sent while signed out was not recorded.")
