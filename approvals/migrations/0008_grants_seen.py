from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0007_rewinds_keys_and_twins"),
    ]

    operations = [
        migrations.AddField(
            model_name="standingapproval",
            name="grants_seen",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="vote",
            name="grants_seen",
            field=models.PositiveIntegerField(default=0),
        ),
    ]
