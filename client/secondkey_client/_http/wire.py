"""The API session: sends requests, turns HTTP errors into exceptions, and retries outages with backoff."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .._base import timings
from .._base.errors import ConfigurationError, InvalidCall, Paused, SecondkeyError, Unavailable, UnexpectedAnswer
from .._base.json import NotJSON, decode, encode
from .._base.log import logger
from .._base.redaction import error_text, one_line
from .effects import Outage, Response, SendRequest, Sleep, Steps, T
from .settings import Settings

Document = dict[str, Any]

# The time limit of `brief` requests, which must not delay a process that is exiting.
_BRIEF_SECONDS = 5.0
# A server that has never answered is more likely a wrong address than a restart.
_FIRST_CONTACT_SECONDS = 10.0
_RESPONSE_SECONDS = 30.0
_MAX_BODY = 16 * 2**20


class ApiSession:
    """One client's requests to one server. Its methods are `Steps`, for a driver to run."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        #: The kept receipts that the server has refused from this token, which are not sent again.
        self.refused_receipts: set[str] = set()
        self._has_answered = False

    def request(
        self, method: str, path: str, body: Mapping[str, Any] | None = None, *, brief: bool = False
    ) -> Steps[Document]:
        """Retries through outages, which is safe because every route is idempotent."""
        return self.retrying(lambda: self.request_once(method, path, body, brief=brief), brief=brief)

    def retrying(self, attempt: Callable[[], Steps[T]], *, brief: bool = False) -> Steps[T]:
        retry_limit = self.settings.retry_seconds
        if brief or not self._has_answered:
            retry_limit = min(retry_limit, _BRIEF_SECONDS if brief else _FIRST_CONTACT_SECONDS)
        since: float | None = None
        backoff, warned = timings.FIRST_BACKOFF, False
        while True:
            try:
                return (yield from attempt())
            except Outage as outage:
                cause = str(outage)
            since = since or time.monotonic()
            lasted = time.monotonic() - since
            if lasted >= retry_limit:
                raise Unavailable(
                    f"Secondkey at {self.settings.url} gave no answer in {retry_limit:g} s of trying ({cause}). "
                    "Check that it is running, and that SECONDKEY_URL is its address."
                )
            if lasted > 1 and not warned:
                warned = True
                logger().warning(
                    "Secondkey at %s is not answering (%s). Trying for up to %g s.",
                    *(self.settings.url, cause, retry_limit),
                )
            yield Sleep(min(jittered(backoff), retry_limit - lasted))
            backoff = min(backoff * 2, timings.LONGEST_BACKOFF)

    def request_once(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        *,
        brief: bool = False,
        long_poll: int = 0,
    ) -> Steps[Document]:
        """Fields that are None are left out. `long_poll` is how many seconds the server may wait before it answers."""
        timeout = long_poll + (_BRIEF_SECONDS if brief else _RESPONSE_SECONDS)
        response: Response = yield SendRequest(method, path, None if body is None else _encoded(body), timeout)
        if response.status in (502, 503, 504):
            raise Outage(f"HTTP {response.status}")
        document = decode(response.body) or {}
        if response.status in (200, 201) and document:
            self._has_answered = True
            return document
        if 400 <= response.status < 500 and isinstance(document.get("code"), str):
            raise self._refusal(response.status, document)
        raise UnexpectedAnswer(
            f"{self.settings.url} answered {method} {path} with HTTP {response.status} and no document of "
            "Secondkey's API. Check that SECONDKEY_URL is the server's address; redirects are not followed.",
            http_status=response.status,
        )

    def _refusal(self, status: int, problem: Document) -> SecondkeyError:
        code = one_line(problem["code"])[:100]
        detail = one_line(str(problem.get("detail") or "The request was refused."))[:1000]
        if status == 401:
            return ConfigurationError(
                f"Secondkey at {self.settings.url} does not accept this token. Check that SECONDKEY_TOKEN "
                f"is a current token of an enabled runner, or run `secondkey-client login` again. It said: {detail}",
                code=code,
                http_status=status,
            )
        kind = InvalidCall if status in (400, 413) else Paused if code == "paused" else SecondkeyError
        return kind(f"{detail} ({code})", code=code, http_status=status)


def request_failure(settings: Settings, error: Exception, causes: Iterable[object]) -> Exception:
    """An `Outage`, which is retried, unless a cause is a TLS failure that no retry would cure."""
    import ssl

    for cause in causes:
        is_not_tls = isinstance(cause, ssl.SSLError) and getattr(cause, "reason", None) == "WRONG_VERSION_NUMBER"
        if is_not_tls or isinstance(cause, ssl.SSLCertVerificationError):
            return ConfigurationError(
                f"No trusted TLS connection to {settings.url} ({error_text(error)}). Check that the server "
                "speaks https, and name a private authority's certificate in SSL_CERT_FILE."
            )
    return Outage(error_text(error))


def jittered(seconds: float) -> float:
    """Half of that time or more. It keeps the clients of a restarted server from all coming back at once."""
    import random

    return random.uniform(seconds / 2, seconds)


def _encoded(body: Mapping[str, Any]) -> bytes:
    try:
        fields = [
            b'"%b":%b' % (name.encode(), encode(value, name)) for name, value in body.items() if value is not None
        ]
    except NotJSON as error:
        raise InvalidCall(f"{error}.") from None
    encoded = b"{%b}" % b",".join(fields)
    # A server may hang up on an oversized body, which would pass for an outage.
    if len(encoded) > _MAX_BODY:
        raise InvalidCall("The request is over the limit of 16 MiB.", code="too_large")
    return encoded
