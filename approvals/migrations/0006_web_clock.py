from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0005_triggers_by_column"),
    ]

    operations = [
        migrations.CreateModel(
            name="WebClock",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("served_at", models.DateTimeField(null=True)),
                ("probed_at", models.DateTimeField(null=True)),
            ],
        ),
    ]
