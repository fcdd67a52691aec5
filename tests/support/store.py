"""The suite's own database. Tests really commit, so each starts by emptying it."""

import sqlite3
from contextlib import closing

from django.db import connection, transaction

from approvals.transaction import high_water

_KEPT = {"django_migrations", "django_content_type", "auth_permission", "secondkey_keyrecord"}


def snapshot():
    """Returns a function that puts the database back as it is now, without the server taking that for a rewind."""
    put_back = dump()

    def restore():
        put_back()
        high_water.forget()

    return restore


def dump():
    """Returns a function that puts the rows back as they are now, behind the server's back."""
    if connection.vendor == "sqlite":
        pristine = sqlite3.connect(":memory:")
        connection.ensure_connection()
        connection.connection.backup(pristine)

        def restore():
            connection.ensure_connection()
            pristine.backup(connection.connection)

        return restore

    tables = set(connection.introspection.table_names()) - _KEPT

    with connection.cursor() as cursor:
        cursor.execute(
            " UNION ALL ".join(f"""SELECT '{name}', array_agg(t)::text FROM "{name}" t""" for name in tables)
        )
        saved = {table: rows for table, rows in cursor.fetchall() if rows}

    def refill():
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL session_replication_role = replica")  # switches the triggers off
            cursor.execute("; ".join(f'DELETE FROM "{table}"' for table in tables))
            for table, rows in saved.items():
                cursor.execute(f'INSERT INTO "{table}" SELECT * FROM unnest(%s::"{table}"[])', [rows])

    return refill


def copy_schema(file):
    """Write the suite's SQLite database, which must be empty, as one that is migrated and has met no keys yet."""
    file.parent.mkdir(mode=0o700)
    file.touch(mode=0o600)
    connection.ensure_connection()
    with closing(sqlite3.connect(file, isolation_level=None)) as copy:
        connection.connection.backup(copy)
        copy.execute("DELETE FROM secondkey_keyrecord")
        copy.execute("DELETE FROM approvals_databaseidentity")
