"""What a browser's session knows about how it was signed in, and the record of attempts."""

from datetime import UTC, datetime, timedelta
from typing import Any

from allauth.mfa import signals
from allauth.mfa.models import Authenticator
from django.contrib.auth.signals import user_logged_in
from django.dispatch import receiver
from django.http import HttpRequest

from audit.events import Actor
from audit.names import EventName
from core import clock
from workspaces import accounts, sign_in_rules
from workspaces.models import Passkey, User

_FRESH_FOR = timedelta(minutes=5)
_SIGNED_IN_AT, _TOTP, _PASSKEY, _SSO_UNTIL = "signed_in_at", "totp", "passkey", "sso_until"
#: The ways to sign in that `require_sso` accepts, and for how long. A link is the operator's way back in.
MEETS_REQUIRE_SSO = {"sso": sign_in_rules.SSO_LIFE, "link": timedelta(hours=8)}


def person(request: HttpRequest) -> User:
    """For a view that only someone signed in can reach."""
    assert isinstance(request.user, User)
    return request.user


def actor(user: User) -> Actor:
    return Actor("person", user.email)


def origin(request: HttpRequest) -> dict[str, str]:
    """The server has applied a trusted proxy's X-Forwarded-For to this already."""
    return {"address": request.META.get("REMOTE_ADDR", "")[:64]}


def is_fresh(request: HttpRequest) -> bool:
    return bool(abs(clock.now().timestamp() - request.session.get(_SIGNED_IN_AT, 0)) < _FRESH_FOR.total_seconds())


def mark_fresh(request: HttpRequest) -> None:
    request.session[_SIGNED_IN_AT] = clock.now().timestamp()


def totp_shown(request: HttpRequest) -> int | None:
    """The authenticator that this session has shown a code of."""
    shown: int | None = request.session.get(_TOTP)
    return shown


def note_totp(request: HttpRequest, user: User) -> None:
    request.session[_TOTP] = sign_in_rules.totp_id(user)


def passkey_used(request: HttpRequest) -> str | None:
    """The fingerprint of the passkey that this session signed in with."""
    used: str | None = request.session.get(_PASSKEY)
    return used


def note_passkey(request: HttpRequest, passkey: Passkey | None) -> None:
    request.session[_PASSKEY] = passkey and passkey.fingerprint


def lost_its_passkey(request: HttpRequest, user: User) -> bool:
    return bool(used := passkey_used(request)) and not user.passkeys.filter(fingerprint=used).exists()


def note_method(request: HttpRequest, method: str) -> None:
    life = MEETS_REQUIRE_SSO.get(method)
    request.session[_SSO_UNTIL] = (clock.now() + life).timestamp() if life else 0


def sso_until(request: HttpRequest) -> datetime:
    return datetime.fromtimestamp(request.session.get(_SSO_UNTIL, 0), UTC)


def meets_require_sso(request: HttpRequest) -> bool:
    return clock.now() < sso_until(request)


def record_failure(request: HttpRequest, user: User, cause: str) -> None:
    accounts.record(
        user, EventName.ACCOUNT_SIGN_IN_FAILED, by=Actor("system", "sign-in"), cause=cause, **origin(request)
    )


@receiver(user_logged_in)
def _begin(request: HttpRequest, user: User, **_: Any) -> None:
    mark_fresh(request)
    note_totp(request, user)
    note_passkey(request, None)


@receiver(signals.authenticator_used)
def _code_accepted(user: User, authenticator: Authenticator, **_: Any) -> None:
    if authenticator.type == Authenticator.Type.RECOVERY_CODES:
        accounts.record(user, EventName.RECOVERY_CODE_USED, by=actor(user))


@receiver(signals.authentication_failed)
def _code_refused(request: HttpRequest, user: User, **_: Any) -> None:
    record_failure(request, user, "wrong code")
