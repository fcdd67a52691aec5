"""The client's settings: the server's URL, the token and the retry limit, validated before anything is sent."""

import os
import re
from urllib.parse import urlsplit

from .._base import saved_login
from .._base.errors import ConfigurationError
from .._base.record import Record

DEFAULT_URL = "http://127.0.0.1:8000"
_API_PATH = "/api/v1"


class Settings(Record):
    url: str
    token: str
    retry_seconds: float

    @property
    def api_url(self) -> str:
        return self.url + _API_PATH

    @property
    def headers(self) -> dict[str, str]:
        return {
            "Authorization": f"Bearer {self.token}",
            "Accept": "application/json, application/problem+json",
            "Content-Type": "application/json",
            "User-Agent": "secondkey-client",
        }

    @property
    def is_plain_http(self) -> bool:
        return urlsplit(self.url).scheme == "http"

    @property
    def may_use_proxy(self) -> bool:
        # A proxy could not reach this machine's server, and plain HTTP would show it the token.
        is_loopback = re.fullmatch(r"localhost|::1|127(\.\d+){3}", urlsplit(self.url).hostname or "")
        return not (self.is_plain_http and is_loopback)


def load_settings(url: str | None, token: str | None, retry_seconds: float) -> Settings:
    if not is_seconds(retry_seconds):
        raise ConfigurationError(f"retry_seconds must be a number, 0 or more, not {retry_seconds!r}.")
    url = url if url is not None else os.environ.get("SECONDKEY_URL") or None
    is_token_given = token is not None
    token = token if token is not None else os.environ.get("SECONDKEY_TOKEN", "").strip()
    if not is_token_given and not token and (login := saved_login.read()):
        if url is not None and not is_same_server(checked_url(url), login.url):
            raise ConfigurationError(
                f"You are logged in to {checked_url(login.url)}, and that token is not sent to {checked_url(url)}. "
                "Run `secondkey-client login` for this address, or set SECONDKEY_TOKEN."
            )
        url, token = login.url, login.token
    return Settings(checked_url(DEFAULT_URL if url is None else url), _checked_token(token), retry_seconds)


def is_same_server(one: str, other: str) -> bool:
    def place(url: str) -> tuple[str, str | None, int, str]:
        parts = urlsplit(checked_url(url))
        return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80), parts.path

    try:
        return place(one) == place(other)
    except ConfigurationError:
        return False


def is_seconds(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and value >= 0


def is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and not parts.username
    except ValueError:
        return False


def checked_url(url: str) -> str:
    url = str(url).strip()
    # The value is not quoted back: it may be a token in the wrong variable, or hold a password.
    if not is_http_url(url) or re.search(r"[\s@?#]", url) or not url.isprintable():
        raise ConfigurationError(
            f"SECONDKEY_URL (or url=) must be an address such as {DEFAULT_URL}: "
            "http or https, with no user name or query."
        )
    return url.rstrip("/").removesuffix(_API_PATH)


def _checked_token(token: str) -> str:
    token = str(token).strip()
    if not token:
        raise ConfigurationError(
            "Set SECONDKEY_TOKEN (or pass token=) to a runner's token. "
            "`secondkey token create --workspace W --runner NAME` prints one. "
            "For a personal runner, run `secondkey-client login` instead."
        )
    if not re.fullmatch(r"[!-~]+", token):
        raise ConfigurationError("SECONDKEY_TOKEN (or token=) holds a space or another character that no token has.")
    return token
