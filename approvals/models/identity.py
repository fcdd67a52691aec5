"""What the database knows of itself, so that a copy can tell that it is one."""

from django.db import models


class DatabaseIdentity(models.Model):
    """One row. See `approvals.transaction.rewinds`."""

    # Where this data was last used. In a copy it differs from where the data is now.
    location = models.TextField()
    # When the last rewind or restore was dealt with. High-water marks from before that no longer count.
    voided_at = models.DateTimeField(null=True)
    # How that rewind was noticed, until an operator dismisses the warning.
    warning = models.TextField(blank=True)
