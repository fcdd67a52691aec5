from typing import Any

from django.apps import AppConfig
from django.db import connection
from django.db.models.signals import post_migrate


class SecondkeyConfig(AppConfig):
    name = "secondkey"

    def ready(self) -> None:
        from workspaces import leaving

        post_migrate.connect(_make_keys, sender=self)
        leaving.left.connect(_close_what_leavers_had_open)


def _close_what_leavers_had_open(**details: Any) -> None:
    from approvals.actions import leaving  # here, as every command loads this module and few remove a member

    leaving.on_leaving(**details)


def _make_keys(**_: Any) -> None:
    """So that `manage.py migrate` leaves an installation as ready as `secondkey migrate` does."""
    from secondkey.models import KeyRecord
    from secondkey.startup import ensure_keys

    if KeyRecord._meta.db_table in connection.introspection.table_names():
        ensure_keys()
