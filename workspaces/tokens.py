"""Making, checking and revoking API tokens."""

import hashlib
import secrets
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet

from audit import events
from audit.events import Actor
from audit.names import EventName
from core import clock
from core.errors import Forbidden, Unauthenticated
from core.statements import prepared
from workspaces import sign_in_rules
from workspaces.models import Member, Principal, Runner, Token
from workspaces.models.token import why_suspended
from workspaces.policy import snapshot

PREFIX = "secondkey_"
_LAST_USE_PRECISION = timedelta(minutes=1)


@transaction.atomic
def create(holder: Principal, *, by: Actor, name: str = "", days: int | None = None) -> tuple[Token, str]:
    """Return the row and the token's text, which cannot be shown again. Without `days` it never expires.

    For a personal runner token, pass `runner.acting_for(member)`.
    """
    if isinstance(holder, Runner) and holder.member and (reason := why_suspended(holder)):
        raise Forbidden(reason)
    text, now = _new_text(), clock.now()
    token = Token.objects.create(
        workspace_id=holder.workspace_id,
        runner=holder if isinstance(holder, Runner) else None,
        member=holder if isinstance(holder, Member) else holder.member,
        name=name,
        hash=_hash(text),
        created_at=now,
        expires_at=now + timedelta(days=days) if days else None,
    )
    events.record(EventName.TOKEN_CREATED, _describe(token), workspace_id=token.workspace_id, by=by)
    return token, text


@transaction.atomic
def revoke(token: Token, *, by: Actor) -> None:
    if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=clock.now()):
        events.record(EventName.TOKEN_REVOKED, _describe(token), workspace_id=token.workspace_id, by=by)


def replace_text(token: Token) -> str:
    """For a token whose first text nobody was given."""
    text = _new_text()
    Token.objects.filter(pk=token.pk).update(hash=_hash(text))
    return text


def find(text: str) -> Token | None:
    """Whatever its state."""
    return Token.objects.filter(hash=_hash(text)).first()


def authenticate(text: str) -> Principal:
    """The holder comes from the shared policy snapshot, so it must not be changed."""
    if not (found := _by_hash(_hash(text))):
        raise Unauthenticated("This token is not known here.")
    now, token = clock.now(), found[0]
    policy = snapshot.at(token.workspace_id, token.revision)
    member = policy.members[token.member_id] if token.member_id else None
    holder = policy.runners[token.runner_id].acting_for(member) if token.runner_id else policy.members[token.member_id]
    if token.ended:
        raise Unauthenticated(f"This token is {token.ended}.")
    require_active(holder)
    if member and (reason := sign_in_rules.why_unmet(member, policy.workspace)):
        raise Unauthenticated(f"This token is suspended. {reason}")
    if not token.last_used_at or now - token.last_used_at > _LAST_USE_PRECISION:
        with transaction.atomic():  # on SQLite, only a transaction gets a place in the writers' queue
            Token.objects.filter(pk=token.pk).update(last_used_at=now)
    return holder


def require_active(principal: Principal) -> None:
    if reason := why_suspended(principal):
        raise Unauthenticated(reason)


@prepared
def _by_hash(hashed: str) -> QuerySet[Any]:
    return Token.objects.filter(hash=hashed).annotate(revision=F("workspace__revision"))


def _new_text() -> str:
    return PREFIX + secrets.token_urlsafe(32)


def _hash(text: str) -> str:
    # 256 random bits need no salt or stretching.
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _describe(token: Token) -> dict[str, Any]:
    holder = token.holder.actor
    personal = {"person": str(token.member)} if token.is_personal else {}
    return {
        "token": str(token.id),
        "name": token.name,
        "holder": {"type": holder.type, "name": holder.name},
        **personal,
        "expires_at": clock.rfc3339(token.expires_at),
    }
