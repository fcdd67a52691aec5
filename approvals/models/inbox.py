"""A count of the changes to each workspace's inbox, by which a poll can tell that nothing has changed."""

from typing import Any, Literal

from django.db import models
from django.db.backends.ddl_references import Statement, Table

from core.triggers import Trigger

# Migrations replay these, so what they create must never change.
_POSTGRESQL = """
CREATE OR REPLACE FUNCTION secondkey_count_inbox_change() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE counter record;
BEGIN
    SELECT id, transaction_id INTO counter FROM approvals_inboxcounter WHERE workspace_id = NEW.workspace_id
    LIMIT 1 FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        INSERT INTO approvals_inboxcounter (workspace_id, changes, transaction_id)
        VALUES (NEW.workspace_id, 1, txid_current());
    ELSIF counter.transaction_id IS DISTINCT FROM txid_current() THEN
        UPDATE approvals_inboxcounter SET changes = changes + 1, transaction_id = txid_current() WHERE id = counter.id;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER %(name)s AFTER %(on)s ON %(table)s FOR EACH ROW WHEN (%(when)s)
EXECUTE FUNCTION secondkey_count_inbox_change()
"""
_SQLITE = """
CREATE TRIGGER %(name)s AFTER %(on)s ON %(table)s WHEN %(when)s
BEGIN
    INSERT INTO approvals_inboxcounter (workspace_id, changes) SELECT NEW.workspace_id, 0
    WHERE NOT EXISTS (SELECT 1 FROM approvals_inboxcounter WHERE workspace_id = NEW.workspace_id);
    UPDATE approvals_inboxcounter SET changes = changes + 1 WHERE workspace_id = NEW.workspace_id;
END
"""
_FIRES = {
    "INSERT": ("INSERT", "NEW.status = 'pending'"),
    "UPDATE": (
        "UPDATE OF status, changed_at, due_at",
        "OLD.status IN ('pending', 'unknown') OR NEW.status = 'unknown'",
    ),
}


class InboxCounter(models.Model):
    """The sum of a workspace's `changes` grows whenever a change to a pending or unknown request commits.

    A transaction takes any row that no other has locked, or adds one. So none waits, and a workspace has as many rows
    as it has ever had such transactions at once.
    """

    workspace_id = models.UUIDField(db_index=True)
    changes = models.PositiveBigIntegerField()
    # PostgreSQL's id of the last transaction that counted here. Counting once spares a bulk change many row versions.
    transaction_id = models.BigIntegerField(null=True)

    def __str__(self) -> str:
        return f"{self.changes} changes"


class CountInboxChange(Trigger):
    """The trigger on requests that writes `InboxCounter`. An allowed call fires it only if its outcome is unknown."""

    def __init__(self, *, name: str, on: Literal["INSERT", "UPDATE"]) -> None:
        super().__init__(name=name)
        self.on = on

    def create_sql(self, model: Any, schema_editor: Any) -> Any:
        template = _POSTGRESQL if schema_editor.connection.vendor == "postgresql" else _SQLITE
        on, when = _FIRES[self.on]
        table = Table(model._meta.db_table, schema_editor.quote_name)
        return Statement(template, name=self.name, on=on, table=table, when=when)

    def deconstruct(self) -> tuple[str, tuple[Any, ...], dict[str, Any]]:
        return "approvals.models.inbox.CountInboxChange", (), {"name": self.name, "on": self.on}
