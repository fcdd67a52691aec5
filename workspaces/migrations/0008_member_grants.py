import json
from typing import Any

from django.db import migrations, models


def end_links_of_demoted_members(apps: Any, schema_editor: Any) -> None:
    """An open link ends at the time of the audited change that took a role, a team or the membership from its person."""
    changes = apps.get_model("audit", "Event").objects.filter(name__in=["member.changed", "member.removed"])
    for invitation in apps.get_model("workspaces", "Invitation").objects.filter(accepted_at=None, revoked_at=None):
        while_open = changes.filter(
            workspace_id=invitation.workspace_id, at__range=(invitation.created_at, invitation.expires_at)
        )
        for event in while_open.order_by("position"):
            data = json.loads(bytes(event.leaf))["data"]
            before, after = data["before"], data["after"]
            lost = event.name == "member.removed" or any(
                set(before[key]) - set(after[key]) for key in ("roles", "teams")
            )
            if data["name"] == invitation.email and lost:
                invitation.revoked_at = event.at
                invitation.save(update_fields=["revoked_at"])
                break


class Migration(migrations.Migration):
    dependencies = [
        ("audit", "0002_sealing"),
        ("workspaces", "0007_public_paths"),
    ]

    operations = [
        migrations.AddField(
            model_name="member",
            name="grants",
            field=models.JSONField(blank=True, default=list, editable=False),
        ),
        migrations.RunPython(end_links_of_demoted_members, migrations.RunPython.noop),
    ]
