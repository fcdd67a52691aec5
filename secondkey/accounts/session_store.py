"""Django's database sessions, stored so that a copy of the table is useless without the browser's cookie.

A session can hold an authenticator's secret during setup, a password reset link, or a form that waits for the
password to be confirmed, and its key alone signs its holder in. So a row is named by a hash of the cookie, and
encrypted with a key derived from it. The server's own keys play no part: a backup that includes them reveals no
session either, and rotating them signs nobody out.
"""

from datetime import datetime
from typing import Any

from cryptography.fernet import InvalidToken
from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.db.models import QuerySet
from django.utils import timezone

from core import django_internals
from core.statements import prepared
from secondkey.web.cookie_crypto import decrypt, encrypt, row_key


@prepared
def _stored(key: str, now: datetime) -> QuerySet[Session, str]:
    return Session.objects.filter(pk=key, expire_date__gt=now).values_list("session_data", flat=True)


class SessionStore(db.SessionStore):
    def load(self) -> dict[str, Any]:
        cookie = self.session_key or ""
        stored = next(iter(_stored(row_key(cookie), timezone.now())), "")
        try:
            return self.decode(decrypt(cookie, stored))
        except InvalidToken:
            django_internals.forget_session_key(self)  # as Django does, so that a made-up cookie is never adopted
            return {}

    def exists(self, session_key: str | None) -> bool:
        return super().exists(row_key(session_key or ""))

    def create_model_instance(self, data: dict[str, Any]) -> Any:
        row = super().create_model_instance(data)
        row.session_key, row.session_data = row_key(row.session_key), encrypt(row.session_key, row.session_data)
        return row

    def delete(self, session_key: str | None = None) -> None:
        if cookie := session_key or self.session_key:
            super().delete(row_key(cookie))
