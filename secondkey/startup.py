"""What every process makes sure of before it does any work."""

import fcntl
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from django.core.management import call_command
from django.db import DatabaseError, OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from core import keys
from core.errors import SetupError, StoreUnreachable
from secondkey import schema
from secondkey.models import KeyRecord

if TYPE_CHECKING:
    from psycopg import Connection

_PATIENCE_SECONDS = 60
_MIGRATION_LOCK = int.from_bytes(b"2ndkey")


def prepare(*, migrate: bool = False) -> None:
    """Check the schema and the keys. SQLite migrates by itself; PostgreSQL only when asked."""
    try:
        if connection.vendor == "postgresql":
            _connect().close()  # the pool would only report that it timed out; a direct attempt says why
        with _alone(migrate):
            if _unapplied_migrations():
                if not migrate and connection.vendor != "sqlite":
                    raise SetupError("The database is not up to date. Run `secondkey migrate`.")
                schema.create_if_empty(schema.known())
                call_command("migrate", interactive=False, verbosity=0)
            ensure_keys()
    except DatabaseError as error:
        where = connection.settings_dict["NAME"] if connection.vendor == "sqlite" else "SECONDKEY_DATABASE_URL"
        kind = StoreUnreachable if isinstance(error, OperationalError) else SetupError
        raise kind(f"Cannot use the database ({where}): {error}") from None


def prepare_patiently() -> None:
    """For a worker, which often starts while its database is still starting or recovering."""
    give_up_at = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return prepare()
        except StoreUnreachable as error:
            if time.monotonic() > give_up_at:
                raise
            print(f"secondkey: {error} Trying again.", file=sys.stderr)
            release_connections()
            time.sleep(2)


def ensure_keys() -> None:
    """Make the keys of a new installation. With existing data, a new key would make that data unreadable."""
    for kind in keys.Kind:
        recorded = KeyRecord.ids(kind)
        try:
            if not recorded and not keys.exists(kind):
                keys.generate(kind.file)
            ring = keys.ring(kind, fresh=True)
        except OSError as error:
            raise SetupError(f"Cannot use {kind.file} ({error.strerror}). Fix that, or set {kind.value}.") from None
        if kind is keys.Kind.DIGEST and len(ring) > 1:
            raise SetupError(f"{keys.source(kind)} holds several keys. The digest key is one, and never changes.")
        if missing := sorted(recorded - {key.id for key in ring}):
            raise SetupError(
                f"This database was written with the {kind.label} key {missing[0]}, which is not in "
                f"{keys.source(kind)}. Restore that key, or set {kind.value} to it."
            )
        if ring[0].id not in recorded:
            KeyRecord.objects.get_or_create(kind=kind.label, key_id=ring[0].id)


def missing_key(kind: keys.Kind, needed: set[str], held: Iterable[keys.Key]) -> str | None:
    """A sentence that names a key whose id is `needed`, if one is not `held`."""
    if lacking := needed - {key.id for key in held}:
        return f"The data needs the {kind.label} key {min(lacking)}, which {keys.source(kind)} lacks."
    return None


def release_connections() -> None:
    """For a process that goes on to fork, or to do no more database work."""
    connection.close()
    if close_pool := getattr(connection, "close_pool", None):
        close_pool()


def _connect() -> "Connection[Any]":
    import psycopg  # on SQLite, this would be a seventh of a short command

    with connection.wrap_database_errors:
        return psycopg.connect(**connection.get_connection_params(), autocommit=True)


def _unapplied_migrations() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def _alone(migrate: bool) -> AbstractContextManager[None]:
    """Two commands that start together must not both migrate."""
    if connection.vendor == "sqlite":
        return folder_lock(Path(connection.settings_dict["NAME"]).parent)
    return _advisory_lock() if migrate else nullcontext()


@contextmanager
def _advisory_lock() -> Iterator[None]:
    # On a connection of its own, whose end frees the lock however the migration ends.
    # And in a transaction, as a pooler would keep a session's lock after we had gone.
    connection.ensure_connection()  # only this one gives up on a frozen server behind a pooler
    with connection.wrap_database_errors, _connect() as holder:
        while True:
            with holder.transaction():
                holder.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
                if holder.execute("SELECT pg_try_advisory_xact_lock(%s)", [_MIGRATION_LOCK]).fetchone() == (True,):
                    _require_second_connection()
                    yield
                    return
            time.sleep(0.2)  # those who waited in the server could fill a pooler's pool, and starve the holder


def _require_second_connection() -> None:
    connection.close()
    try:
        connection.ensure_connection()
    except OperationalError as error:
        raise OperationalError(f"{error} Through a pooler, migrating needs two server connections.") from None


@contextmanager
def folder_lock(path: Path) -> Iterator[None]:
    folder = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)
