"""What the sweeps remember between passes."""

from django.db import models


class SweeperClock(models.Model):
    """One row: when the sweeps last passed, and since when they have passed without a gap."""

    passed_at = models.DateTimeField()
    steady_since = models.DateTimeField()


class WebClock(models.Model):
    """One row, which the web processes write."""

    # When one of them could last have taken a heartbeat. Kept only where Celery sweeps.
    served_at = models.DateTimeField(null=True)
    # What `/readyz` writes, to learn whether the database takes writes.
    probed_at = models.DateTimeField(null=True)


class Postponement(models.Model):
    """A run that made one sweep fail. That sweep leaves it alone for a while, and gets on with the rest."""

    sweep = models.CharField(max_length=32)
    run_id = models.UUIDField()
    until = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["sweep", "run_id"], name="postponement_once")]
