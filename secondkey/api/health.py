import hmac
import logging

from django.conf import settings
from django.db import Error
from django.http import HttpRequest, HttpResponse
from prometheus_client import generate_latest

from core.errors import NotFound, Unauthenticated, Unavailable
from secondkey.api import problems
from secondkey.api.base import answer
from secondkey.operations import readiness
from secondkey.operations.metrics import StoreCollector

log = logging.getLogger(__name__)


def alive(request: HttpRequest | None = None) -> HttpResponse:
    response = answer({"status": "alive"})
    response["Cache-Control"] = "no-store"
    return response


def ready(request: HttpRequest) -> HttpResponse:
    try:
        readiness.require_ready()
    except (Error, OSError, Unavailable) as error:
        log.error("Not ready: %s", error)
        return problems.respond(Unavailable("The store is unreachable, read-only or out of disk. The log says which."))
    return answer({"status": "ready"})


def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        return problems.respond(NotFound("Metrics are off. Set SECONDKEY_METRICS_TOKEN."))
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(token.strip().encode(), settings.METRICS_TOKEN.encode()):
        return problems.respond(Unauthenticated("Send the metrics token: `Authorization: Bearer TOKEN`."))
    try:
        return HttpResponse(generate_latest(StoreCollector()), "text/plain; version=0.0.4; charset=utf-8")
    except Error as error:
        return problems.handle(error, {})
