"""One-time links that make a person a member.

The admin who made a link could have opened it, so it says nothing about who owns the address. It can give a
password only to an account that nobody has used and no other workspace lists, and that account stays unproven:
see `workspaces.accounts`.
"""

import hashlib
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from audit.events import Actor
from audit.names import EventName
from core import clock
from core.errors import Forbidden, NotFound
from workspaces import accounts, changes
from workspaces.models import Invitation, Member, User, Workspace

LIFE = timedelta(days=7)
_ENDED = {"accepted": "has been used", "revoked": "was withdrawn", "expired": "has expired"}


@transaction.atomic
def create(
    workspace: Workspace, email: str, *, roles: Collection[str], teams: Collection[str] = (), by: Actor
) -> tuple[Invitation, str]:
    """Return the row and its link, which cannot be shown again. It replaces any open link for this address.

    Like `changes.save`, it raises Django's ValidationError for a bad address, role or team.
    """
    changes.lock(workspace)
    secret, now = secrets.token_urlsafe(32), clock.now()
    invitation = Invitation(
        workspace=workspace,
        email=User.objects.normalize_email(email),
        roles=sorted(set(roles)),
        teams=sorted(set(teams)),
        hash=_hash(secret),
        invited_by=User.objects.get(email=by.name) if by.type == "person" else None,
        created_at=now,
        expires_at=now + LIFE,
    )
    invitation.full_clean()
    for earlier in open_for(invitation.email).filter(workspace=workspace):
        revoke(earlier, by=by)
    invitation.save()
    invitation.record(EventName.INVITATION_CREATED, by=by)
    return invitation, f"{settings.PUBLIC_URL}/accounts/invitations/{secret}/"


@transaction.atomic
def revoke(invitation: Invitation, *, by: Actor) -> None:
    """One that was accepted or revoked already stays as it is."""
    changes.lock(invitation.workspace)
    invitation.revoke(by=by)


def open_for(email: str) -> QuerySet[Invitation]:
    return Invitation.objects.filter(email=email, accepted_at=None, revoked_at=None, expires_at__gt=clock.now())


def offered_to(email: str) -> list[Invitation]:
    """The invitations that this address can still accept."""
    found = open_for(email).select_related("workspace", "invited_by").order_by("workspace__name")
    return [each for each in found if each.state == "open"]


def find(secret: str) -> Invitation:
    """The invitation behind a link, if it can still be accepted."""
    invitation = Invitation.objects.select_related("workspace", "invited_by").filter(hash=_hash(secret)).first()
    if not invitation:
        raise NotFound("This invitation is not known here. Check that you copied the whole link.")
    if (state := invitation.state) == "void":
        raise NotFound("Whoever made this invitation is no longer an admin. Ask an admin for a new one.")
    if state != "open":
        raise NotFound(f"This invitation {_ENDED[state]}. Ask an admin for a new one.")
    return invitation


def may_choose_password(email: str, workspace: Workspace) -> bool:
    if workspace.require_sso:
        return False
    user = User.objects.filter(email=email).first()
    return user is None or not (
        user.has_usable_password()
        or user.last_login
        or user.is_superuser
        or user.memberships.filter(active=True).exclude(workspace=workspace).exists()
    )


def accept(secret: str, *, user: User) -> Member:
    """For a person who is signed in."""
    with _locked(secret) as invitation:
        if user.email != invitation.email:
            raise Forbidden(f"This invitation is for {invitation.email}, and you are signed in as {user.email}.")
        if accounts.only_workspace(user) not in (None, invitation.workspace_id):
            raise Forbidden("Prove that this address is yours before you join a second workspace.")
        return _join(invitation, user)


@transaction.atomic
def accept_without_link(invitation_id: UUID, *, user: User) -> Member:
    """For a person who has proven their address, as by single sign-on, which says more than the link would."""
    if invitation := open_for(user.email).filter(pk=invitation_id).first():
        changes.lock(invitation.workspace)
    if not invitation or accounts.only_workspace(user) or invitation not in offered_to(user.email):
        raise NotFound("This invitation is no longer open. Ask an admin for a new one.")
    return _join(invitation, user)


def accept_with_password(secret: str, password: str) -> Member:
    """For a person who has no account to sign in to."""
    with _locked(secret) as invitation:
        user = accounts.lock(User.objects.for_email(invitation.email))
        if not may_choose_password(invitation.email, invitation.workspace):
            raise Forbidden(f"This link cannot set a password. Sign in as {invitation.email} to accept it.")
        member = _join(invitation, user)
        accounts.change_password(user, password, by=member.actor)
        if invitation.invited_by:
            invitation.unproven_account = user
            invitation.save(update_fields=["unproven_account"])
        return member


@contextmanager
def _locked(secret: str) -> Iterator[Invitation]:
    with transaction.atomic():
        changes.lock(find(secret).workspace)
        yield find(secret)


def _join(invitation: Invitation, user: User) -> Member:
    workspace = invitation.workspace
    member = workspace.members.filter(user=user).first() or Member(workspace=workspace, active=False)
    member.user = user
    if not member.active:
        member.start_afresh()
        member.invited = True
    member.give(invitation.roles, invitation.teams)
    invitation.accepted_at = clock.now()
    invitation.save(update_fields=["accepted_at"])
    invitation.record(EventName.INVITATION_ACCEPTED, by=member.actor)
    changes.save(member, by=member.actor)
    return member


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
