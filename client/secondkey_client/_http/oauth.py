"""The client's side of the OAuth device flow (RFC 8628), and of revoking its token (RFC 7009)."""

import time
from dataclasses import dataclass, field
from time import sleep
from typing import Any

from .._base.errors import SecondkeyError, Unavailable, UnexpectedAnswer
from .._base.json import decode
from .._base.redaction import one_line
from .drivers import post_form
from .effects import Outage
from .settings import is_http_url, is_seconds

_CLIENT_ID = "secondkey-client"
_GRANT_TYPE = "urn:ietf:params:oauth:grant-type:device_code"
_SLOWER_BY, _SLOWEST = 5, 60


@dataclass(frozen=True)
class Started:
    device_code: str = field(repr=False)
    user_code: str
    page: str
    seconds: float
    interval: float


@dataclass(frozen=True)
class Granted:
    token: str = field(repr=False)
    person: str
    runner: str
    workspace: str


def start(url: str, **fields: str) -> Started:
    answer = _post(url, "device_authorization", **fields)
    device_code, user_code, page = _texts(url, answer, "device_code", "user_code", "verification_uri")
    seconds, interval = answer.get("expires_in", ""), answer.get("interval", 5)
    # The page is handed to the system's opener, which would also run a file or an application's own scheme.
    if not (is_http_url(page) and is_seconds(seconds) and is_seconds(interval)):
        raise _unexpected(url)
    return Started(device_code, user_code, page, seconds, min(max(interval, 1), _SLOWEST))


def wait_for_token(url: str, started: Started) -> Granted:
    interval, until = started.interval, time.monotonic() + started.seconds
    while True:
        sleep(interval)
        try:
            answer = _post(url, "token", grant_type=_GRANT_TYPE, device_code=started.device_code)
            return Granted(*_texts(url, answer, "access_token", "person", "runner", "workspace"))
        except SecondkeyError as error:
            if error.code not in ("authorization_pending", "slow_down", Unavailable.code):
                raise
            if time.monotonic() >= until:
                raise error if isinstance(error, Unavailable) else _expired() from None
            if error.code != "authorization_pending":
                interval += _SLOWER_BY


def revoke(url: str, token: str) -> None:
    _post(url, "revoke", token=token)


def _post(url: str, route: str, **fields: str) -> dict[str, Any]:
    try:
        response = post_form(url, f"/oauth/{route}", {"client_id": _CLIENT_ID, **fields})
        if response.status >= 500:
            raise Outage(f"HTTP {response.status}")
    except Outage as outage:
        raise Unavailable(
            f"Secondkey at {url} gave no answer ({outage}). Check that it is running, and that this is its address."
        ) from None
    answer = decode(response.body)
    if answer is not None and response.status == 200:
        return answer
    if answer and isinstance(code := answer.get("error"), str):
        detail = one_line(str(answer.get("error_description") or code))[:1000]
        raise SecondkeyError(detail, code=code, http_status=response.status)
    raise _unexpected(url)


def _texts(url: str, answer: dict[str, Any], *names: str) -> list[str]:
    """Some of these are printed, so none may hold a terminal's control codes."""
    values = [answer.get(name, "") for name in names]
    if not all(isinstance(each, str) and each and each.isprintable() for each in values):
        raise _unexpected(url)
    return values


def _expired() -> SecondkeyError:
    return SecondkeyError("The code expired before the login was finished.", code="expired_token")


def _unexpected(url: str) -> UnexpectedAnswer:
    return UnexpectedAnswer(
        f"{url} did not answer as a Secondkey server with personal runners does. "
        "Check the address; redirects are not followed."
    )
