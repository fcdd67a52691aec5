"""Every error as an RFC 9457 problem document."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from django.core.exceptions import RequestDataTooBig, SuspiciousOperation
from django.http import Http404, HttpResponse
from rest_framework.exceptions import MethodNotAllowed, NotAcceptable

from approvals.content import error_masking
from approvals.transaction.lock import RequestConflict
from core import limits, strict_json
from core.errors import DomainError, InvalidRequest, NotFound, TooLarge, Unauthenticated, Unavailable
from secondkey.api import answers
from secondkey.api.answer_types import ApprovalRequest, Problem
from secondkey.operations.faults import is_outage, may_be_failover

MEDIA_TYPE = "application/problem+json"

log = logging.getLogger(__name__)


class WrongMethod(DomainError):
    code, status = "method_not_allowed", 405


class Internal(DomainError):
    code, status = "internal_error", 500


def respond(error: DomainError, approval: ApprovalRequest | None = None) -> HttpResponse:
    if isinstance(error, InvalidRequest):
        error = error_masking.invalid_request(error)
    document: Problem = {
        "type": "about:blank",
        "title": HTTPStatus(error.status).phrase,
        "status": error.status,
        "code": error.code,
        "detail": error.detail,
    }
    if isinstance(error, InvalidRequest):
        document["field"] = error.field
    if approval:
        document["approval"] = approval
    response = HttpResponse(strict_json.dumps(document), status=error.status, content_type=MEDIA_TYPE)
    if isinstance(error, Unauthenticated):
        response["WWW-Authenticate"] = "Bearer"
    if isinstance(error, Unavailable):
        response["Retry-After"] = "1"
    return response


def handle(error: Exception, context: Mapping[str, Any]) -> HttpResponse:
    """It is also DRF's exception handler, for the page that shows the API's description."""
    if isinstance(error, RequestConflict):
        try:
            return respond(error, approval=answers.approval(error.request, context["view"].principal))
        except Exception as second:
            error = second
    return respond(_as_domain_error(error))


def _as_domain_error(error: Exception) -> DomainError:
    store_failed = is_outage(error)
    if store_failed:
        log.error("The store is unavailable: %s", error)
    elif isinstance(error, Unavailable):
        log.error("A request got 503: %s", error)
    match error:
        case DomainError():
            return error
        case _ if store_failed:
            return Unavailable("The store did not answer. Repeat the request.")
        case MethodNotAllowed():
            return WrongMethod(str(error.detail))
        case NotAcceptable():
            return InvalidRequest("Accept", "names no type that this page comes in.")
        case Http404():
            return NotFound("There is no such page.")
        case RequestDataTooBig():
            return TooLarge("body", limits.BODY_BYTES)
        case SuspiciousOperation():
            return InvalidRequest("request", str(error))
    log.error("A request failed.", exc_info=error)
    if may_be_failover():
        return Unavailable("The store changed servers during the request. Repeat it.")
    return Internal("The server failed, and has logged why. The request is safe to repeat.")
