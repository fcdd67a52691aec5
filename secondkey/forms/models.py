from django.db import models


class Answer(models.Model):
    """What the server answered to a form, encrypted under a secret that only the sending browser has."""

    name = models.CharField(primary_key=True, max_length=40)
    # Empty while the form's view is still running.
    ciphertext = models.TextField(blank=True)
    expires_at = models.DateTimeField(db_index=True)
