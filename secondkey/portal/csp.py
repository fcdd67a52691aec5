"""The Content-Security-Policy of every page: even text that escaped its escaping could run and load nothing."""

from django.http import HttpRequest, HttpResponseBase

from secondkey.web.http import Handler

_HEADER = "Content-Security-Policy"
_STRICT = {
    "default-src": "'none'",
    "script-src": "'self'",
    "style-src": "'self'",
    "img-src": "'self' data:",
    "font-src": "'self'",
    "connect-src": "'self'",
    "form-action": "'self'",
    "base-uri": "'none'",
    "frame-ancestors": "'none'",
}
# Swagger UI styles itself inline. It shows nothing that a runner wrote.
_API_DOCS = _STRICT | {"style-src": "'self' 'unsafe-inline'"}


def content_security_policy(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if response.get("Content-Type", "").startswith("text/html"):
            policy = _API_DOCS if request.path_info.startswith("/api/docs") else _STRICT
            response.setdefault(_HEADER, "; ".join(map(" ".join, policy.items())))
        return response

    return middleware
