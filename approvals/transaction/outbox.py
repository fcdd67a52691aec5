"""Storing the events of runs and requests, which a workspace's channels may have to tell of."""

from collections.abc import Sequence

from approvals.models import OutboxEntry
from audit import events
from audit.models import Event
from core import statements
from workspaces.policy.snapshot import Policy


def store(happened: Sequence[Event], policy: Policy) -> None:
    """Call in the transaction of the change."""
    events.store(happened, numbered=policy.has_channels)
    if policy.has_channels:
        statements.insert(OutboxEntry(workspace_id=event.workspace_id, event=event) for event in happened)
