from django.db import models

from core.errors import SetupError


class OutOfService(models.Model):
    """While a row exists, no server or worker starts on this database: a call could be released again."""

    class Reason(models.TextChoices):
        RESTORING = "restoring", "A restore was cut short. Finish it with `secondkey restore --void-only`."
        MOVED = "moved", "This database was moved to PostgreSQL. Set SECONDKEY_DATABASE_URL to where it went."

    reason = models.CharField(max_length=16, choices=Reason, primary_key=True)

    class Meta:
        db_table = "operations_closure"  # every release looks for this table

    def __str__(self) -> str:
        return self.get_reason_display()


def require_in_service(database: str = "default") -> None:
    if marker := OutOfService.objects.using(database).first():
        raise SetupError(str(marker))
