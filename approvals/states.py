"""The states of an approval request, and the legal moves between them."""

from datetime import timedelta

from django.db import models


class Status(models.TextChoices):
    PENDING = "pending"
    APPROVED = "approved"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    UNKNOWN = "unknown"
    DENIED = "denied"
    EXPIRED = "expired"
    CANCELLED = "cancelled"
    STALE = "stale"


class Decision(models.TextChoices):
    APPROVE = "approve"
    DENY = "deny"


class Refusal(models.TextChoices):
    """Why a request is denied. The values are the API's codes."""

    PERSON = "approval_denied"
    POLICY = "policy_denied"
    TOOL = "tool_not_allowed"
    ARGUMENTS = "invalid_arguments"


class Outcome(models.TextChoices):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    UNKNOWN = "unknown"


# Ended with no verdict against the call and no effect, so a later attempt may ask again.
LAPSED = (Status.EXPIRED, Status.CANCELLED, Status.STALE)
# A call counts for the rules that remember unless it ends in one of these.
UNCOUNTED = (Status.DENIED, *LAPSED)
OPEN = (Status.PENDING, Status.APPROVED, Status.RUNNING)
# A long poll keeps waiting while the request is in one of these.
AWAITED = (Status.PENDING, Status.RUNNING)
CLAIMED = (Status.RUNNING, Status.SUCCEEDED, Status.FAILED, Status.UNKNOWN)
# For this long after its claim, a call whose outcome is unknown has its repeats reviewed.
UNKNOWN_WINDOW = timedelta(hours=24)

MOVES: dict[str, tuple[Status, ...]] = {
    Status.PENDING: (Status.APPROVED, Status.DENIED, *LAPSED),
    Status.APPROVED: (Status.RUNNING, Status.DENIED, *LAPSED),
    Status.RUNNING: (Status.SUCCEEDED, Status.FAILED, Status.UNKNOWN),
    Status.UNKNOWN: (Status.SUCCEEDED, Status.FAILED),
}


def closed_as(status: str, unclaimed: Status) -> Status:
    """Where an open request goes when it is cut short: once claimed, nobody can say that it did not run."""
    return Status.UNKNOWN if status == Status.RUNNING else unclaimed
