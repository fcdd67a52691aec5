"""The probe of a session and its account, which stands in for signing in again at each poll."""

from datetime import datetime
from typing import Any

from allauth.mfa.models import Authenticator
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.db.models import CharField, Exists, F, Func, QuerySet, Subquery
from django.http import HttpRequest

from approvals.models import DatabaseIdentity
from core.statements import prepared
from secondkey.accounts import sessions
from secondkey.web import polls
from secondkey.web.cookie_crypto import row_key
from workspaces.models import Invitation, Passkey, User


def watch(request: HttpRequest) -> None:
    """Call before the account is loaded."""
    if polls.is_watching(request) and (user_id := request.session.get(SESSION_KEY)):
        polls.require(request, _account, row_key(request.session.session_key or ""), int(user_id))
        polls.changes_at(request, [sessions.sso_until(request)])


@prepared
def _account(session_key: str, user_id: int, now: datetime) -> QuerySet[Any, Any]:
    """All that Django and `AccountGuard` check, in a row for each membership. None once the session has ended.

    A workspace's revision covers its roles, teams, policy and pauses. The time of the last rewind is here because every
    poll runs this probe: the counts that the others read go back in a rewind, and can then reach an old value again.
    """
    session = Session.objects.filter(pk=session_key, expire_date__gt=now)
    return (
        User.objects.filter(Exists(session), pk=user_id)
        .order_by("memberships")
        .values_list(
            Subquery(session.values("session_data")),
            _ids(Authenticator.objects.filter(user_id=user_id)),
            _ids(Passkey.confirmed_for.through.objects.filter(passkey__user_id=user_id)),
            Subquery(DatabaseIdentity.objects.values("voided_at")[:1]),
            Exists(Invitation.objects.filter(unproven_account_id=user_id)),
            *("password", "memberships__active", "memberships__workspace__revision"),
        )
    )


def _ids(rows: QuerySet[Any]) -> Subquery:
    """Changes when a row comes or goes, as ids are never used twice."""
    return Subquery(
        rows.values(ids=Func(F("id"), template="COUNT(*) || ' ' || MAX(%(expressions)s)", output_field=CharField()))
    )
