import logging

from django.db import Error
from django.http import HttpRequest, HttpResponse

from core.errors import Unavailable
from secondkey.api import problems
from secondkey.api.base import answer
from secondkey.operations import readiness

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
