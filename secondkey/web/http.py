"""Types for views and middleware, and questions about an HTTP request."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase
from django.urls import is_valid_path
from django.utils.http import urlencode

View = Callable[..., HttpResponseBase]
Handler = Callable[[HttpRequest], HttpResponseBase]

# A door sets this in `request.META` once it has accepted a token or a session, which then gets a queue of its own.
AUTHENTICATED = "secondkey.authenticated"


def is_htmx(request: HttpRequest) -> bool:
    return bool(request.htmx)  # type: ignore[attr-defined]  # set by django-htmx's middleware


def is_navigation(request: HttpRequest) -> bool:
    """Whether a browser will show the answer as its page. Scripts and other programs accept `*/*`."""
    return request.headers.get("Accept", "").startswith("text/html")


def page_above(request: HttpRequest) -> str:
    """The nearest page above a form's URL, which itself takes only POST: `/a/1/deny/` gives `/a/1/`."""
    path = request.path
    while (path := path.rstrip("/").rpartition("/")[0] + "/") != "/" and not is_valid_path(path):
        pass
    workspace = request.GET.get("workspace")
    return f"{path}?{urlencode({'workspace': workspace})}" if workspace else path
