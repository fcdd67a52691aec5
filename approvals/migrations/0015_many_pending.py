from django.db import migrations, models

from approvals.models.open_index import OpenIndex


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0014_inbox_counter"),
        ("runs", "0003_personal_runners"),
        ("workspaces", "0021_tool_results"),
    ]

    operations = [
        migrations.CreateModel(
            name="PendingCount",
            fields=[
                ("owner", models.CharField(max_length=300, primary_key=True, serialize=False)),
                ("counted", models.IntegerField()),
                ("added", models.IntegerField()),
            ],
        ),
        migrations.RemoveIndex(
            model_name="approvalrequest",
            name="request_open",
        ),
        migrations.RemoveIndex(
            model_name="approvalrequest",
            name="request_open_in_run",
        ),
        migrations.RemoveIndex(
            model_name="approvalrequest",
            name="request_open_of_runner",
        ),
        migrations.AddIndex(
            model_name="approvalrequest",
            index=OpenIndex(fields=["due_at"], name="request_open", within="workspace"),
        ),
        migrations.AddIndex(
            model_name="approvalrequest",
            index=OpenIndex(fields=["run", "due_at"], name="request_open_in_run", within="run"),
        ),
        migrations.AddIndex(
            model_name="approvalrequest",
            index=OpenIndex(
                fields=["runner", "person", "status", "due_at"], name="request_open_of_runner", within="runner"
            ),
        ),
    ]
