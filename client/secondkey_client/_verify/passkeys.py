"""Checks the WebAuthn assertions in a log's events against the enrolments that came before them."""

import json
from base64 import urlsafe_b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from typing import Any
from urllib.parse import urlsplit

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import load_der_public_key

from . import NotVerified
from .notes import decoded

_PRESENT_AND_VERIFIED = 0x01 | 0x04


@dataclass
class _Passkey:
    public_key: str
    host: str
    confirmed_by: str | None = None
    is_withdrawn: bool = False


class Passkeys:
    """Give `read` each event, in the log's order."""

    def __init__(self) -> None:
        self._enrolled: dict[tuple[str, str], _Passkey] = {}

    def read(self, event: dict[str, Any], where: str) -> str | None:
        """For a signed approval, returns a sentence that says who signed."""
        with _well_formed(where):
            name, data = event["event"], event["data"]
            if name == "passkey.enrolled":
                self._enrol(data, where)
            elif name == "passkey.confirmed":
                self._confirm(event, where)
            elif name in ("passkey.revoked", "passkey.removed"):
                if withdrawn := self._enrolled.get((data["email"], data["passkey"])):
                    withdrawn.is_withdrawn = True
            elif name == "vote.cast" and "assertion" in data:
                email, assertion = event["actor"]["name"], data["assertion"]
                statement = ["secondkey-approval-1", event["approval"], data["digest"], assertion["preview_hash"]]
                signer = self._check(assertion, statement, email, where)
                said = f"{email} signed with the passkey {assertion['passkey']}, confirmed by {signer.confirmed_by}."
                # No fault: a vote can commit just after the revocation that it raced, and then counts for nothing.
                return f"{said} It had been revoked or removed by then." if signer.is_withdrawn else said
        return None

    def _enrol(self, data: dict[str, Any], where: str) -> None:
        if sha256(decoded(data["public_key"])).digest()[:10].hex("-", 2) != data["passkey"]:
            raise NotVerified(f"{where}: the passkey's public key does not match its fingerprint.")
        host = urlsplit(data["origin"]).hostname or ""
        self._enrolled[data["email"], data["passkey"]] = _Passkey(data["public_key"], host)

    def _confirm(self, event: dict[str, Any], where: str) -> None:
        data, by = event["data"], event["actor"]
        passkey = self._find(data["email"], data["passkey"], where)
        passkey.is_withdrawn = False
        if "assertion" in data:
            self._check(data["assertion"], ["secondkey-passkey-1", passkey.public_key], data["email"], where)
            passkey.confirmed_by = f"their passkey {data['assertion']['passkey']}"
        elif by["name"] == data["email"]:
            raise NotVerified(f"{where}: {data['email']} confirmed their own passkey, without another one.")
        else:
            passkey.confirmed_by = by["name"] if by["type"] == "person" else "the operator"

    def _find(self, email: str, fingerprint: str, where: str) -> _Passkey:
        if passkey := self._enrolled.get((email, fingerprint)):
            return passkey
        raise NotVerified(f"{where}: no earlier event enrols the passkey {fingerprint} for {email}.")

    def _check(self, assertion: dict[str, str], statement: list[str], email: str, where: str) -> _Passkey:
        passkey = self._find(email, assertion["passkey"], where)
        if not passkey.confirmed_by:
            raise NotVerified(f"{where}: the passkey {assertion['passkey']} had not been confirmed.")
        authenticator, client_bytes = decoded(assertion["authenticator_data"]), decoded(assertion["client_data"])
        signed = authenticator + sha256(client_bytes).digest()
        if not _is_signed(decoded(passkey.public_key), decoded(assertion["signature"]), signed):
            raise NotVerified(f"{where}: its assertion was changed, or not signed by the enrolled passkey.")
        client = json.loads(client_bytes)
        text = "".join(f"{line}\n" for line in (*statement, email, assertion["nonce"]))
        challenge = urlsafe_b64encode(sha256(text.encode()).digest()).decode().rstrip("=")
        if (client["type"], client["challenge"]) != ("webauthn.get", challenge):
            raise NotVerified(f"{where}: the passkey signed something else than this event says.")
        is_own_site = urlsplit(client["origin"]).hostname == passkey.host and not client.get("crossOrigin")
        if not is_own_site or authenticator[:32] != sha256(passkey.host.encode()).digest():
            raise NotVerified(f"{where}: the passkey signed on another site than {passkey.host}.")
        if authenticator[32] & _PRESENT_AND_VERIFIED != _PRESENT_AND_VERIFIED:
            raise NotVerified(f"{where}: the passkey signed without verifying its user.")
        return passkey


def check_call(events: list[tuple[str, dict[str, Any]]]) -> list[str]:
    """One call's events and its signers' passkey events, in the log's order, each with where it is in the file.

    Each signature must be of the version that stood at the time, and an approval must have those that its rules need.
    """
    passkeys, lines, nonces = Passkeys(), [], set()
    version: dict[str, Any] = {}
    signers: set[str] = set()
    for where, event in events:
        with _well_formed(where):
            data = event["data"]
            if "preview_hash" in data:
                version, signers = data, set()
            if said := passkeys.read(event, where):
                assertion = data["assertion"]
                if (data["digest"], assertion["preview_hash"]) != (version["digest"], version["preview_hash"]):
                    raise NotVerified(f"{where}: the passkey signed another version of the call.")
                if assertion["nonce"] in nonces:
                    raise NotVerified(f"{where}: this signature was used before.")
                nonces.add(assertion["nonce"])
                signers.add(event["actor"]["name"])
                lines.append(said)
            if event["event"] == "approval.approved":
                needed = max((each["quorum"] for each in version["requirements"] if "passkey" in each), default=0)
                if needed and (count := len(signers.intersection(data["approvers"]))) < needed:
                    raise NotVerified(f"{where}: the call was approved with {count} of the {needed} signatures needed.")
    return lines


def _is_signed(public_key: bytes, signature: bytes, message: bytes) -> bool:
    key = load_der_public_key(public_key)
    try:
        if isinstance(key, ec.EllipticCurvePublicKey):
            key.verify(signature, message, ec.ECDSA(SHA256()))
        elif isinstance(key, rsa.RSAPublicKey):
            key.verify(signature, message, padding.PKCS1v15(), SHA256())
        elif isinstance(key, ed25519.Ed25519PublicKey):
            key.verify(signature, message)
        else:
            return False
    except InvalidSignature:
        return False
    return True


@contextmanager
def _well_formed(where: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, UnsupportedAlgorithm):
        raise NotVerified(f"{where}: a field that its passkey check needs is missing or malformed.") from None
