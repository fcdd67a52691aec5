"""The WebAuthn ceremonies, for this server's one origin, always with user verification."""

import ipaddress
import json
import struct
from base64 import b64encode
from collections.abc import Iterable
from hashlib import sha256
from typing import Any
from urllib.parse import urlsplit

from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from django.conf import settings
from fido2.cose import ES256, RS256, EdDSA
from fido2.server import Fido2Server, reject_cross_origin
from fido2.utils import bytes2int
from fido2.webauthn import (
    AttestedCredentialData,
    AuthenticationResponse,
    PublicKeyCredentialRpEntity,
    PublicKeyCredentialUserEntity,
    RegistrationResponse,
    ResidentKeyRequirement,
    UserVerificationRequirement,
)

from core.errors import Forbidden, InvalidRequest
from workspaces.models import Passkey

# What `secondkey-client verify` can check.
_ALGORITHMS = (ES256.ALGORITHM, EdDSA.ALGORITHM, RS256.ALGORITHM)
_REQUIRED = UserVerificationRequirement.REQUIRED
_MOST_CHARS = 16_000
_LEAST_RSA_BITS = 2048
# fido2 parses CBOR, JSON and binary structures without wrapping their errors.
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError, struct.error)


def origin() -> str | None:
    """The address at which passkeys work, if any: browsers demand a host name, and HTTPS except on localhost."""
    url = urlsplit(settings.PUBLIC_URL)
    host = url.hostname or ""
    try:
        if not ipaddress.ip_address(host).is_loopback:
            return None
        host = "localhost"
    except ValueError:
        host = host.encode("idna").decode()
    if url.scheme != "https" and host.rpartition(".")[2] != "localhost":
        return None
    port = "" if url.port in (None, 443 if url.scheme == "https" else 80) else f":{url.port}"
    return f"{url.scheme}://{host}{port}"


def relying_party() -> dict[str, str]:
    if not (address := origin()):
        raise Forbidden("Passkeys need SECONDKEY_PUBLIC_URL to be https with a host name, or to be on this machine.")
    return {"id": urlsplit(address).hostname or "", "name": "Secondkey"}


def begin_registration(user: dict[str, Any], existing: Iterable[Passkey]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options for the browser, and the state that `complete_registration` needs."""
    options, state = _server().register_begin(
        PublicKeyCredentialUserEntity(**user),
        credentials=[credential_of(each) for each in existing],
        resident_key_requirement=ResidentKeyRequirement.REQUIRED,
        user_verification=_REQUIRED,
    )
    return dict(options), state


def complete_registration(state: dict[str, Any], answer: str) -> RegistrationResponse:
    server = _server()
    try:
        response = RegistrationResponse.from_dict(_load(answer))
        credential = server.register_complete(state, response).credential_data
        assert credential
        public_key(credential)
    except _MALFORMED as error:
        raise InvalidRequest("passkey", f"was refused: {_reason(error)} Try again.") from None
    return response


def request_options(challenge: bytes, allowed: Iterable[Passkey]) -> dict[str, Any]:
    credentials = [credential_of(each) for each in allowed]
    return dict(_server().authenticate_begin(credentials, user_verification=_REQUIRED, challenge=challenge)[0])


def read_assertion(answer: str) -> AuthenticationResponse:
    """Parse what `navigator.credentials.get` gave, and check where it was made. Its signature is not checked yet."""
    try:
        assertion = AuthenticationResponse.from_dict(_load(answer))
    except _MALFORMED:
        raise InvalidRequest("passkey", "is not a WebAuthn assertion.") from None
    client = assertion.response.client_data
    if client.origin != origin() or client.cross_origin:
        raise InvalidRequest("passkey", f"signed on another site than {origin()}.")
    if not assertion.response.authenticator_data.is_user_verified():
        raise InvalidRequest("passkey", "did not verify you with a PIN, a fingerprint or your face.")
    return assertion


def verify(assertion: AuthenticationResponse, challenge: bytes, passkey: Passkey) -> None:
    server, credentials = _server(), [credential_of(passkey)]
    _, state = server.authenticate_begin(credentials, user_verification=_REQUIRED, challenge=challenge)
    try:
        server.authenticate_complete(state, credentials, assertion)
    except _MALFORMED as error:
        raise InvalidRequest("passkey", f"was refused: {_reason(error)}") from None


def credential_of(passkey: Passkey) -> AttestedCredentialData:
    credential: AttestedCredentialData = passkey.authenticator.wrap().authenticator_data.credential_data
    return credential


def public_key(credential: AttestedCredentialData) -> bytes:
    """As DER SubjectPublicKeyInfo, which any library reads. The numbers are COSE's labels (RFC 9053, RFC 8230)."""
    cose = credential.public_key
    key: ec.EllipticCurvePublicKey | ed25519.Ed25519PublicKey | rsa.RSAPublicKey
    if cose[3] == ES256.ALGORITHM and cose[-1] == 1:
        key = ec.EllipticCurvePublicNumbers(bytes2int(cose[-2]), bytes2int(cose[-3]), ec.SECP256R1()).public_key()
    elif cose[3] == EdDSA.ALGORITHM and cose[-1] == 6:
        key = ed25519.Ed25519PublicKey.from_public_bytes(cose[-2])
    elif cose[3] == RS256.ALGORITHM and bytes2int(cose[-1]).bit_length() >= _LEAST_RSA_BITS:
        key = rsa.RSAPublicNumbers(bytes2int(cose[-2]), bytes2int(cose[-1])).public_key()
    else:
        raise ValueError("Its key is not P-256, Ed25519, or RSA of at least 2048 bits.")
    return key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)


def fingerprint(credential: AttestedCredentialData) -> str:
    """80 bits of the public key's SHA-256, as in 3f9a-07c1-55d2-be40-91aa."""
    return sha256(public_key(credential)).digest()[:10].hex("-", 2)


def encoded(data: bytes) -> str:
    return b64encode(data).decode()


def _server() -> Fido2Server:
    return Fido2Server(
        PublicKeyCredentialRpEntity(**relying_party()),
        verify_origin=lambda claimed: claimed == origin(),
        verify_top_origin=reject_cross_origin,
        allowed_algorithms=_ALGORITHMS,
    )


def _load(answer: str) -> dict[str, Any]:
    """Only the fields that are checked, so that nothing else is stored."""
    if len(answer) > _MOST_CHARS:
        raise ValueError("It is too long.")
    loaded = json.loads(answer)
    return {name: loaded[name] for name in ("id", "rawId", "type", "response")}


def _reason(error: Exception) -> str:
    """fido2 refuses with a plain ValueError that says why. Anything else means that the answer is malformed."""
    return str(error)[:200] if type(error) is ValueError else "It is not a WebAuthn answer."
