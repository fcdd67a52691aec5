"""The trigger that queues each new event for sealing.

Positions are handed out before their transactions commit, so a sealer that remembered the last position would miss
an event that commits late. A queue row appears exactly when its event does, and costs the writer no round trip.
"""

from typing import Any

from django.db.backends.ddl_references import Statement, Table

from core.triggers import Trigger

# Migrations replay these, so what they create must never change.
_POSTGRESQL = """
CREATE OR REPLACE FUNCTION secondkey_queue() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN INSERT INTO audit_unsealed (event_id, workspace_id) VALUES (NEW.position, NEW.workspace_id); RETURN NULL; END $$;
CREATE TRIGGER %(name)s AFTER INSERT ON %(table)s FOR EACH ROW EXECUTE FUNCTION secondkey_queue()
"""
_SQLITE = """
CREATE TRIGGER %(name)s AFTER INSERT ON %(table)s
BEGIN INSERT INTO audit_unsealed (event_id, workspace_id) VALUES (NEW.position, NEW.workspace_id); END
"""


class QueueForSealing(Trigger):
    def create_sql(self, model: Any, schema_editor: Any) -> Any:
        template = _POSTGRESQL if schema_editor.connection.vendor == "postgresql" else _SQLITE
        return Statement(template, name=self.name, table=Table(model._meta.db_table, schema_editor.quote_name))
