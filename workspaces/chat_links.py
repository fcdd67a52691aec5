"""A person proves that a chat account is theirs: the portal gives a code, and they send it from that account."""

import secrets
from collections.abc import Sequence
from datetime import timedelta

from django.core.cache import cache
from django.core.exceptions import ValidationError
from django.db import transaction

from core import clock, crypto
from workspaces import changes
from workspaces.models import Channel, Member

FIELDS = {"slack": "slack_id", "telegram": "telegram_id"}
CODE_MINUTES = 10
_LETTERS = "ABCDEFGHJKMNPQRSTVWXYZ23456789"
_NO_SUCH_CODE = "That code is wrong, used or too old. Get a new one in the portal, under your account."


def member_of(channel: Channel, user: int | str) -> Member | None:
    if not _is_id(user):
        return None
    members = Member.objects.select_related("user").filter(workspace_id=channel.workspace_id, active=True)
    return members.filter(**{FIELDS[channel.kind]: user}).first()


def new_code(member: Member, kind: str) -> str:
    code = "".join(secrets.choice(_LETTERS) for _ in range(16))
    until = clock.now() + timedelta(minutes=CODE_MINUTES)
    cache.set(_key(kind, code), (member.pk, member.user.get_session_auth_hash(), until), CODE_MINUTES * 60)
    return code


def is_open(kind: str, code: str) -> bool:
    return cache.has_key(_key(kind, code))


def discard(kind: str, code: str) -> bool:
    return cache.delete(_key(kind, code))


def link(channels: Sequence[Channel], user: int | str, code: str) -> str:
    """`channels` are those of the bot that received the code. Returns the reply to its sender."""
    kind = channels[0].kind
    member_id, password, until = cache.get(_key(kind, code), (None, "", None))
    members = Member.objects.select_related("user", "workspace").filter(
        pk=member_id, active=True, workspace_id__in=[each.workspace_id for each in channels]
    )
    if not _is_id(user) or not (member := members.first()) or until <= clock.now() or not discard(kind, code):
        return _NO_SUCH_CODE
    with transaction.atomic():
        changes.lock(member.workspace)
        # A new password ends the sessions that could have asked for the code.
        if not (member := members.first()) or member.user.get_session_auth_hash() != password:
            return _NO_SUCH_CODE
        setattr(member, FIELDS[kind], user)
        member.linked = sorted({*member.linked, FIELDS[kind]})
        try:
            changes.save(member, by=member.actor)
        except ValidationError:
            return "This chat account is linked to another member. They must unlink it first."
    return f"Linked. You now decide as {member.email} in {member.workspace.name}."


@transaction.atomic
def unlink(member: Member, kind: str) -> None:
    changes.lock(member.workspace)
    member.refresh_from_db()
    setattr(member, FIELDS[kind], None if kind == "telegram" else "")
    member.linked = [name for name in member.linked if name != FIELDS[kind]]
    changes.save(member, by=member.actor)


def _is_id(user: int | str) -> bool:
    """An empty Slack id would match every member who has linked none."""
    return 0 < user < 2**63 if isinstance(user, int) else user.isascii() and user.isalnum() and len(user) <= 32


def _key(kind: str, code: str) -> str:
    return "chat-link:" + crypto.digest("link", f"{kind} {code.strip().upper()}".encode(errors="replace"))
