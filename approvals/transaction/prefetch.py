"""Which queries share a round trip to PostgreSQL. Without this module every answer would be the same, only slower.

Each function queues queries that are about to be called, so that they are sent along with the next one.
"""

from uuid import UUID

from approvals.models import ApprovalRequest
from approvals.states import Status
from approvals.transaction import prepared_queries
from core import clock
from runs.models import Run
from workspaces.models import Level


def with_token(resource: str, pk: UUID, *, to_change: bool) -> None:
    """The row that an API path such as `runs/ID` or `approvals/ID/claim` names."""
    if resource == "runs":
        prepared_queries.run_by_id.prefetch(pk)
    elif resource == "approvals" and to_change:
        prepared_queries.request_keys.prefetch(pk)
    elif resource == "approvals":
        prepared_queries.request_by_id.prefetch(pk)
        prepared_queries.next_deadline_in_same_run.prefetch(pk)


def with_request_lock(request: ApprovalRequest) -> None:
    """Goes by the request as it was before the lock. If it has moved on since, the rest is read when it is needed."""
    prepared_queries.request_by_id.prefetch(request.id)
    if needed := _blobs_still_needed(request):
        prepared_queries.small_blobs.prefetch(*needed)
    if request.status == Status.PENDING:
        prepared_queries.votes.prefetch(request.id)


def load_blobs(request: ApprovalRequest) -> None:
    """Give a request that was read under the lock what `with_request_lock` asked for."""
    if needed := _blobs_still_needed(request):
        for blob in prepared_queries.small_blobs(*needed):
            if blob.pk == request.content_id:
                request.content = blob
            if blob.pk == request.preview_id:
                request.preview = blob


def with_call_lock(run: Run, new: ApprovalRequest) -> None:
    """Goes by what policy said of the call before the lock, if it was asked. An allowed call needs the least."""
    if new.call_id is not None:
        prepared_queries.latest_with_call_id.prefetch(run.id, new.call_id)
    if new.level:
        second = prepared_queries.whole_second(clock.now())
        prepared_queries.denied_or_in_doubt.prefetch(*prepared_queries.repeat_search(run, new.fingerprint, second))
        if new.level == Level.REVIEW:
            prepared_queries.live_standing_approvals.prefetch(run.runner_id, new.tool, second)
            prepared_queries.few_pending_of_runner.prefetch(run.runner_id, run.person, second)


def _blobs_still_needed(request: ApprovalRequest) -> tuple[UUID, UUID] | None:
    """Its call until it is claimed, and its preview until it is decided."""
    if request.status == Status.PENDING:
        return request.content_id, request.preview_id
    return (request.content_id, request.content_id) if request.status == Status.APPROVED else None
