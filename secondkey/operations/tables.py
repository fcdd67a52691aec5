"""Every table as a stream of JSON values that reads the same on either database.

An object starts a table, and each array after it is a row. The models come from the migrations that the database has
had, not from the code, so a newer version can read and load an older database.
"""

from base64 import b64encode
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.core.management.color import no_style
from django.db import connection, connections, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.models import JSONField

from approvals.models import InboxCounter
from audit.models import Unsealed
from core import limits
from core.errors import SetupError
from secondkey import schema
from secondkey.operations.models import OutOfService
from secondkey.schema import Migration

Record = dict[str, Any] | list[Any]

_READ_ROWS = 50  # a row can take megabytes
_WRITE_ROWS, _WRITE_CHARS = 500, 8 * limits.MIB


@contextmanager
def snapshot() -> Iterator[None]:
    """Every read inside sees one moment, and holds up no writer."""
    if connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("BEGIN DEFERRED")  # `atomic` would take the write lock
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def applied(database: str = "default") -> set[Migration]:
    return set(MigrationLoader(connections[database]).applied_migrations)


def models_at(migrations: Collection[Migration]) -> dict[str, Any]:
    """The models by table, as these migrations leave them."""
    if unknown := sorted(set(migrations) - schema.known()):
        raise SetupError(f"The data is from a newer Secondkey (it has had {'.'.join(unknown[0])}). Upgrade first.")
    stored = schema.stored_models(migrations, with_links=True)
    # Triggers write to these while events and requests are loaded, so their true rows must come later and replace that.
    last = (InboxCounter._meta.db_table, Unsealed._meta.db_table)
    stored.sort(key=lambda each: (each._meta.db_table in last, each._meta.db_table))
    return {each._meta.db_table: each for each in stored if each._meta.db_table != OutOfService._meta.db_table}


def dump(migrations: Collection[Migration], database: str = "default") -> Iterator[Record]:
    for table, model in models_at(migrations).items():
        fields = model._meta.local_concrete_fields
        yield {"table": table, "columns": [field.column for field in fields]}
        rows = model._base_manager.using(database).order_by("pk").values_list(*(field.attname for field in fields))
        for row in rows.iterator(_READ_ROWS):
            yield [_plain(value) for value in row]


def load(migrations: Collection[Migration], records: Iterable[Record]) -> int:
    """Replace the tables' rows, and return how many there are. Call in a transaction: references are checked last."""
    models, count = models_at(migrations), 0
    missing, quote = set(models), connection.ops.quote_name
    with connection.cursor() as cursor:
        for head, rows in _batches(records):
            table, columns = head["table"], head["columns"]
            by_column = {field.column: field for field in models[table]._meta.local_concrete_fields}
            fields = [by_column[column] for column in columns]
            if table in missing:
                missing.remove(table)
                cursor.execute(f"DELETE FROM {quote(table)}")
            names, marks = ", ".join(map(quote, columns)), ", ".join(["%s"] * len(columns))
            values = [[_stored(*pair) for pair in zip(fields, row, strict=True)] for row in rows]
            cursor.executemany(f"INSERT INTO {quote(table)} ({names}) VALUES ({marks})", values)
            count += len(rows)
        if missing:
            raise SetupError(f"The backup lacks the table {min(missing)}.")
        for statement in connection.ops.sequence_reset_sql(no_style(), list(models.values())):
            cursor.execute(statement)
    return count


def _batches(records: Iterable[Record]) -> Iterator[tuple[dict[str, Any], list[list[Any]]]]:
    """At least one for each table, so that an empty one is emptied too."""
    head: dict[str, Any] = {}
    rows: list[list[Any]] = []
    chars = 0
    for record in records:
        if head and (isinstance(record, dict) or len(rows) >= _WRITE_ROWS or chars >= _WRITE_CHARS):
            yield head, rows
            rows, chars = [], 0
        if isinstance(record, dict):
            head = record
        else:
            rows.append(record)
            chars += sum(len(value) for value in record if isinstance(value, str))
    if head:
        yield head, rows


def _plain(value: Any) -> Any:
    if isinstance(value, bytes | memoryview):
        return b64encode(value).decode()
    return value if value is None or isinstance(value, str | int | float | list | dict) else str(value)


def _stored(field: Any, value: Any) -> Any:
    if value is None and isinstance(field, JSONField) and not field.null:
        return "null"
    return field.get_db_prep_save(field.to_python(value), connection)
