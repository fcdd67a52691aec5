from django.http import HttpRequest, HttpResponseBase
from django.urls import resolve

from secondkey.web.http import Handler

HEADERS = (("Cache-Control", "no-store"), ("X-Content-Type-Options", "nosniff"))
_MONITORING = ("/healthz", "/readyz", "/metrics")


def api_shortcut(get_response: Handler) -> Handler:
    """Take API calls, health checks and metrics straight to their views.

    The other middleware is for browsers: sessions, CSRF, allowed hosts. A bearer token needs none of it.
    """

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if not request.path_info.startswith("/api/v1/") and request.path_info not in _MONITORING:
            return get_response(request)
        match = request.resolver_match = resolve(request.path_info)
        response: HttpResponseBase = match.func(request, **match.kwargs)
        for name, value in HEADERS:
            response[name] = value
        return response

    return middleware
