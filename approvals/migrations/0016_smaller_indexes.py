from typing import Any

from django.db import migrations, models

from approvals.models.expressions import DigestStart, Unsuccessful


def analyse(apps: Any, schema_editor: Any) -> None:
    """Until then, PostgreSQL cannot tell that an index of an expression is selective."""
    requests = apps.get_model("approvals", "ApprovalRequest").objects.using(schema_editor.connection.alias)
    if schema_editor.connection.vendor == "postgresql" and requests.exists():
        schema_editor.execute("ANALYZE approvals_approvalrequest")


class Migration(migrations.Migration):
    dependencies = [("approvals", "0015_many_pending")]

    operations = [
        migrations.RemoveIndex("approvalrequest", "request_by_status"),
        migrations.RemoveIndex("approvalrequest", "request_identical"),
        migrations.RemoveIndex("approvalrequest", "request_by_claim"),
        migrations.AddIndex(
            "approvalrequest",
            models.Index(
                fields=["workspace", "status", "created_at", "id"],
                condition=models.Q(Unsuccessful("status")),
                name="request_by_status",
            ),
        ),
        migrations.AddIndex(
            "approvalrequest", models.Index(DigestStart("fingerprint"), models.F("status"), name="request_identical")
        ),
        migrations.AddIndex(
            "approvalrequest",
            models.Index(
                DigestStart("claim_hash"), condition=models.Q(claim_hash__isnull=False), name="request_by_claim"
            ),
        ),
        migrations.RunPython(analyse, migrations.RunPython.noop),
    ]
