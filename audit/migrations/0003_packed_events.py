"""Adds only nullable columns to events, so that none is rewritten. Each stored seal covers one event."""

import django.db.models.deletion
from django.db import migrations, models

import core.triggers


class Migration(migrations.Migration):
    # That one reads events by their field's old name.
    dependencies = [("audit", "0002_sealing"), ("workspaces", "0008_member_grants")]

    operations = [
        migrations.CreateModel(
            name="SharedText",
            fields=[("id", models.UUIDField(primary_key=True, serialize=False)), ("text", models.TextField())],
            options={
                "constraints": [
                    core.triggers.Refuse(name="audit_shared_text_no_update", on="UPDATE", when="1 = 1"),
                    core.triggers.Refuse(name="audit_shared_text_no_delete", on="DELETE", when="1 = 1"),
                    core.triggers.Refuse(name="audit_shared_text_no_truncate", on="TRUNCATE", when="1 = 1"),
                ]
            },
        ),
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameField("event", "leaf", "body"),
                migrations.AlterField("event", "body", models.BinaryField(db_column="leaf")),
                migrations.AlterField(
                    "seal",
                    "event",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="audit.event",
                    ),
                ),
            ]
        ),
        migrations.AddField("event", "layout", models.SmallIntegerField(null=True)),
        migrations.AddField("event", "digests", models.BinaryField(null=True)),
        migrations.AddField(
            "event",
            "shared",
            models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="audit.sharedtext",
            ),
        ),
        migrations.AddField("seal", "count", models.SmallIntegerField(default=1), preserve_default=False),
    ]
