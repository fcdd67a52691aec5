"""The suite's own database. Tests really commit, so each starts by emptying it."""

import copy
import hashlib
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

from django.db import connection, transaction

from approvals.transaction import high_water
from secondkey import startup
from tests.support.installation import Installation

ROOT = Path(__file__).parents[2]
_KEPT = {"django_migrations", "django_content_type", "auth_permission", "secondkey_keyrecord"}
_OF_ONE_INSTALLATION = ("secondkey_keyrecord", "approvals_databaseidentity")


def snapshot():
    """Returns a function that puts the database back as it is now, without the server taking that for a rewind."""
    put_back = dump()

    def restore():
        put_back()
        high_water.forget()

    return restore


def snapshot_with(tenant):
    """As `snapshot`, and the function also returns a copy of `tenant` as it is now."""
    attributes, restore = copy.deepcopy(vars(tenant)), snapshot()

    def again():
        restore()
        fresh = object.__new__(type(tenant))
        vars(fresh).update(copy.deepcopy(attributes))
        return fresh

    return again


def dump():
    """Returns a function that puts the rows back as they are now, behind the server's back."""
    if connection.vendor == "sqlite":
        pristine = sqlite3.connect(":memory:")
        connection.ensure_connection()
        connection.connection.backup(pristine)
        schema = _schema(pristine)

        def restore():
            connection.ensure_connection()
            live = connection.connection
            [(version,)], is_alike = live.execute("PRAGMA schema_version"), _schema(live) == schema
            pristine.backup(live)
            if is_alike:  # or every connection would read the schema and compile its statements anew
                live.execute(f"PRAGMA schema_version = {version}")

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


def _schema(database):
    return database.execute("SELECT * FROM sqlite_master").fetchall()


def copy_schema(file):
    """Write a SQLite database that is migrated, and has met no keys yet."""
    file.parent.mkdir(mode=0o700, exist_ok=True)
    file.touch(mode=0o600)
    file.write_bytes(_kept_schema("sqlite", _migrate_sqlite).read_bytes())


def load_schema(postgres, url):
    """As `copy_schema`, into the empty database at `url` on this PostgreSQL server. Returns `url`."""
    version = Path(postgres.folder, "PG_VERSION").read_text().strip()
    file = _kept_schema(f"postgresql-{version}", partial(_migrate_postgresql, postgres))
    psql = [postgres.bin / "psql", url, "--no-psqlrc", "--single-transaction", "--set", "ON_ERROR_STOP=1"]
    subprocess.run([*psql, "--file", file], check=True, stdout=subprocess.DEVNULL)
    return url


def _kept_schema(kind, make):
    """Migrating takes seconds, so the result is kept in the environment until something that shapes it changes."""
    patterns = ("*/migrations/*.py", "secondkey/*/migrations/*.py", "secondkey/schema.py")
    patterns += ("core/triggers.py", "audit/queueing.py")
    patterns += tuple(f"approvals/models/{name}.py" for name in ("inbox", "open_index", "expressions"))
    sources = b"".join(
        file.read_bytes() for pattern in (*patterns, "constraints.txt") for file in sorted(ROOT.glob(pattern))
    )
    kept = Path(sys.prefix, "schemas", kind, hashlib.sha256(sources).hexdigest()[:16])
    kept.parent.mkdir(parents=True, exist_ok=True)
    with startup.folder_lock(kept.parent):
        if not kept.exists():
            with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
                make(Path(folder)).rename(kept)
    return kept


def _migrate_sqlite(folder):
    Installation(folder).run("migrate")
    with closing(sqlite3.connect(made := folder / "data/secondkey.sqlite3", isolation_level=None)) as database:
        for table in _OF_ONE_INSTALLATION:
            database.execute(f"DELETE FROM {table}")
    return made


def _migrate_postgresql(postgres, folder):
    url, made = postgres.new_database(), folder / "schema.sql"
    Installation(folder, SECONDKEY_DATABASE_URL=url).run("migrate")
    left_out = [f"--exclude-table-data={table}" for table in _OF_ONE_INSTALLATION]
    subprocess.run([postgres.bin / "pg_dump", url, "--no-owner", *left_out, "--file", made], check=True)
    return made
