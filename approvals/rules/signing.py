"""What a reviewer's passkey signs to approve a call: the request, its digest and its preview."""

from hashlib import sha256
from typing import Any

from approvals.content import calls
from approvals.models import ApprovalRequest, ContentBlob
from approvals.transaction import blobs
from audit.models import Event
from audit.names import EventName
from core.errors import InvalidRequest
from workspaces.models import Member
from workspaces.passkeys import signatures
from workspaces.passkeys.signatures import Signature


def ask(request: ApprovalRequest, member: Member) -> dict[str, Any]:
    """The WebAuthn options for approving the request as it stands."""
    if refusal := signatures.why_cannot_sign(member):
        raise refusal
    statement = _statement(request, _preview_hash(request))
    return signatures.ask(statement, member.email, list(signatures.confirmed(member)))


def verify(request: ApprovalRequest, member: Member, signature: Signature) -> dict[str, str]:
    """Call under the run's lock. Returns the assertion, which the vote's event must hold."""
    preview_hash = _preview_hash(request)
    assertion = signatures.verify(signature, _statement(request, preview_hash), member)
    # Auditors can read an assertion, and must not be able to bring a lost vote back with it.
    earlier = Event.objects.filter(approval_id=request.id, name=EventName.VOTE_CAST)
    if any(each.data.get("assertion", {}).get("nonce") == signature.nonce for each in earlier):
        raise InvalidRequest("passkey", "gave this signature before, and each counts once. Sign again.")
    return assertion | {"preview_hash": preview_hash}


def _statement(request: ApprovalRequest, preview_hash: str) -> list[str]:
    return ["secondkey-approval-1", str(request.id), request.digest, preview_hash]


def _preview_hash(request: ApprovalRequest) -> str:
    return blobs.use(request, "preview", _sha256)


def _sha256(preview: ContentBlob) -> str:
    return sha256(calls.preview_bytes(preview)).hexdigest()
