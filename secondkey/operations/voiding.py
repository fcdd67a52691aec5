"""Keeps a restored database out of service until what was open in it has been voided."""

from collections import Counter

from django.contrib.sessions.models import Session
from django.db import transaction

from approvals.actions.void import Voided, void_runs, void_workspaces
from approvals.transaction import rewinds
from secondkey.operations.models import OutOfService, require_in_service


def void(taken_at: str | None = None) -> Voided:
    """Safe to repeat. Until it has finished, no server starts."""
    if OutOfService.objects.filter(reason=OutOfService.Reason.MOVED).exists():
        require_in_service()
    OutOfService.objects.get_or_create(reason=OutOfService.Reason.RESTORING)
    counts = void_runs()
    with transaction.atomic():
        void_workspaces(counts, taken_at)
        Session.objects.all().delete()  # someone may have signed out since, or lost their laptop
        rewinds.accept(voided=True)
        OutOfService.objects.all().delete()
    return sum(counts.values(), Counter())
