from typing import Any

from django.db import migrations
from django.db.models.functions import Length

from secondkey.web import cookie_crypto

_COOKIE_LENGTH = 32  # the key of an encrypted row is longer


def encrypt(apps: Any, schema_editor: Any) -> None:
    rows = apps.get_model("sessions", "Session").objects.using(schema_editor.connection.alias)
    plain = rows.alias(length=Length("session_key")).filter(length=_COOKIE_LENGTH)
    for cookie, data in list(plain.values_list("session_key", "session_data")):
        rows.filter(pk=cookie).update(
            session_key=cookie_crypto.row_key(cookie), session_data=cookie_crypto.encrypt(cookie, data)
        )


class Migration(migrations.Migration):
    dependencies = [("accounts", "0001_cache"), ("sessions", "0001_initial")]
    operations = [migrations.RunPython(encrypt, migrations.RunPython.noop)]
