"""A member's signature of a statement, by a passkey that is confirmed for them.

A statement is lines of text, of which the last two are the signer's email and a nonce. Its SHA-256 is the WebAuthn
challenge. docs/reference/audit.md gives the format, as `secondkey-client verify` rebuilds it.
"""

import hmac
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from django.db.models import QuerySet

from core import clock, crypto
from core.errors import Forbidden, InvalidRequest
from workspaces.models import Member, Passkey
from workspaces.passkeys import webauthn

_NONCE_SECONDS = 300


@dataclass(frozen=True)
class Signature:
    """What the browser sends back: the nonce that it was given, and its assertion as JSON."""

    nonce: str
    assertion: str


def confirmed(member: Member) -> QuerySet[Passkey]:
    return Passkey.objects.filter(confirmed_for=member).select_related("authenticator")


def why_cannot_sign(member: Member) -> Forbidden | None:
    if confirmed(member).exists():
        return None
    if Passkey.objects.filter(user_id=member.user_id).exists():
        return Forbidden("Your passkey approves nothing here until another admin or the operator confirms it.")
    return Forbidden("You have no passkey yet.")


def ask(statement: Sequence[str], email: str, allowed: Sequence[Passkey]) -> dict[str, Any]:
    """The options for `navigator.credentials.get`, with the nonce to send back. Nothing is stored."""
    nonce = _sealed(f"{int(clock.now().timestamp())}.{secrets.token_hex(16)}")
    return {"nonce": nonce, **webauthn.request_options(_challenge(statement, email, nonce), allowed)}


def verify(signature: Signature, statement: Sequence[str], member: Member) -> dict[str, str]:
    """Returns the assertion as the audit log keeps it. The caller must refuse a nonce that it has seen before."""
    assertion = webauthn.read_assertion(signature.assertion)
    passkey = next(
        (each for each in confirmed(member) if webauthn.credential_of(each).credential_id == assertion.raw_id), None
    )
    if not passkey:
        raise InvalidRequest("passkey", "is not one that is confirmed for you in this workspace.")
    _require_recent(signature.nonce)
    challenge, response = _challenge(statement, member.email, signature.nonce), assertion.response
    if response.client_data.challenge != challenge:
        raise InvalidRequest("passkey", "signed something else, such as another request or another version of it.")
    webauthn.verify(assertion, challenge, passkey)
    return {
        "passkey": passkey.fingerprint,
        "nonce": signature.nonce,
        "authenticator_data": webauthn.encoded(response.authenticator_data),
        "client_data": webauthn.encoded(response.client_data),
        "signature": webauthn.encoded(response.signature),
    }


def _challenge(statement: Sequence[str], email: str, nonce: str) -> bytes:
    return sha256("".join(f"{line}\n" for line in (*statement, email, nonce)).encode()).digest()


def _sealed(text: str) -> str:
    return f"{text}.{crypto.digest('passkey nonce', text.encode())[:32]}"


def _require_recent(nonce: str) -> None:
    if not nonce.isascii() or not hmac.compare_digest(nonce, _sealed(nonce.rpartition(".")[0])):
        raise InvalidRequest("passkey", "signed a challenge that this server did not issue.")
    if abs(clock.now().timestamp() - int(nonce.partition(".")[0])) > _NONCE_SECONDS:
        raise InvalidRequest("passkey", "signed more than five minutes ago. Sign again.")
