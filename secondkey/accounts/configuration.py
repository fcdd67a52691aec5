"""Reads the variables for mail and single sign-on. Django's settings import this, so it needs none of them."""

from dataclasses import dataclass, field
from email.utils import parseaddr
from urllib.parse import unquote, urlsplit

from core.errors import SetupError
from secondkey import environment as env

_SMTP_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}


@dataclass(frozen=True)
class Oidc:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)


def smtp() -> tuple[str, int, str, str, str]:
    """The host, port, user, password and scheme. With no host, no mail can be sent."""
    parts = urlsplit(env.url("EMAIL_URL", *_SMTP_PORTS))
    if parts.scheme and (not parts.hostname or parts.path.strip("/") or parts.query or parts.fragment):
        raise SetupError(
            "SECONDKEY_EMAIL_URL must be smtp://, smtp+starttls:// or smtps://, then [user:password@]host:port "
            "and nothing more. Percent-encode the password."
        )
    user, password = unquote(parts.username or ""), unquote(parts.password or "")
    if bool(user) != bool(password) or not (user + password).isascii():
        raise SetupError("SECONDKEY_EMAIL_URL needs both a user and a password, in ASCII, or neither.")
    port = parts.port or _SMTP_PORTS.get(parts.scheme, 25)
    return parts.hostname or "", port, user, password, parts.scheme


def sender(public_url: str) -> str:
    host = urlsplit(public_url).hostname or ""
    value = env.text("EMAIL_FROM", f"Secondkey <secondkey@{'localhost' if ':' in host else host}>")
    local, _, domain = parseaddr(value)[1].partition("@")
    if not (local and domain and value.isprintable()):
        raise SetupError("SECONDKEY_EMAIL_FROM must be an address, as in `Secondkey <secondkey@example.com>`.")
    return value


def oidc() -> Oidc | None:
    issuer = env.url("OIDC_ISSUER", "https", "http").rstrip("/")
    given = {"ISSUER": issuer, **{name: env.text(f"OIDC_{name}") for name in ("CLIENT_ID", "CLIENT_SECRET")}}
    if not any(given.values()):
        return None
    if missing := [name for name, value in given.items() if not value]:
        raise SetupError(f"Single sign-on also needs SECONDKEY_OIDC_{missing[0]}.")
    # The provider's answers are believed because of the connection that they arrive on.
    if urlsplit(issuer).scheme == "http" and urlsplit(issuer).hostname not in ("localhost", "127.0.0.1", "::1"):
        raise SetupError("SECONDKEY_OIDC_ISSUER must use https, unless it is on this machine.")
    return Oidc(*given.values())
