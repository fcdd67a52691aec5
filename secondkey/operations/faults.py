"""Tells an outage of the store from a fault of ours, and gives the page for each."""

import sys

from django.db import DatabaseError, Error, InterfaceError, InternalError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from approvals.transaction import rewinds
from secondkey.operations import logs


def is_outage(error: BaseException | None) -> bool:
    # A read-only PostgreSQL gives an InternalError, and a corrupt SQLite file a bare DatabaseError.
    return isinstance(error, OperationalError | InterfaceError | InternalError) or type(error) is DatabaseError


def may_be_failover() -> bool:
    """For an unexpected error. A pooler can change servers in the middle of a request, whose rows then vanish."""
    try:
        return rewinds.just_happened()
    except Error:
        return False


def outage_page() -> HttpResponse:
    """Rendered without the request, as the bar would ask the database who is signed in."""
    page = {"title": "Try again in a moment", "detail": "The database did not answer. Reload to see how things stand."}
    return HttpResponse(render_to_string("portal/problem.html", page), status=503, headers={"Retry-After": "1"})


def server_error(request: HttpRequest) -> HttpResponse:
    """For an exception that no view handled."""
    if is_outage(sys.exception()) or may_be_failover():
        return outage_page()
    return HttpResponse(render_to_string("operations/fault.html", {"request_id": logs.request_id.get()}), status=500)
