from django.db import models
from django.utils import timezone

from core.keys import Kind


class KeyRecord(models.Model):
    """The id of a key that this database was written with, so that its absence is noticed at start-up."""

    kind = models.CharField(max_length=16)
    key_id = models.CharField(max_length=16)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "key_id"], name="key_recorded_once")]

    @classmethod
    def ids(cls, kind: Kind, database: str = "default") -> set[str]:
        return set(cls.objects.using(database).filter(kind=kind.label).values_list("key_id", flat=True))
