import uuid

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def replace_revisions(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Conditions can give a stored call another verdict now, and only a new revision has open requests judged again."""
    for workspace in apps.get_model("workspaces", "Workspace").objects.all():
        workspace.revision = uuid.uuid4()
        workspace.save(update_fields=["revision"])


class Migration(migrations.Migration):
    dependencies = [("workspaces", "0008_member_grants")]

    operations = [migrations.RunPython(replace_revisions, migrations.RunPython.noop)]
