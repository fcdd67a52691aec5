"""The server's side of static/secondkey/passkeys.js, which fetches WebAuthn options and posts the answer in a form."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from django.http import HttpRequest, JsonResponse

from core.errors import DomainError
from secondkey.web.http import View
from workspaces.passkeys import webauthn
from workspaces.passkeys.signatures import Signature

NO_ANSWER = "gave no answer. Passkeys need JavaScript and a recent browser. Try again."


@dataclass(frozen=True)
class Place:
    """Where passkeys work. `origin` is None if they work nowhere on this server."""

    origin: str | None
    is_here: bool

    @classmethod
    def of(cls, request: HttpRequest) -> "Place":
        origin = webauthn.origin()
        # By host name alone, as a proxy may leave the port out.
        return cls(origin, bool(origin and urlsplit(origin).hostname == urlsplit(f"//{request.get_host()}").hostname))


def options(view: Callable[..., dict[str, Any]]) -> View:
    """Answer with the view's options as JSON, or with the `detail` of its refusal, which the script shows."""

    @wraps(view)
    def as_json(request: HttpRequest, **kwargs: Any) -> JsonResponse:
        try:
            return JsonResponse(view(request, **kwargs))
        except DomainError as error:
            return JsonResponse({"detail": error.detail}, status=error.status)

    return as_json


def signature(request: HttpRequest) -> Signature | None:
    assertion = request.POST.get("passkey")
    return Signature(request.POST.get("nonce", ""), assertion) if assertion else None
