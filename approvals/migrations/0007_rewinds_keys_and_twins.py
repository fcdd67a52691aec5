from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("approvals", "0006_web_clock")]

    operations = [
        migrations.CreateModel(
            name="DatabaseIdentity",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("location", models.TextField()),
                ("voided_at", models.DateTimeField(null=True)),
                ("warning", models.TextField(blank=True)),
            ],
        ),
        migrations.AddField("approvalrequest", "rewound_at", models.DateTimeField(null=True)),
        migrations.AddField("approvalrequest", "twin_group", models.CharField(max_length=256, null=True)),
        # Existing requests must not get the default: a target may already know their keys.
        migrations.SeparateDatabaseAndState(
            database_operations=[
                migrations.AddField("approvalrequest", "has_derived_key", models.BooleanField(null=True))
            ],
            state_operations=[
                migrations.AddField("approvalrequest", "has_derived_key", models.BooleanField(default=True, null=True))
            ],
        ),
    ]
