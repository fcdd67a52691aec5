"""Which queries share a round trip to PostgreSQL. Without this module every answer would be the same, only slower.

Each function queues queries that are about to be called, so that they are sent along with the next one.
"""

from datetime import datetime
from uuid import UUID

from approvals.transaction import prepared_queries
from runs.models import Run


def with_token(resource: str, pk: UUID, *, to_change: bool) -> None:
    """The row that an API path such as `runs/ID` or `approvals/ID/claim` names."""
    if resource == "runs":
        prepared_queries.run_by_id.prefetch(pk)
    elif resource == "approvals" and to_change:
        prepared_queries.request_keys.prefetch(pk)
    elif resource == "approvals":
        prepared_queries.request_by_id.prefetch(pk)
        prepared_queries.next_deadline_in_same_run.prefetch(pk)


def with_request_lock(request_id: UUID) -> None:
    prepared_queries.request_by_id.prefetch(request_id)
    prepared_queries.blobs_still_needed.prefetch(request_id)
    prepared_queries.votes.prefetch(request_id)


def with_call_lock(run_id: UUID, call_id: str | None) -> None:
    if call_id is not None:
        prepared_queries.latest_with_call_id.prefetch(run_id, call_id)


def for_review(run: Run, tool: str, now: datetime) -> None:
    """What a new call needs once policy has asked for a review. An allowed call should not pay for the count."""
    prepared_queries.live_standing_approvals.prefetch(run.runner_id, tool, now)
    prepared_queries.count_pending_of_runner.prefetch(run.runner_id, run.person, now)
