"""Short-lived storage for answers, which can hold a new token or a session cookie.

As with sessions, a row is named by a hash of a secret and encrypted with a key derived from it. The secret comes from
the browser and is never stored, so a backup reveals no answer, even with the server's keys.
"""

import json
from datetime import timedelta
from typing import Any

from django.db import IntegrityError, transaction

from core import clock
from secondkey.forms.models import Answer
from secondkey.web.cookie_crypto import decrypt, encrypt, row_key

# Not at once: a send that is waiting for another's answer reads it even if it has expired.
_PURGE_AFTER = timedelta(minutes=1)


def claim(secret: str, life: timedelta) -> bool:
    """Insert an empty row. Of several callers in any number of processes, one gets True."""
    now = clock.now()
    Answer.objects.filter(name=row_key(secret), expires_at__lte=now).delete()
    try:
        with transaction.atomic():
            Answer.objects.create(name=row_key(secret), expires_at=now + life)
    except IntegrityError:
        return False
    return True


def release(secret: str) -> None:
    Answer.objects.filter(name=row_key(secret), ciphertext="").delete()


def save(secret: str, value: dict[str, Any], life: timedelta) -> None:
    Answer.objects.filter(expires_at__lte=clock.now() - _PURGE_AFTER).delete()
    row = Answer(row_key(secret), encrypt(secret, json.dumps(value)), clock.now() + life)
    Answer.objects.bulk_create(
        [row], update_conflicts=True, unique_fields=["name"], update_fields=["ciphertext", "expires_at"]
    )


def load(secret: str, *, even_if_expired: bool = False) -> dict[str, Any] | None:
    rows = Answer.objects.filter(name=row_key(secret))
    row = (rows if even_if_expired else rows.filter(expires_at__gt=clock.now())).first()
    value: dict[str, Any] | None = json.loads(decrypt(secret, row.ciphertext)) if row and row.ciphertext else None
    return value
