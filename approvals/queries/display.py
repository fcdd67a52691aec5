"""A stored call as a page shows it."""

from dataclasses import dataclass
from typing import Any

from approvals import previews
from approvals.content import calls, masking
from approvals.models import ApprovalRequest, Edit
from approvals.previews import Caution, MaskedResult, StructuredPreview
from workspaces.policy.snapshot import Policy


@dataclass(frozen=True)
class Shown:
    preview: StructuredPreview
    # For the whole call, also for changes that `preview` leaves out, and for values that a page folds away.
    warnings: list[Caution]


@dataclass(frozen=True)
class Edited:
    """The masked arguments of two versions of a call. What is secret in either version is masked in both."""

    before: Any
    after: Any
    # Whether a masked value was edited, but its mask reads the same before and after.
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
    # The warnings are not taken from `preview`, which would then have to build all of its spans.
    return Shown(preview, sorted(map(Caution, version.warnings(policy))))


def show_result(request: ApprovalRequest, policy: Policy) -> MaskedResult:
    """What is masked in the call is masked in its result too, by its value and by its declared path."""
    assert request.result
    paths, masks = masking.paths(request, policy), show(request, policy, with_changes=True).preview.masks()
    return previews.masked_result(
        request.result.read(), echoes=masks, secret_paths=paths.secret, public_paths=paths.public
    )


def show_edits(request: ApprovalRequest, first: Edit, policy: Policy) -> Edited:
    asked, edited = calls.read(request, original=True), calls.read(request)
    then = masking.Version(request, calls.stored_preview(first.previous_preview), request.original_id).paths(policy)
    return _compared(asked, then, edited, masking.paths(request, policy))


def compare(earlier: ApprovalRequest, later: ApprovalRequest, policy: Policy) -> Edited:
    then, now = masking.paths(earlier, policy), masking.paths(later, policy)
    return _compared(calls.read(earlier), then, calls.read(later), now)


def _compared(asked: calls.Call, then: calls.Paths, edited: calls.Call, now: calls.Paths) -> Edited:
    paths = calls.Paths(then.secret + now.secret, [path for path in now.public if path in then.public])
    before, after = (paths.preview(call, calls.Context())["arguments"] for call in (asked, edited))
    return Edited(before, after, _hides_a_change(asked.arguments, before, edited.arguments, after))


def _hides_a_change(old: Any, old_shown: Any, new: Any, new_shown: Any) -> bool:
    """Whether a scalar differs between two versions, and reads the same in both."""
    if isinstance(old, dict) and isinstance(new, dict):
        before, after = (
            dict(zip(real, shown.values(), strict=True)) for real, shown in ((old, old_shown), (new, new_shown))
        )
        return any(_hides_a_change(old[key], before[key], new[key], after[key]) for key in old.keys() & new.keys())
    if isinstance(old, list) and isinstance(new, list):
        return any(map(_hides_a_change, old, old_shown, new, new_shown))
    are_scalars = not isinstance(old, dict | list) and not isinstance(new, dict | list)
    return are_scalars and repr(old) != repr(new) and repr(old_shown) == repr(new_shown)
