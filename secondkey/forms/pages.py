"""Post/Redirect/Get for every page that answers a form: a new token, a result, a form with its errors.

The page is kept for a few minutes, and the browser is sent to it. So reload and Back make a GET, which neither repeats
the form nor ends in the browser's "resend?" error. Only the same sign-in can open it, and only with the access it had.
"""

import json
import logging
import re
import secrets
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.middleware.csrf import get_token
from django.utils.cache import add_never_cache_headers
from django.utils.encoding import escape_uri_path
from django.utils.http import escape_leading_slashes

from secondkey.forms import once, store
from secondkey.web.http import Handler, is_navigation, page_above
from secondkey.web.membership import memberships

log = logging.getLogger(__name__)

_KEPT_FOR = timedelta(minutes=10)
_PARAMETER = "sent"
_CSRF_FIELD = re.compile(r'(?<=<input type="hidden" name="csrfmiddlewaretoken" value=")\w+')


def keep(request: HttpRequest, **values: Any) -> dict[str, Any]:
    """Keep these values instead of the page, for one that also shows things that change. Returns them.

    If the view answers with a redirect, the values are for the page that it leads to.
    """
    vars(request)["_kept_values"] = values
    return values


def kept(request: HttpRequest) -> dict[str, Any]:
    """In the GET that follows a form, the values that its view kept. Otherwise empty."""
    values: dict[str, Any] = vars(request).get("_kept_values", {})
    return values


class KeptPages:
    def __init__(self, get_response: Handler) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if _PARAMETER in request.GET:
            _take_parameter(request)
        # Read now: after a password is confirmed, allauth turns this request into the one that was waiting for it.
        address, is_browser = _address(request), is_navigation(request)
        is_kept = request.method == "POST" and (is_browser or once.is_guarded(request))
        response = self.get_response(request)
        if is_browser and request.method == "GET" and response.status_code == 405:
            response = HttpResponseRedirect(page_above(request))
        elif is_kept and _is_page(request, response):
            assert isinstance(response, HttpResponse)
            response = _keep_page(request, response, address, redirect=is_browser)
        elif is_kept and kept(request) and response.has_header("Location"):
            target = response["Location"]
            response["Location"] = _store(request, {"values": kept(request)}, target) or target
        if not response.has_header("Cache-Control"):
            # A form that Back took from the browser's cache would count as a repeat of its earlier use.
            add_never_cache_headers(response)
        return response

    def process_view(self, request: HttpRequest, *_: Any) -> HttpResponse | None:
        if request.method != "GET" or not (page_id := vars(request).get("_page_id")):
            return None
        page = store.load(_secret(request, page_id))
        if not page or not set(page["access"]) <= _access(request):
            # An account page shows how things stand, but an empty admin form could pass for one that was not sent.
            if request.user.is_authenticated and not request.path.startswith("/accounts/"):
                messages.warning(request, "The answer to that form is no longer shown. The form was not sent again.")
            return HttpResponseRedirect(_address(request))
        if "values" in page:
            keep(request, **page["values"])
            return None
        # With a new token, a form on the page can be used again, as on any page that is opened afresh.
        return HttpResponse(_CSRF_FIELD.sub(get_token(request), page["html"]), status=page["status"])


def _take_parameter(request: HttpRequest) -> None:
    """Views never see it, or they would copy it into links, and admin would take it for a filter."""
    query = request.GET.copy()
    vars(request)["_page_id"] = query.pop(_PARAMETER)[-1]
    vars(request)["GET"], request.META["QUERY_STRING"] = query, query.urlencode()


def _is_page(request: HttpRequest, response: HttpResponseBase) -> bool:
    """After an outage or a rate limit, a reload should send the form again."""
    return (
        isinstance(response, HttpResponse)
        and bool(response.content)
        and response.get("Content-Type", "").startswith("text/html")
        and response.status_code < 500
        and response.status_code != 429
        and getattr(request, "csrf_processing_done", False)
    )


def _keep_page(request: HttpRequest, response: HttpResponse, address: str, *, redirect: bool) -> HttpResponse:
    form = (getattr(response, "context_data", None) or {}).get("form")
    if getattr(form, "errors", None) and redirect:
        once.only_reads(request)  # a double click with a wrong code costs one attempt
    elif getattr(form, "errors", None) or response.status_code >= 400:
        once.refused(request)
    page = {"values": kept(request)} if kept(request) else {"html": response.text, "status": response.status_code}
    kept_at = _store(request, page, address)
    once.answered_at(request, kept_at or address)
    if not (kept_at and redirect):
        return response
    to_page = HttpResponseRedirect(kept_at, status=303)
    to_page.cookies = response.cookies
    return to_page


def _store(request: HttpRequest, page: dict[str, Any], address: str) -> str | None:
    """The address that shows the page. None in an outage: the view has run, so its own answer must still go out."""
    page_id = secrets.token_urlsafe(12)
    try:
        store.save(_secret(request, page_id), page | {"access": sorted(_access(request))}, _KEPT_FOR)
    except DatabaseError as error:
        log.error("The page that answers a form could not be kept: %s", error)
        return None
    return f"{address}{'&' if '?' in address else '?'}{_PARAMETER}={page_id}"


def _address(request: HttpRequest) -> str:
    path = escape_leading_slashes(escape_uri_path(request.path))
    return f"{path}?{request.GET.urlencode()}" if request.GET else path


def _secret(request: HttpRequest, page_id: str) -> str:
    """The id is in the address, and so in logs and history. The cookies are what keep the page to its browser."""
    session = request.session.session_key if request.user.is_authenticated else None
    return json.dumps(["page", page_id, request.META.get("CSRF_COOKIE"), session])


def _access(request: HttpRequest) -> set[str]:
    """Every workspace, role and team that the person has."""
    return {
        f"{member.workspace_id} {grant}"
        for member in memberships(request)
        for grant in ("member", *member.roles, *(f"team {team}" for team in member.teams))
    }
