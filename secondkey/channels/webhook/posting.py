"""Posting to an address that an admin chose: no redirect, and no private address that the operator did not allow."""

from contextlib import suppress
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

import requests
from django.conf import settings
from requests_hardened import Config, HTTPSession
from requests_hardened.ip_filter import InvalidIPAddress

from core import clock
from secondkey.channels.transport import Gone, Permanent, Retry

# To connect, and then to answer. With the first backoff, a retry still comes within 15 s of an attempt that hangs.
TIMEOUT = (5.0, 10.0)
_GONE = 410


class _Session(HTTPSession):  # type: ignore[misc]
    def get_redirect_target(self, resp: requests.Response) -> None:
        """Or requests would read the whole body of a redirect that it does not follow."""


def post(url: str, body: bytes, headers: dict[str, str]) -> None:
    """No error quotes the library's words or the answer's body: one holds the URL, the other anything at all."""
    try:
        with _session(url) as session, session.post(url, data=body, headers=headers, stream=True) as answer:
            _judge(answer)
    except InvalidIPAddress:
        raise Permanent("The address is private. An operator can allow its host in SECONDKEY_PRIVATE_HOSTS.") from None
    except ValueError:
        raise Permanent("The address is not a valid URL.") from None
    except requests.Timeout:
        raise Retry("The endpoint did not answer in time.") from None
    except requests.exceptions.SSLError:
        raise Retry("No secure connection could be made. Check the endpoint's certificate.") from None
    except requests.RequestException:
        raise Retry("The endpoint could not be reached.") from None


def _session(url: str) -> _Session:
    # The host as requests will read it: two parsers can find different hosts in one URL.
    host = urlsplit(requests.Request("POST", url).prepare().url or "").hostname
    session = _Session(
        Config(
            ip_filter_enable=host not in {each.strip("[]").lower() for each in settings.PRIVATE_HOSTS},
            ip_filter_allow_loopback_ips=False,
            never_redirect=True,
            default_timeout=TIMEOUT,
            user_agent_override="Secondkey",
        )
    )
    session.trust_env = False  # a proxy would look the host up again, and ~/.netrc is not for admins to spend
    return session


def _judge(answer: requests.Response) -> None:
    status = answer.status_code
    if 200 <= status < 300:
        return
    if 300 <= status < 400:
        raise Permanent(f"The endpoint answered {status}, a redirect, which is never followed. Use its new address.")
    if status == _GONE:
        raise Gone("The endpoint answered 410 Gone, so the channel was disabled.")
    raise Retry(f"The endpoint answered {status}.", after=_seconds(answer.headers.get("retry-after", "")))


def _seconds(retry_after: str) -> float | None:
    with suppress(ValueError):
        return int(retry_after)
    with suppress(ValueError, TypeError, OverflowError):
        return (parsedate_to_datetime(retry_after) - clock.now()).total_seconds()
    return None
