"""The short way to the API's views. For a small request, Django's signals and URL resolver cost as much as a query."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any
from uuid import UUID

from django.core.handlers.wsgi import WSGIRequest
from django.db import close_old_connections
from django.urls.converters import UUIDConverter

from secondkey.api import urls
from secondkey.api.middleware import HEADERS
from secondkey.web.http import View

Wsgi = Callable[[Any, Any], Iterable[bytes]]

_ID = re.compile(f"({UUIDConverter.regex})")


def with_direct_routes(django: Wsgi) -> Wsgi:
    """A WSGI application that answers `urls.direct` as `django` would, and passes the rest on to it."""

    def application(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        parts = _ID.split(environ["PATH_INFO"])  # the text around the id, and the id
        if not (view := _views().get(tuple(parts[::2]))):
            return django(environ, start_response)
        try:
            request = WSGIRequest(environ)
            response: Any = view(request, id=UUID(parts[1])) if len(parts) > 1 else view(request)
        finally:
            close_old_connections()
        start_response(f"{response.status_code} {response.reason_phrase}", [*response.items(), *HEADERS])
        return [response.content]

    return application


@cache
def _views() -> dict[tuple[str, ...], View]:
    return {tuple(f"/api/v1/{each.pattern}".split("<uuid:id>")): each.callback for each in urls.direct}
