"""Encryption of stored content, and keyed digests."""

import hmac
import os
from functools import lru_cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from core import keys
from core.errors import Unavailable

_NONCE_BYTES = 12
_cipher = lru_cache(maxsize=32)(AESGCM)


def encrypt(plain: bytes, *, bound_to: bytes) -> tuple[str, bytes]:
    """Return a key id and a ciphertext that opens only with the same `bound_to`."""
    key = keys.current(keys.Kind.ENCRYPTION)
    nonce = os.urandom(_NONCE_BYTES)
    return key.id, nonce + _cipher(key.secret).encrypt(nonce, plain, bound_to)


def decrypt(key_id: str, ciphertext: bytes, *, bound_to: bytes) -> bytes:
    key = keys.find(keys.Kind.ENCRYPTION, key_id)
    if key is None:
        raise Unavailable(f"Stored content needs encryption key {key_id}, which this server lacks.")
    try:
        return _cipher(key.secret).decrypt(ciphertext[:_NONCE_BYTES], ciphertext[_NONCE_BYTES:], bound_to)
    except (InvalidTag, ValueError):
        raise Unavailable("Stored content is damaged: it does not decrypt.") from None


def digest(purpose: str, data: bytes) -> str:
    """A digest that cannot be guessed from, nor reused for another purpose."""
    mac = _begun(keys.current(keys.Kind.DIGEST).secret, purpose).copy()
    mac.update(data)
    return mac.hexdigest()


@lru_cache(maxsize=64)
def _begun(secret: bytes, purpose: str) -> hmac.HMAC:
    """Setting a key up costs more than hashing a small call does."""
    return hmac.new(secret, purpose.encode() + b"\0", "sha256")
