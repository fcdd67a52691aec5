"""The routes behind `secondkey-client login` and `logout`: RFC 8628's device flow, and RFC 7009's revocation.

They take forms and answer errors as OAuth does, unlike the rest of the API, and need no bearer token.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import path, reverse

from core import clock
from secondkey.api import problems
from secondkey.api.base import answer
from workspaces import device_logins
from workspaces.device_logins import OAuthError

_GRANT_TYPE = "urn:ietf:params:oauth:grant-type:device_code"
_FORM = "application/x-www-form-urlencoded"
_LONGEST_FIELD = 100


def _endpoint(view: Callable[[HttpRequest], dict[str, Any]]) -> Callable[[HttpRequest], HttpResponse]:
    @wraps(view)
    def respond(request: HttpRequest) -> HttpResponse:
        try:
            if request.method != "POST" or request.content_type != _FORM:
                raise OAuthError("invalid_request", f"Send a POST of type {_FORM}.")
            return answer(view(request))
        except OAuthError as error:
            return answer({"error": error.code, "error_description": error.detail}, status=error.status)
        except Exception as error:
            return problems.handle(error, {})

    return respond


@_endpoint
def start(request: HttpRequest) -> dict[str, Any]:
    codes = device_logins.start(
        address=request.META.get("REMOTE_ADDR", "")[:64],
        device_name=_field(request, "device_name"),
        workspace_name=_field(request, "workspace"),
        runner_name=_field(request, "runner"),
    )
    # No `verification_uri_complete`: a link that carries the code is what a phisher would send.
    return {
        "device_code": codes.device_code,
        "user_code": codes.user_code,
        "verification_uri": settings.PUBLIC_URL + reverse("device"),
        "expires_in": int(device_logins.LIFE.total_seconds()),
        "interval": device_logins.POLL_SECONDS,
    }


@_endpoint
def token(request: HttpRequest) -> dict[str, Any]:
    if _field(request, "grant_type", required=True) != _GRANT_TYPE:
        raise OAuthError("unsupported_grant_type", f"grant_type must be {_GRANT_TYPE}.")
    made, text = device_logins.collect(_field(request, "device_code", required=True))
    assert made.expires_at
    return {
        "access_token": text,
        "token_type": "Bearer",
        "expires_in": int((made.expires_at - clock.now()).total_seconds()),
        "workspace": made.workspace.name,
        "runner": str(made.runner),
        "person": str(made.member),
    }


@_endpoint
def revoke(request: HttpRequest) -> dict[str, Any]:
    device_logins.log_out(_field(request, "token", required=True))
    return {}


def _field(request: HttpRequest, name: str, *, required: bool = False) -> str:
    value, *others = request.POST.getlist(name) or [""]
    if others or len(value) > _LONGEST_FIELD or not value.isprintable():
        raise OAuthError("invalid_request", f"{name} must be given once, in at most {_LONGEST_FIELD} characters.")
    if required and not value:
        raise OAuthError("invalid_request", f"{name} is required.")
    return value


urlpatterns = [path("device_authorization", start), path("token", token), path("revoke", revoke)]
