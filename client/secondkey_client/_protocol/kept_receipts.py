"""An outbox on disk for receipts that the server has not yet accepted.

A file holds the result and the claim id, so only its owner may read it. The claim id must be sent only in the
receipt: a claim with it would release the call a second time.
"""

import os
import re

from .._base.errors import InvalidCall, SecondkeyError, UnexpectedAnswer
from .._base.json import decode, digest
from .._base.log import logger
from .._base.state import StateFolder
from .._http.effects import Outage, Steps
from .._http.settings import Settings
from .._http.wire import ApiSession, Document

_NAME = r"(?P<server>\w{16})-(?P<token>\w{16})-(?P<request>[0-9a-f-]{36})\.json"
# A receipt that the server does not know may be another runner's, so it is left for that runner this long.
_KEEP_SECONDS = 30 * 86400


def keep(settings: Settings, request_id: str, body: Document) -> bool:
    """Whether the receipt is safely on disk."""
    folder = StateFolder("receipts")
    try:
        folder.create()
        folder.write(_file_name(settings, request_id), body, fsync=True)
    except OSError as error:
        logger().warning("The receipt of request %s could not be kept for later: %s", request_id, error)
        return False
    return True


def forget(settings: Settings, request_id: str) -> None:
    StateFolder("receipts").remove(_file_name(settings, request_id))


def send_all(api: ApiSession) -> Steps[None]:
    """Try once to send each of this server's receipts. Failures are not raised, as they belong to other calls."""
    folder = StateFolder("receipts")
    try:
        names = sorted(set(os.listdir(folder.path)) - api.refused_receipts)
    except OSError:
        return
    for match in filter(None, (re.fullmatch(_NAME, name) for name in names)):
        # One match is enough, since a token can be replaced and a server can have two addresses.
        if match["server"] != _tag(api.settings.url) and match["token"] != _tag(api.settings.token):
            continue
        try:
            if (yield from _send(api, match["request"], folder / match[0])):
                folder.remove(match[0])
        except Outage:
            return
        except OSError:
            continue
        except SecondkeyError as error:
            if isinstance(error, UnexpectedAnswer):  # such as a proxy's error page
                continue
            api.refused_receipts.add(match[0])
            if error.code == "receipt_conflict" or folder.is_older(match[0], _KEEP_SECONDS):
                logger().warning("Secondkey refused the kept receipt of request %s: %s", match["request"], error)
                folder.remove(match[0])


def is_about_the_result(error: SecondkeyError) -> bool:
    """Whether the same receipt might be accepted without its result."""
    return isinstance(error, InvalidCall) or error.http_status == 413


def without_result(body: Document) -> Document:
    return {"claim_id": body.get("claim_id"), "outcome": body.get("outcome"), "result_omitted": True}


def _send(api: ApiSession, request_id: str, path: str) -> Steps[bool]:
    with open(path, "rb") as file:
        body = decode(file.read())
    if body is None:
        raise SecondkeyError(f"{path} is damaged.")
    route = f"/approvals/{request_id}/receipt"
    try:
        answer = yield from api.request_once("POST", route, body, brief=True)
    except SecondkeyError as error:
        if not is_about_the_result(error):
            raise
        logger().warning("The kept result of request %s was not stored: %s", request_id, error)
        answer = yield from api.request_once("POST", route, without_result(body), brief=True)
    return answer.get("id") == request_id


def _file_name(settings: Settings, request_id: str) -> str:
    return f"{_tag(settings.url)}-{_tag(settings.token)}-{request_id}.json"


def _tag(text: str) -> str:
    return digest(["kept receipt", text])[:16]
