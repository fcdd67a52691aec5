"""Celery beat's scheduler."""

from typing import Any

from celery import beat
from django.conf import settings


class Scheduler(beat.Scheduler):
    """Sends the sweep, sleeps, and repeats. Celery's own would send nothing for an hour if the clock went back one."""

    def tick(self, *args: Any, **kwargs: Any) -> float:
        self.apply_entry(self.schedule["sweep"], producer=self.producer)
        return settings.SWEEP_SECONDS
