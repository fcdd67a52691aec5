import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0010_rules_that_remember"),
        ("runs", "0002_call_id_scheme"),
    ]

    operations = [
        migrations.AddField(
            model_name="standingapproval",
            name="pattern",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="standingapproval",
            name="rules",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="standingapproval",
            name="run",
            field=models.ForeignKey(
                db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.run"
            ),
        ),
    ]
