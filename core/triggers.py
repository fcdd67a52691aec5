"""Triggers that refuse writes, declared in `Meta.constraints` on SQLite and PostgreSQL alike."""

from collections.abc import Sequence
from typing import Any, Literal

from django.db.backends.ddl_references import Statement, Table
from django.db.models import BaseConstraint

# Migrations replay these, so what they create must never change.
_POSTGRESQL = """
CREATE OR REPLACE FUNCTION secondkey_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN RAISE integrity_constraint_violation USING MESSAGE = 'refused by ' || TG_NAME; END $$;
CREATE TRIGGER %(name)s BEFORE %(on)s ON %(table)s FOR EACH %(each)s WHEN (%(when)s)
EXECUTE FUNCTION secondkey_refuse()
"""
_SQLITE = """
CREATE TRIGGER %(name)s BEFORE %(on)s ON %(table)s WHEN %(when)s
BEGIN SELECT RAISE(ABORT, 'refused by %(name)s'); END
"""


def changed(*columns: str) -> str:
    """A condition: the UPDATE changes one of these columns."""
    return "(" + " OR ".join(f'OLD."{column}" IS DISTINCT FROM NEW."{column}"' for column in columns) + ")"


class Trigger(BaseConstraint):
    """Declared as a constraint, a trigger is made again whenever a migration rebuilds a SQLite table.

    The rebuild would silently drop one made by `RunSQL`.
    """

    def constraint_sql(self, model: Any, schema_editor: Any) -> Any:
        if statement := self.create_sql(model, schema_editor):
            schema_editor.deferred_sql.append(statement)

    def remove_sql(self, model: Any, schema_editor: Any) -> Any:
        return f"DROP TRIGGER {self.name} ON {schema_editor.quote_name(model._meta.db_table)}"

    def validate(self, *args: Any, **kwargs: Any) -> None:
        """Only the database can tell."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trigger) and self.deconstruct() == other.deconstruct()


class Refuse(Trigger):
    """Makes the database refuse a statement, for the rows where `when` holds."""

    def __init__(
        self, *, name: str, on: Literal["UPDATE", "DELETE", "TRUNCATE"], when: str = "1 = 1", of: Sequence[str] = ()
    ) -> None:
        """With `of`, only an UPDATE that changes one of these columns is looked at.

        PostgreSQL parses `when` anew for each statement that might fire the trigger, so this spares most of them.
        """
        super().__init__(name=name)
        self.on, self.when, self.of = on, when, list(of)

    def create_sql(self, model: Any, schema_editor: Any) -> Any:
        table = Table(model._meta.db_table, schema_editor.quote_name)
        on = f"{self.on} OF {', '.join(map(schema_editor.quote_name, self.of))}" if self.of else self.on
        when = f"{changed(*self.of)} AND ({self.when})" if self.of else self.when
        if schema_editor.connection.vendor == "postgresql":
            each = "STATEMENT" if self.on == "TRUNCATE" else "ROW"
            return Statement(_POSTGRESQL, name=self.name, on=on, table=table, each=each, when=when)
        if self.on == "TRUNCATE":  # SQLite has none
            return None
        return Statement(_SQLITE, name=self.name, on=on, table=table, when=when.replace("IS DISTINCT FROM", "IS NOT"))

    def deconstruct(self) -> tuple[str, tuple[Any, ...], dict[str, Any]]:
        of = {"of": self.of} if self.of else {}
        return "core.triggers.Refuse", (), {"name": self.name, "on": self.on, "when": self.when, **of}


def append_only(prefix: str) -> list[BaseConstraint]:
    return [Refuse(name=f"{prefix}_no_update", on="UPDATE"), *never_deleted(prefix)]


def never_deleted(prefix: str) -> list[BaseConstraint]:
    return [Refuse(name=f"{prefix}_no_delete", on="DELETE"), Refuse(name=f"{prefix}_no_truncate", on="TRUNCATE")]
