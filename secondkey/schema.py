"""The tables of a new database, made in one step. Replaying every migration takes several times as long."""

from collections.abc import Collection
from typing import Any

from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

Migration = tuple[str, str]


def known() -> set[Migration]:
    return set(MigrationLoader(None).graph.nodes)


def stored_models(migrations: Collection[Migration], *, with_links: bool = False) -> list[Any]:
    """The models that have a table, as these migrations leave them. Links are the tables of many-to-many fields."""
    state = MigrationLoader(None).graph.make_state(nodes=sorted(migrations))
    found = state.apps.get_models(include_auto_created=with_links)
    return [each for each in found if each._meta.managed and not each._meta.proxy]


def create_if_empty(migrations: Collection[Migration]) -> None:
    """Leave the database as these migrations would. Their SQL and Python do not run, so those may only change rows."""
    if connection.introspection.table_names():
        return
    recorder = MigrationRecorder(connection)
    with connection.schema_editor() as editor:
        for model in stored_models(migrations):
            editor.create_model(model)
        call_command("createcachetable", verbosity=0)  # the one table that has no model
        for migration in sorted(migrations):
            recorder.record_applied(*migration)
