"""What `require_sso` and `require_totp` demand of a member, wherever they act without signing in."""

from datetime import datetime, timedelta
from typing import Any

from allauth.mfa.models import Authenticator
from django.conf import settings
from django.db.models import QuerySet

from core import clock
from core.statements import prepared
from workspaces.models.people import Member, User
from workspaces.models.workspace import Workspace

#: How long the provider's word is good for. Someone whom it has disabled keeps their access for no longer.
SSO_LIFE = timedelta(days=7)


def requiring_sso(user: User) -> list[str]:
    """The names of the person's workspaces that turn passwords off. One is enough: they share a session."""
    found = Workspace.objects.filter(require_sso=True, members__user=user, members__active=True)
    return list(found.values_list("name", flat=True))


def why_unmet(member: Member, workspace: Workspace) -> str | None:
    """Why this member's tokens are suspended, personal runner tokens among them."""
    if reason := why_lapsed(member, workspace):
        return reason
    if workspace.require_totp and not _totp_ids(member.user_id):
        return f"This workspace requires an authenticator app. {member} must set one up at {settings.PUBLIC_URL}/."
    return None


def why_lapsed(member: Member, workspace: Workspace) -> str | None:
    if not workspace.require_sso or has_recent_sso(member):
        return None
    return (
        f"This workspace requires single sign-on every {SSO_LIFE.days} days. "
        f"{member} must sign in at {settings.PUBLIC_URL}/accounts/sso/."
    )


def has_recent_sso(member: Member) -> bool:
    # Not `member.user`, which may be a policy snapshot's: a sign-in does not replace that.
    [signed_in_at] = _sso_at(member.user_id)
    return signed_in_at is not None and clock.now() < signed_in_at + SSO_LIFE


def totp_id(user: User) -> int | None:
    """The id of this account's authenticator app."""
    return next(iter(_totp_ids(user.pk)), None)


@prepared
def _sso_at(user_id: int) -> QuerySet[User, datetime | None]:
    return User.objects.filter(pk=user_id).values_list("sso_at", flat=True)


@prepared
def _totp_ids(user_id: int) -> Any:
    return Authenticator.objects.filter(user_id=user_id, type="totp").values_list("pk", flat=True)
