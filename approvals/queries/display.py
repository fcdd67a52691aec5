"""A stored call as a page shows it, and the audited way to see behind one of its masks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from approvals import previews
from approvals.content import calls, masking
from approvals.models import ApprovalRequest, Edit
from approvals.previews import Caution, Mask, StructuredPreview
from approvals.rules.permissions import Permissions, require
from approvals.transaction.lock import RequestConflict, locked
from core.errors import NotFound
from workspaces.models import Member
from workspaces.policy import snapshot
from workspaces.policy.snapshot import Policy


@dataclass(frozen=True)
class Shown:
    preview: StructuredPreview
    # For the whole call, also where `preview` leaves the changes out.
    warnings: list[Caution]


@dataclass(frozen=True)
class Edited:
    """The masked arguments before any edit, and now. What is secret in either version is masked in both."""

    before: Any
    after: Any
    # Some value changed behind masks that look alike.
    hides_a_change: bool


def show(request: ApprovalRequest, policy: Policy, *, with_changes: bool = False) -> Shown:
    call = calls.read_verified(request, request.run) if request.is_open else calls.read(request)
    context, version = calls.read_context(request), masking.Version.latest(request)
    paths = version.paths(policy)
    preview = previews.structured_preview(
        arguments=call.arguments,
        scope=call.scope,
        prompt=context.prompt,
        reason=context.reason,
        changes=context.changes if with_changes else [],
        secret_paths=paths.secret,
        public_paths=paths.public,
    )
    return Shown(preview, sorted({*preview.warnings, *map(Caution, version.preview(policy)["warnings"])}))


def show_edits(request: ApprovalRequest, first: Edit, policy: Policy) -> Edited:
    asked, edited = calls.read(request, original=True), calls.read(request)
    then = masking.Version(request, first.previous_preview.read(), request.original_id).paths(policy)
    now = masking.paths(request, policy)
    paths = calls.Paths(then.secret + now.secret, [path for path in now.public if path in then.public])
    before, after = (paths.preview(call, calls.Context())["arguments"] for call in (asked, edited))
    old, new = dict(_leaves(asked.arguments, before)), dict(_leaves(edited.arguments, after))
    hidden = any(old[path] != new[path] and old[path][1] == new[path][1] for path in old.keys() & new.keys())
    return Edited(before, after, hidden)


def _leaves(value: Any, shown: Any, path: tuple[object, ...] = ()) -> Iterator[tuple[object, tuple[str, str]]]:
    """Each scalar's path, with how it is spelled and how it is shown."""
    if isinstance(value, dict):
        for (key, child), child_shown in zip(value.items(), shown.values(), strict=True):
            yield from _leaves(child, child_shown, (*path, key))
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from _leaves(child, shown[index], (*path, index))
    else:
        yield path, (repr(value), repr(shown))


def reveal(request: ApprovalRequest, address: str, *, by: Member, digest: str) -> Mask:
    """The mask at this address of the version that `digest` names. It is on the record before it is returned."""
    # Finding the masks of a large change is slow, so it happens before the lock is taken.
    shown = show(request, snapshot.current(request.workspace_id), with_changes=address.startswith("changes."))
    mask, searched = shown.preview.mask_at(address), request.digest
    with locked(request) as (tx, request):
        require(Permissions.under_lock(tx, by, request).why_no_say())
        if not digest == searched == request.digest:
            raise RequestConflict("digest_mismatch", "The call was edited. Reload the page to see it.", request)
        if mask is None:
            raise NotFound("There is no such masked value.")
        tx.record("value.revealed", request, by=by.actor, digest=digest, address=address, kind=mask.kind)
        return mask
