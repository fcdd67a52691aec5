"""View decorators that require a sign-in or a role.

@member_required(Role.AUDITOR)
def events(request: HttpRequest, member: Member) -> HttpResponse: ...
"""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers

from core.errors import DomainError
from secondkey.operations import faults
from secondkey.web.http import AUTHENTICATED, View, is_htmx, page_above
from secondkey.web.membership import enter, requested_member
from workspaces.models import Role

log = logging.getLogger(__name__)

SIGNED_OUT = "That was not recorded, because you were signed out. Sign in, then do it again."
_UNSENT = "unsent"
_TITLES = {403: "You cannot do this", 404: "Not found", 503: "Try again in a moment"}


def signed_in(view: View) -> View:
    """Redirect anonymous visitors to the sign-in, show a domain error as a page, and keep the answer out of caches."""

    @wraps(view)
    def guarded(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        try:
            if request.user.is_authenticated:
                request.META[AUTHENTICATED] = True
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
            return view(request, enter(request, requested_member(request), *roles), **kwargs)

        return in_workspace(as_member)

    return decorate


def in_workspace(view: View) -> View:
    """Mark a view that `?workspace=NAME` applies to, so that links to it keep their page's workspace."""
    vars(view)["takes_workspace"] = True
    return view


def takes_workspace(view: View) -> bool:
    return getattr(view, "takes_workspace", False)


def to_sign_in(request: HttpRequest) -> HttpResponse:
    if is_htmx(request):
        # Django would delete a dead session's cookie. A poll's late answer would then delete a newer session's.
        request.COOKIES.pop(settings.SESSION_COOKIE_NAME, None)
        # The page stays, with whatever was typed into it, and offers the sign-in itself.
        return HttpResponse(status=401)
    if request.method in ("GET", "HEAD"):
        return redirect_to_login(request.get_full_path())
    messages.error(request, SIGNED_OUT)
    request.session[_UNSENT] = True
    return redirect_to_login(page_above(request))


def _tell_of_unsent_form(request: HttpRequest) -> None:
    """Repeat the warning after the sign-in, when a person could assume that their form has now been sent."""
    if not is_htmx(request) and request.session.pop(_UNSENT, False) and request.method == "GET":
        messages.error(request, "What you sent while signed out was not recorded.")
