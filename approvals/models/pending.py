from django.db import models


class PendingCount(models.Model):
    """Spares a runner or a run with many pending requests from counting them again and again.

    At most `counted + added` are pending, as a request that stops pending changes nothing here. See `rules/quotas.py`.
    """

    owner = models.CharField(max_length=300, primary_key=True)
    counted = models.IntegerField()
    # The submissions since that count.
    added = models.IntegerField()

    def __str__(self) -> str:
        return self.owner
