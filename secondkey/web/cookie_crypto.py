"""Names and encrypts a row with a secret that only the browser has, such as its session cookie."""

import hmac
from base64 import urlsafe_b64encode

from cryptography.fernet import Fernet


def row_key(cookie: str) -> str:
    return _derive(cookie, b"row").hex()[:40]  # the column's width


def encrypt(cookie: str, text: str) -> str:
    return _cipher(cookie).encrypt(text.encode()).decode()


def decrypt(cookie: str, stored: str) -> str:
    return _cipher(cookie).decrypt(stored.encode()).decode()


def _cipher(cookie: str) -> Fernet:
    return Fernet(urlsafe_b64encode(_derive(cookie, b"encryption")))


def _derive(cookie: str, purpose: bytes) -> bytes:
    return hmac.new(cookie.encode(errors="replace"), purpose, "sha256").digest()
