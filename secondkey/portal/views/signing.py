"""The challenge that a reviewer's passkey signs to approve a request."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest
from django.views.decorators.http import require_GET

from approvals.models import ApprovalRequest
from approvals.queries import current
from approvals.rules import signing
from approvals.rules.permissions import Permissions, require
from secondkey.web import passkeys
from secondkey.web.decorators import signed_in
from secondkey.web.membership import find
from workspaces.policy import snapshot


@require_GET
@signed_in
@passkeys.options
def options(request: HttpRequest, id: UUID) -> dict[str, Any]:
    member, approval = find(request, ApprovalRequest, id)
    approval = current.settled(approval)
    may = Permissions.of(member, approval, snapshot.current(approval.workspace_id))
    require(may.why_not_approve(request.GET.get("digest")))
    return signing.ask(approval, member)
