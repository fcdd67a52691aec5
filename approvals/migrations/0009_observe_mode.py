from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0008_grants_seen"),
        ("runs", "0002_call_id_scheme"),
        ("workspaces", "0011_observe_mode"),
    ]

    operations = [
        migrations.AddField(
            model_name="approvalrequest",
            name="would_be",
            field=models.CharField(
                choices=[
                    ("allow", "allow: run and audit"),
                    ("notify", "notify: run and tell people"),
                    ("review", "review: wait for people"),
                    ("deny", "deny: never run"),
                ],
                max_length=8,
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="approvalrequest",
            name="would_be_rules",
            field=models.JSONField(null=True),
        ),
        migrations.AddIndex(
            model_name="approvalrequest",
            index=models.Index(
                condition=models.Q(("would_be__isnull", False)),
                fields=["workspace", "created_at", "id"],
                name="request_observed",
            ),
        ),
    ]
