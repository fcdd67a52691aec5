"""Passkeys: Chromium's virtual authenticator, and a cheaper one in Python, written from the WebAuthn specification."""

import json
import os
from base64 import urlsafe_b64decode, urlsafe_b64encode
from hashlib import sha256
from urllib.parse import urlsplit

from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from fido2 import cbor, cose

from audit.events import COMMAND_LINE
from tests.support.portal import Visitor
from workspaces.models import Passkey
from workspaces.passkeys import enrolment

PASSKEYS, SIGN_IN = "/accounts/passkeys/", "/accounts/passkeys/login/"
_PRESENT, _VERIFIED, _HAS_KEY = 0x01, 0x04, 0x40
# For each algorithm: how to make a key, and what signing takes beside the message.
ALGORITHMS = {
    "ES256": (lambda: ec.generate_private_key(ec.SECP256R1()), [ec.ECDSA(SHA256())]),
    "EdDSA": (ed25519.Ed25519PrivateKey.generate, []),
    "RS256": (lambda: rsa.generate_private_key(65537, 2048), [padding.PKCS1v15(), SHA256()]),
}


def at_localhost(url):
    """The test server listens on 127.0.0.1, and passkeys need a host name."""
    return url.replace("127.0.0.1", "localhost")


def plug_in(page):
    """Give a Chromium page a virtual authenticator. Returns a function that sets whether it verifies its user."""
    session = page.context.new_cdp_session(page)
    session.send("WebAuthn.enable")
    options = {"protocol": "ctap2", "transport": "internal", "hasResidentKey": True, "hasUserVerification": True}
    added = session.send("WebAuthn.addVirtualAuthenticator", {"options": options | {"isUserVerified": True}})
    return lambda verifies: session.send("WebAuthn.setUserVerified", added | {"isUserVerified": verifies})


def _text(data):
    return urlsafe_b64encode(data).decode().rstrip("=")


class Device:
    """Holds one passkey. `create` and `get` take the server's options, and return the fields that the page posts."""

    def __init__(self, tenant, algorithm="ES256"):
        generate, self._signing = ALGORITHMS[algorithm]
        self._key, self._cose = generate(), getattr(cose, algorithm)
        self.id, self.origin, self.user = os.urandom(32), at_localhost(tenant.url), b""
        der = self._key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        self.fingerprint = sha256(der).digest()[:10].hex("-", 2)

    def create(self, options, *, verified=True, **client):
        self.user = urlsafe_b64decode(options["publicKey"]["user"]["id"] + "==")
        key = cbor.encode(self._cose.from_cryptography_key(self._key.public_key()))
        data = self._data(verified, _HAS_KEY) + bytes(16) + len(self.id).to_bytes(2) + self.id + key
        attestation = cbor.encode({"fmt": "none", "attStmt": {}, "authData": data})
        return self._answer(
            options, clientDataJSON=self._client("create", options, client), attestationObject=attestation
        )

    def get(self, options, *, verified=True, **client):
        data, client = self._data(verified), self._client("get", options, client)
        signature = self._key.sign(data + sha256(client).digest(), *self._signing)
        return self._answer(
            options, clientDataJSON=client, authenticatorData=data, signature=signature, userHandle=self.user
        )

    def _data(self, verified, flags=0):
        flags |= _PRESENT | (_VERIFIED if verified else 0)
        return sha256(urlsplit(self.origin).hostname.encode()).digest() + bytes([flags]) + bytes(4)

    def _client(self, kind, options, changed):
        client = {"type": f"webauthn.{kind}", "challenge": options["publicKey"]["challenge"], "origin": self.origin}
        return json.dumps(client | changed).encode()

    def _answer(self, options, **response):
        answer = {"id": _text(self.id), "rawId": _text(self.id), "type": "public-key"}
        answer["response"] = {name: _text(value) for name, value in response.items()}
        return {"passkey": json.dumps(answer), "nonce": options.get("nonce", "")}

    @property
    def stored(self):
        return Passkey.objects.get(fingerprint=self.fingerprint)

    def add(self, visitor, name="Phone", **quirks):
        return visitor.post(PASSKEYS, name=name, **self.create(visitor.get(f"{PASSKEYS}options/").json(), **quirks))

    def sign_in(self, tenant, **quirks):
        visitor = Visitor(tenant)
        return visitor, visitor.post(SIGN_IN, **self.get(visitor.get(SIGN_IN).json(), **quirks))


class Signer(Visitor):
    """A signed-in member whose passkey the operator has confirmed."""

    def __init__(self, tenant, name, algorithm="ES256"):
        super().__init__(tenant, name)
        self.device = Device(tenant, algorithm)
        self.device.add(self)
        enrolment.confirm(self.device.stored, tenant.member(name), by=COMMAND_LINE)

    def signature(self, asked, **quirks):
        return self.device.get(self.get(f"{asked.url}passkey/", params={"digest": asked.digest}).json(), **quirks)

    def approve(self, asked, signature=None):
        signature = signature or self.signature(asked)
        return self.post(f"{asked.url}decide/", decision="approve", digest=asked.digest, **signature)
