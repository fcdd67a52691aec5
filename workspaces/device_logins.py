"""How a device gets a personal runner token: the OAuth device flow (RFC 8628).

The device calls `start`, shows its person a short code, and polls `collect`. The person types the code into the portal
(`enter`), and answers with `allow` or `deny`.
"""

import ipaddress
import re
import secrets
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import F, QuerySet

from core import clock, crypto
from core.errors import DomainError, Forbidden, NotFound
from workspaces import changes, tokens
from workspaces.models import DeviceLogin, Member, Runner, Token, User
from workspaces.policy import snapshot

LIFE = timedelta(minutes=10)
TOKEN_DAYS = 90
POLL_SECONDS = 2
# Logins that nobody has answered yet. A whole office may share one address.
MOST_PER_NETWORK, MOST_IN_ALL = 100, 10_000

# No vowels and no digits, so a code spells no word and has no lookalikes. Eight letters give 34 bits.
_LETTERS, _CODE_LENGTH = "BCDFGHJKLMNPQRSTVWXZ", 8
_SLOWER_BY, _SLOWEST = 5, 60
# A poll that the network delayed makes the next one seem early.
_JITTER_SECONDS = 0.5
# So that a device that slept is told that its code expired, and not that it is unknown.
_KEPT_AFTER_EXPIRY = timedelta(minutes=10)


class OAuthError(DomainError):
    """`code` is one of OAuth's errors, such as `slow_down`."""

    def __init__(self, code: str, detail: str, *, status: int = 400) -> None:
        super().__init__(detail)
        self.code, self.status = code, status


@dataclass(frozen=True)
class Codes:
    device_code: str
    user_code: str


def start(*, address: str, device_name: str, workspace_name: str, runner_name: str) -> Codes:
    """Anyone may call this, so it does not say whether the workspace or the runner exists."""
    now, network = clock.now(), network_of(address)
    waiting = _waiting()
    if waiting.filter(network=network).count() >= MOST_PER_NETWORK or waiting.count() >= MOST_IN_ALL:
        raise OAuthError("slow_down", "Too many logins are waiting. Try again in a few minutes.", status=429)
    DeviceLogin.objects.filter(expires_at__lt=now - _KEPT_AFTER_EXPIRY).delete()
    while True:
        device_code, letters = secrets.token_urlsafe(32), "".join(secrets.choice(_LETTERS) for _ in range(_CODE_LENGTH))
        details = {
            "device_code": _digest(device_code),
            "device_name": device_name,
            "workspace_name": workspace_name,
            "runner_name": runner_name,
            "address": address,
            "network": network,
            "created_at": now,
            "expires_at": now + LIFE,
            "interval": POLL_SECONDS,
        }
        if DeviceLogin.objects.get_or_create(user_code=_digest(letters), defaults=details)[1]:
            return Codes(device_code, f"{letters[:4]}-{letters[4:]}")


def enter(typed: str, *, by: User) -> DeviceLogin | None:
    """The waiting login with this code, which is now this person's to answer. The caller must limit their guesses."""
    letters = re.sub(r"[^A-Z0-9]", "", unicodedata.normalize("NFKC", typed).upper())
    found = _waiting().filter(user_code=_digest(letters))
    return found.first() if found.update(user=by) else None


def entered(pk: UUID, *, by: User) -> DeviceLogin:
    return _entered(DeviceLogin.objects.all(), pk, by)


def runners_for(login: DeviceLogin, members: Iterable[Member]) -> list[Runner]:
    """The personal runners that fit what the device asked for, each acting for the person's membership there."""
    return [
        runner.acting_for(member)
        for member in members
        if login.workspace_name in ("", member.workspace.name)
        for runner in sorted(snapshot.current(member.workspace_id).runners.values(), key=str)
        if runner.personal and login.runner_name in ("", runner.name)
    ]


@transaction.atomic
def allow(login: DeviceLogin, runner: Runner, *, by: Member) -> None:
    """The token exists from now on, so whatever revokes the person's tokens also stops one that is not collected."""
    if not (login := _to_answer(login, by.user)).is_decided:
        name = f"Login on {login.device_name}"[:100] if login.device_name else "Login"
        login.token, _ = changes.create_own_token(by, name=name, days=TOKEN_DAYS, runner=runner)
        login.save(update_fields=["token"])


@transaction.atomic
def deny(login: DeviceLogin, *, by: User) -> None:
    """A denial after `allow` revokes the token."""
    login = _entered(DeviceLogin.objects.select_for_update(), login.pk, by)
    if login.token and login.token.member:
        tokens.revoke(login.token, by=login.token.member.actor)
    login.denied = True
    login.save(update_fields=["denied"])


def collect(device_code: str) -> tuple[Token, str]:
    """The token and its text, once. Until then, this raises the error that tells the device what to do."""
    login = DeviceLogin.objects.filter(device_code=_digest(device_code)).first()
    if not login or login.collected:
        raise _unknown_code()
    if login.denied:
        raise OAuthError("access_denied", "The login was denied in the browser.")
    if login.is_expired:
        raise OAuthError("expired_token", "The code expired before the login was finished.")
    if not (token := login.token):
        raise _keep_waiting(login)
    if token.state != "active":
        raise OAuthError("access_denied", token.suspension or f"Its token is already {token.ended}.")
    with transaction.atomic():
        if not DeviceLogin.objects.filter(pk=login.pk, collected=False).update(collected=True):
            raise _unknown_code()
        return token, tokens.replace_text(token)


def log_out(text: str) -> None:
    """Revoke a personal runner token, even a suspended one. An unknown token is no error (RFC 7009)."""
    if token := tokens.find(text):
        if not (token.member and token.is_personal):
            raise OAuthError("unsupported_token_type", "Only a personal runner token can revoke itself.")
        tokens.revoke(token, by=token.member.actor)


def network_of(address: str) -> str:
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))


def _waiting() -> QuerySet[DeviceLogin]:
    return DeviceLogin.objects.filter(expires_at__gt=clock.now(), denied=False, token=None)


def _entered(logins: QuerySet[DeviceLogin], pk: UUID, user: User) -> DeviceLogin:
    if login := logins.filter(pk=pk, user=user).first():
        return login
    raise NotFound("You have not entered the code of this login, or it is over. Run `secondkey-client login` again.")


def _to_answer(login: DeviceLogin, user: User) -> DeviceLogin:
    login = _entered(DeviceLogin.objects.select_for_update(), login.pk, user)
    if login.is_expired and not login.is_decided:
        raise Forbidden("This code has expired. Run `secondkey-client login` again.")
    return login


def _keep_waiting(login: DeviceLogin) -> OAuthError:
    now, row = clock.now(), DeviceLogin.objects.filter(pk=login.pk)
    if login.polled_at and abs((now - login.polled_at).total_seconds()) < login.interval - _JITTER_SECONDS:
        # Past the slowest interval nothing is written, so a flood of polls costs only reads.
        if login.interval < _SLOWEST:
            row.update(polled_at=now, interval=F("interval") + _SLOWER_BY)
        return OAuthError("slow_down", f"Wait {_SLOWER_BY} seconds longer between polls.")
    row.update(polled_at=now)
    return OAuthError("authorization_pending", "Nobody has allowed this login yet.")


def _unknown_code() -> OAuthError:
    return OAuthError("invalid_grant", "This device code is not known, or was already used.")


def _digest(code: str) -> str:
    return crypto.digest("device login", code.encode(errors="replace"))
