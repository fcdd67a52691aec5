import uuid

from django.db import migrations, models

import workspaces.validators


class Migration(migrations.Migration):
    dependencies = [
        ("workspaces", "0011_observe_mode"),
    ]

    operations = [
        migrations.AddField(
            model_name="rule",
            name="after",
            field=models.JSONField(
                blank=True,
                help_text='Match only if the run has made another call, such as {"tools": ["crm.export"]}',
                null=True,
                validators=[workspaces.validators.earlier_calls],
            ),
        ),
        migrations.AddField(
            model_name="rule",
            name="over",
            field=models.JSONField(
                blank=True,
                help_text='Match only if this call takes a total past a limit, such as {"sum": "args.amount", "per": ["args.customer"], "seconds": 86400, "max": 500}',
                null=True,
                validators=[workspaces.validators.over],
            ),
        ),
        migrations.AddField(
            model_name="rule",
            name="revision",
            field=models.UUIDField(default=uuid.uuid4, editable=False),
        ),
        migrations.AddField(
            model_name="rule",
            name="unless_after",
            field=models.JSONField(
                blank=True,
                help_text='Match only if the run\'s latest such call is missing or has not succeeded, such as {"tools": ["run_tests"], "same": ["args.commit"], "seconds": 3600}',
                null=True,
                validators=[workspaces.validators.earlier_calls],
            ),
        ),
    ]
