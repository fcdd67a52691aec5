"""Reading a request's blobs, so that a large one is neither fetched nor decrypted under the lock."""

from collections.abc import Callable
from typing import Literal, TypeVar

from approvals.models import ApprovalRequest, ContentBlob
from approvals.transaction import prepared_queries, slow_work

T = TypeVar("T")


def use(
    request: ApprovalRequest, field: Literal["content", "original", "preview"], read: Callable[[ContentBlob], T]
) -> T:
    """What `read` gives for that blob. It must be a named function, as it is part of the result's key."""
    if not slow_work.is_active():
        return read(getattr(request, field))
    pk = getattr(request, f"{field}_id")
    if getattr(ApprovalRequest, field).is_cached(request):
        blob = getattr(request, field)
    else:
        blob = next(iter(prepared_queries.small_blobs(pk, pk)), None)
    if blob and blob.size <= prepared_queries.SMALL_BLOB_BYTES:
        setattr(request, field, blob)
        return read(blob)
    return slow_work.outside_lock((read, pk), lambda: read(getattr(request, field)))
