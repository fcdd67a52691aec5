"""Keeps a running server from writing to a PostgreSQL database while a dump is being loaded into it.

`psql` and `pg_restore` commit table by table. Voiding a half-loaded database would miss the requests whose runs are
still to come, and a row that we created meanwhile would collide with the dump's own.
"""

from typing import Any, TypeVar

from django.db import connection
from django.db.models import Model

from approvals.models import ApprovalRequest, OutboxEntry, StandingApproval, Vote
from core.errors import Unavailable

M = TypeVar("M", bound=Model)


def require_finished() -> None:
    """A dump adds a foreign key only after the rows at both its ends. These reach every table that voiding uses."""
    if connection.vendor != "postgresql":
        return
    with connection.cursor() as cursor:
        for model in (ApprovalRequest, Vote, StandingApproval, OutboxEntry):
            wanted = {field.column for field in model._meta.fields if getattr(field, "db_constraint", False)}
            if not wanted <= connection.introspection.get_relations(cursor, model._meta.db_table).keys():
                raise Unavailable("The database lacks foreign keys: a dump is still being loaded, or was cut short.")


def only_row(model: type[M], **defaults: Any) -> M:
    """The row of a table that has just one, created at its first use."""
    if row := model._default_manager.first():
        return row
    require_finished()
    return model._default_manager.get_or_create(pk=1, defaults=defaults)[0]
