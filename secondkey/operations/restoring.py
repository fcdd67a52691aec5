"""Filling an empty database: from a backup, or from a SQLite file that is then taken out of service."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.db import DataError, IntegrityError, OperationalError, connection, connections, transaction
from django.db.migrations.executor import MigrationExecutor

from approvals.actions.void import Voided, void_runs, void_workspaces
from approvals.transaction import rewinds
from core import keys
from core.errors import SetupError
from secondkey import schema, startup
from secondkey.models import KeyRecord
from secondkey.operations import archive, tables
from secondkey.operations.archive import Manifest
from secondkey.operations.models import OutOfService, require_in_service
from workspaces.models import User, Workspace

_SOURCE = "source"


def restore(file: IO[bytes]) -> tuple[Manifest, int, Voided]:
    manifest, records = archive.read(file)
    rows = _fill(manifest, records, out_of_service=True)
    startup.prepare(migrate=True)
    return manifest, rows, void(manifest.taken_at)


def void_only() -> Voided:
    """After a restore with other tools, or one of ours that was cut short."""
    startup.prepare(migrate=True)
    # Success on the wrong database would leave the restored one free to release its calls again.
    if not (Workspace.objects.exists() or OutOfService.objects.exists()):
        raise SetupError("The database is empty. Check SECONDKEY_DATA_DIR and SECONDKEY_DATABASE_URL.")
    return void()


def void(taken_at: str | None = None) -> Voided:
    """Safe to repeat. Until it has finished, no server starts."""
    if OutOfService.objects.filter(reason=OutOfService.Reason.MOVED).exists():
        require_in_service()
    OutOfService.objects.get_or_create(reason=OutOfService.Reason.RESTORING)
    counts = void_runs()
    with transaction.atomic():
        void_workspaces(counts, taken_at)
        Session.objects.all().delete()  # someone may have signed out since, or lost their laptop
        rewinds.accept(voided=True)
        OutOfService.objects.all().delete()
    return sum(counts.values(), Counter())


def move(path: Path) -> int:
    """Nothing can have happened since the copy, so what is open stays open."""
    if connection.vendor != "postgresql":
        raise SetupError("Set SECONDKEY_DATABASE_URL to the empty PostgreSQL database to move to.")
    if not path.is_file():
        raise SetupError(f"There is no SQLite database at {path}. Name it with --from.")
    sqlite = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(path), "OPTIONS": {"timeout": 1}}
    connections.settings[_SOURCE] = connections.configure_settings({"default": sqlite})["default"]
    try:
        _shut_others_out(path)
        if OutOfService._meta.db_table not in connections[_SOURCE].introspection.table_names():
            raise SetupError(f"{path} holds no Secondkey data.")
        require_in_service(_SOURCE)
        with transaction.atomic(_SOURCE):
            OutOfService.objects.using(_SOURCE).create(reason=OutOfService.Reason.MOVED)
            manifest = Manifest.of(_SOURCE, with_keys=False)
            rows = _fill(manifest, tables.dump(manifest.migrations, _SOURCE), out_of_service=False)
    finally:
        connections[_SOURCE].close()
    startup.prepare(migrate=True)
    rewinds.accept(voided=False)
    return rows


def _shut_others_out(path: Path) -> None:
    """In this mode the lock lasts until we close, and is refused while anyone else has the file open."""
    try:
        with connections[_SOURCE].cursor() as cursor:
            for statement in ("PRAGMA locking_mode=EXCLUSIVE", "BEGIN EXCLUSIVE", "COMMIT"):
                cursor.execute(statement)
    except OperationalError as error:
        raise SetupError(f"Cannot have {path} to itself ({error}). Stop the server first.") from None


def _fill(manifest: Manifest, records: Iterable[tables.Record], *, out_of_service: bool) -> int:
    tables.models_at(manifest.migrations)  # refuses a newer version's data before anything changes
    _require_empty(manifest)
    wanted = [kind for kind in keys.Kind if _lacks_keys(kind, manifest)]
    schema.create_if_empty(manifest.migrations)
    executor = MigrationExecutor(connection)
    nodes = executor.loader.graph.node_map
    last = [
        each
        for each in manifest.migrations
        if not any(child.key in manifest.migrations for child in nodes[each].children)
    ]
    executor.migrate([each for each in sorted(last) if each not in executor.loader.applied_migrations])
    try:
        with transaction.atomic():
            rows = tables.load(manifest.migrations, records)
            if out_of_service:
                OutOfService.objects.get_or_create(reason=OutOfService.Reason.RESTORING)
            connection.check_constraints()
            for kind in wanted:
                _install(kind, manifest.rings[kind])
    except (DataError, IntegrityError, ValidationError, KeyError, ValueError) as error:
        # Only the first line, as the rest can quote a row.
        why = f"{type(error).__name__}: {str(error).partition(chr(10))[0][:200]}"
        raise SetupError(f"The data is damaged or does not fit this database, so none was kept ({why}).") from None
    return rows


def _require_empty(manifest: Manifest) -> None:
    present = connection.introspection.table_names()
    if any(model._meta.db_table in present and model.objects.exists() for model in (Workspace, User)):
        raise SetupError("The database already holds data, which is never overwritten. Use a new, empty one.")
    if tables.applied() - manifest.migrations:
        raise SetupError("The data is from an older Secondkey. Use a database that has not been migrated yet.")


def _lacks_keys(kind: keys.Kind, manifest: Manifest) -> bool:
    """Whether the backup's keys of this kind must be installed. Refuses where they cannot be."""
    held = keys.ring(kind, fresh=True) if keys.exists(kind) else ()
    if not (problem := startup.missing_key(kind, manifest.needed[kind], held)):
        return False
    if kind not in manifest.rings:
        raise SetupError(f"{problem} Put it there.")
    if keys.source(kind) == kind.value:
        raise SetupError(f"{problem} Put it there, or unset the variable to take the backup's keys.")
    migrated = KeyRecord._meta.db_table in connection.introspection.table_names()
    if held and not (migrated and KeyRecord.objects.filter(key_id__in=[key.id for key in held]).exists()):
        raise SetupError(f"{problem} That file may belong to another database: use an empty data folder.")
    return True


def _install(kind: keys.Kind, ring: list[keys.Key]) -> None:
    if kind.file.exists():  # made for the empty database, but a key is never destroyed
        unused = keys.read(kind.file)
        keys.write(kind.file.with_suffix(f".{unused[0].id}.replaced"), unused)
    keys.write(kind.file, ring)
    keys.forget()
