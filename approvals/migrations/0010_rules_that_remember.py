import uuid

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0009_observe_mode"),
        ("workspaces", "0012_rules_that_remember"),
    ]

    operations = [
        migrations.AddField(
            model_name="approvalrequest",
            name="is_counted",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="approvalrequest",
            name="judged_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="approvalrequest",
            name="remembered",
            field=models.JSONField(null=True),
        ),
        migrations.CreateModel(
            name="Backfill",
            fields=[
                ("id", models.CharField(max_length=160, primary_key=True, serialize=False)),
                ("is_done", models.BooleanField(default=False)),
                (
                    "reached",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.approvalrequest",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Total",
            fields=[
                ("id", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("counter", models.CharField(max_length=64)),
                ("reserved", models.TextField(default="0")),
                ("claimed", models.TextField(default="0")),
                ("claimed_at", models.DateTimeField(null=True)),
                ("changed_at", models.DateTimeField(null=True)),
                (
                    "latest",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.approvalrequest",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="workspaces.workspace",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Subtotal",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
                ("claimed", models.TextField()),
                (
                    "total",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.total",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Share",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("amount", models.TextField()),
                (
                    "state",
                    models.CharField(
                        choices=[("held", "Held"), ("claimed", "Claimed"), ("released", "Released")],
                        default="held",
                        max_length=8,
                    ),
                ),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "request",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="approvals.approvalrequest"
                    ),
                ),
                (
                    "total",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.total",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Trace",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("watch", models.CharField(max_length=64)),
                ("key", models.CharField(max_length=64)),
                ("is_claimed", models.BooleanField()),
                ("at", models.DateTimeField()),
                (
                    "request",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.approvalrequest",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="total",
            index=models.Index(fields=["workspace", "counter"], name="total_by_counter"),
        ),
        migrations.AddIndex(
            model_name="subtotal",
            index=models.Index(fields=["total", "at", "id"], name="subtotal_by_time"),
        ),
        migrations.AddIndex(
            model_name="share",
            index=models.Index(condition=models.Q(("ended_at__isnull", False)), fields=["total"], name="share_ended"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("is_claimed", True)), fields=["key", "at", "id"], name="trace_claimed"
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("is_claimed", False)), fields=["key", "at", "id"], name="trace_waiting"
            ),
        ),
        migrations.AddConstraint(
            model_name="trace",
            constraint=models.UniqueConstraint(fields=("request", "watch"), name="trace_once_per_watch"),
        ),
    ]
