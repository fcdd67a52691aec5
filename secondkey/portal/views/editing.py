"""Edit, see the difference, then approve."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from approvals import previews
from approvals.actions import edit as edit_action
from approvals.actions.decide import decide
from approvals.content import calls, masking
from approvals.models import ApprovalRequest
from approvals.queries import current, display
from approvals.rules.permissions import Permissions, require
from approvals.states import Decision, Status
from approvals.transaction.lock import RequestConflict
from core import json_size, limits, strict_json
from core.errors import DomainError, Forbidden, InvalidRequest, TooLarge, Unavailable
from secondkey.portal import folding
from secondkey.portal.differences import differences
from secondkey.portal.views.actions import confirmed, explained
from secondkey.web.decorators import signed_in
from secondkey.web.membership import find_own_or
from workspaces.models import Member, Role
from workspaces.policy import requirements, snapshot


class Editor:
    """One version of a call, open for editing."""

    def __init__(self, approval: ApprovalRequest, member: Member) -> None:
        self.approval, self.member = approval, member
        self.policy = snapshot.current(approval.workspace_id)
        self.may = Permissions.of(member, approval, self.policy)
        require(self.may.why_not_an_approver())
        self.call = calls.read(approval)
        paths = masking.paths(approval, self.policy)
        self.paths = {"secret_paths": paths.secret, "public_paths": paths.public}
        self.text = previews.editable_json(self.call.arguments, **self.paths)

    def parse(self, text: str) -> tuple[dict[str, Any], dict[str, Any]]:
        """The arguments as typed, and with the values behind their masks put back."""
        room = limits.ARGUMENTS_BYTES + len(self.text.encode())  # a mask can be longer than the value behind it
        _require_fit(json_size.at_least(text.encode(errors="replace")) <= room)
        typed = strict_json.loads(text, name="arguments")
        if not isinstance(typed, dict):
            raise InvalidRequest("arguments", "must be a JSON object.")
        _require_fit(not json_size.exceeds(typed, room))
        arguments = previews.restore_masks(typed, original=self.call.arguments, **self.paths)
        _require_fit(not json_size.exceeds(arguments, limits.ARGUMENTS_BYTES))
        return typed, arguments

    def forecast(self, text: str) -> dict[str, Any]:
        """What saving would change, and what policy would then ask for. Saving judges it again."""
        typed, arguments = self.parse(text)
        if not (changed := differences(json.loads(self.text), typed)):
            raise InvalidRequest("arguments", "are the same as before.")
        evaluation = edit_action.forecast(self.approval, replace(self.call, arguments=arguments), self.policy)
        added = set(evaluation.requirements) - set(requirements.load(self.approval.requirements))
        return {
            "differences": changed,
            "added": sorted(added),
            "must_sign": self._must_sign(added),
            # Only the request's page can tell whether they have opened what is folded, so they must approve there.
            "is_folded": folding.is_folded(self.approval, display.show(self.approval, self.policy).preview),
        }

    def save(self, text: str, *, approve: bool) -> str:
        seen = self.approval
        saved = edit_action.edit(seen, self.parse(text)[1], by=self.member, digest=seen.digest)
        # A repeated edit returns the request as it stands, which may be someone else's later version.
        if not approve or saved.version != seen.version + 1:
            return "Your edit is saved. It approves nothing."
        if self._must_sign(requirements.load(saved.requirements)):
            return "Your edit is saved. To approve it, sign it with your passkey."
        try:
            decide(saved, Decision.APPROVE, by=self.member, digest=saved.digest)
        except DomainError as error:  # their stage may not be the first, or someone else may just have decided
            return f"Your edit is saved. It approves nothing. {explained(error)}"
        return f"Your edit is saved. {confirmed(Decision.APPROVE)}"

    def _must_sign(self, added: Iterable[requirements.Requirement]) -> bool:
        """A signature is of one version, which does not exist until the edit is saved."""
        panel = replace(self.may.panel, needed=[*self.may.panel.needed, *added])
        return any(each.passkey for each in panel.counts_for(self.member))


def _require_fit(fits: bool) -> None:
    if not fits:
        raise TooLarge("arguments", limits.ARGUMENTS_BYTES)


@require_http_methods(["GET", "HEAD", "POST"])
@signed_in
def edit(request: HttpRequest, id: UUID) -> HttpResponse:
    member, approval = find_own_or(request, ApprovalRequest, id, Role.REVIEWER)
    if approval.erased_at:
        return redirect("request", id)
    editor, form = Editor(current.settled(approval), member), request.POST
    approval, step, text = editor.approval, form.get("step"), form.get("arguments", editor.text)
    context: dict[str, Any] = {"approval": approval, "text": text, "lines": min(max(text.count("\n") + 2, 8), 28)}
    context["digest"] = form.get("digest", "") if step else approval.digest
    try:
        require(editor.may.why_not_edit(context["digest"]))
        if step in ("save", "approve"):
            messages.info(request, editor.save(text, approve=step == "approve"))
            return redirect("request", id)
        if step == "compare":
            context |= editor.forecast(text)
    except (InvalidRequest, TooLarge, previews.MaskError) as error:
        return render(request, "portal/edit.html", context | {"error": str(error)}, status=400)
    except Unavailable as error:
        return render(request, "portal/edit.html", context | {"error": error.detail}, status=error.status)
    except (RequestConflict, Forbidden) as error:
        if not step:
            # Back leads here after "Save and approve". The request's page then says all there is to say.
            if approval.status == Status.PENDING:
                messages.error(request, explained(error))
            return redirect("request", id)
        context |= {"error": explained(error), "is_over": True}
        return render(request, "portal/edit.html", context, status=error.status)
    return render(request, "portal/edit.html", context)
