"""Runs a form's view once, however often the browser sends it, and gives each repeat the first answer.

Django masks the CSRF token afresh for every page. So the token, the address and the fields together identify one
submission: a double click or a resend repeats all three, and the same form on a fresh page does not.

This runs outside the session and CSRF middleware. A sign-in replaces both cookies, and its second click arrives with
either the old pair or the new one, depending on whether the browser saw the first answer.
"""

import json
import logging
import time
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Self

from django.conf import settings
from django.contrib import messages
from django.contrib.messages.storage.cookie import CookieStorage
from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.cache import add_never_cache_headers
from django.views.decorators.debug import sensitive_variables

from core import clock
from secondkey.forms import store
from secondkey.web.cookie_crypto import row_key
from secondkey.web.http import Handler

log = logging.getLogger(__name__)

_REMEMBERED_FOR = timedelta(days=1)
DOUBLE_CLICK = timedelta(seconds=2)
# Cookies can sign a browser in, so a repeat gets them only while it could still be the first click's retry.
_COOKIE_SECONDS = 60
# Longer than a view can wait for the database. A claim outlives this only if its process died.
_CLAIM = timedelta(seconds=60)
WAIT_SECONDS, _POLL_SECONDS = 15.0, 0.05
_HEADERS = ("Location", "HX-Redirect")

# Claims that could not be released because the database was down. The retry must not wait for them.
_unreleased: set[str] = set()


def only_reads(request: HttpRequest) -> None:
    """For a view whose POST changes nothing: after a double click's time, a repeat runs it again."""
    vars(request)["_repeat_after"] = DOUBLE_CLICK


def refused(request: HttpRequest) -> None:
    """For a refusal that its status does not show, such as a redirect: the same form may be tried again at once."""
    vars(request)["_repeat_after"] = timedelta()


def answered_at(request: HttpRequest, address: str) -> None:
    """Send repeats to this address, where the page that answers the form is kept."""
    vars(request)["_answered_at"] = address


def is_guarded(request: HttpRequest) -> bool:
    """A program that sends the bare cookie as its token has no page, so nothing tells its repeat from a new form."""
    if request.method != "POST" or settings.CSRF_COOKIE_NAME not in request.COOKIES:
        return False
    # The body is read first, or parsing a multipart form would leave none for the view.
    return bool(request.body) and len(request.POST.get("csrfmiddlewaretoken", "")) == CSRF_TOKEN_LENGTH


@dataclass(frozen=True)
class _Answer:
    """A first answer, less its body. A page is repeated as a redirect to its kept copy, which checks access."""

    status: int
    headers: dict[str, str]
    is_page: bool
    set_cookies: list[str]
    # The session and CSRF cookies as the browser sent them, and as the answer left them.
    browser: dict[str, list[str]]
    at: float

    @classmethod
    def of(cls, request: HttpRequest, response: HttpResponseBase) -> Self:
        address = vars(request).get("_answered_at")
        browser = {}
        for name in (settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME):
            before = request.COOKIES.get(name, "")
            browser[name] = [before, response.cookies[name].value if name in response.cookies else before]
        return cls(
            status=303 if address else response.status_code,
            headers={"Location": address} if address else {x: response[x] for x in _HEADERS if x in response},
            is_page=bool(address),
            set_cookies=[cookie.OutputString() for cookie in response.cookies.values()],
            browser=browser,
            at=clock.now().timestamp(),
        )

    def repeat(self, request: HttpRequest) -> HttpResponse:
        if any(request.COOKIES.get(name, "") not in known for name, known in self.browser.items()):
            return _problem(
                403, "This form was already sent", "Your sign-in has changed since. Nothing happened again."
            )
        response = HttpResponse(status=self.status, headers=self.headers)
        if abs(clock.now().timestamp() - self.at) < _COOKIE_SECONDS:
            for cookie in self.set_cookies:
                response.cookies.load(cookie)
        elif not self.is_page:
            notices = CookieStorage(request)
            notices.add(messages.WARNING, "You had already sent that form, so nothing happened again.")
            notices.update(response)
        return response


def middleware(get_response: Handler) -> Handler:
    @sensitive_variables()
    def handle(request: HttpRequest) -> HttpResponseBase:
        if not is_guarded(request):
            return get_response(request)
        submission = json.dumps(["submission", request.get_full_path(), sorted(request.POST.lists())])
        if repeated := _claim_or_repeat(request, submission):
            add_never_cache_headers(repeated)
            return repeated
        response = get_response(request)
        _remember(request, response, submission)
        return response

    return handle


def _claim_or_repeat(request: HttpRequest, submission: str) -> HttpResponse | None:
    """None if this send is the one that runs the view."""
    if (name := row_key(submission)) in _unreleased:
        store.release(submission)
        _unreleased.discard(name)
    deadline = time.monotonic() + WAIT_SECONDS
    while not store.claim(submission, _CLAIM):
        time.sleep(_POLL_SECONDS)
        # A refusal expires at once, but still answers the sends that overlapped it: one wrong code is one attempt.
        if found := store.load(submission, even_if_expired=True):
            return _Answer(**found).repeat(request)
        if time.monotonic() > deadline:
            detail = "You sent it a moment ago, and whether it was recorded is not known yet. Reload to find out."
            return _problem(503, "This form is still being handled", detail)
    return None


def _remember(request: HttpRequest, response: HttpResponseBase, submission: str) -> None:
    answer = _Answer.of(request, response)
    life = vars(request).get("_repeat_after", _REMEMBERED_FOR)
    if answer.headers.get("Location", "").startswith(f"{reverse('account_login')}?next="):
        life = timedelta()
    try:
        if response.status_code >= 400 and not answer.is_page:
            store.release(submission)
        else:
            store.save(submission, asdict(answer), life)
    except DatabaseError as error:
        # The view has run, so its answer is still the true one.
        log.error("The answer to a form could not be stored: %s", error)
        if response.status_code >= 400:
            _unreleased.add(row_key(submission))


def _problem(status: int, title: str, detail: str) -> HttpResponse:
    return HttpResponse(render_to_string("portal/problem.html", {"title": title, "detail": detail}), status=status)
