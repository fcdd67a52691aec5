"""The two ways that Slack reaches us: signed requests, and Socket Mode."""

import json
import logging
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import parse_qsl

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from slack_sdk.signature import SignatureVerifier
from websockets.exceptions import ConnectionClosedOK, WebSocketException
from websockets.sync.client import ClientConnection, connect

from secondkey.channels.chat import incoming
from secondkey.channels.chat.incoming import pick
from secondkey.channels.listener_context import Listening
from secondkey.channels.slack import acknowledging, web
from secondkey.channels.transport import Permanent, Retry
from workspaces.models import Channel

log = logging.getLogger(__name__)


@csrf_exempt
@require_POST
def signed_request(request: HttpRequest) -> HttpResponse:
    body = request.body.decode(errors="replace")
    at, signature = (request.headers.get(f"X-Slack-{name}", "") for name in ("Request-Timestamp", "Signature"))
    well_formed = re.fullmatch(r"[0-9]{1,12} v0=[0-9a-f]{64}", f"{at} {signature}")
    channels = [
        channel
        for channel, secrets in (incoming.readable_channels("slack") if well_formed else ())
        if secrets.get("secret") and SignatureVerifier(secrets["secret"]).is_valid(body, at, signature)
    ]
    if not channels:
        return HttpResponse("The signature is wrong, or over five minutes old.", status=403, content_type="text/plain")
    form = dict(parse_qsl(body))
    payload = incoming.parse(form["payload"]) if "payload" in form else form
    answer = acknowledging.acknowledge(channels, payload, signature=signature)
    return JsonResponse(answer) if answer else HttpResponse()


def listen(listening: Listening) -> None:
    while listening.active:
        url = pick(web.call(listening.channels[0].secrets["app_token"], "apps.connections.open"), "url", "")
        try:
            # The threads end first, so that everything is acknowledged before the socket closes.
            with (
                connect(url, logger=web.SILENT, close_timeout=1) as socket,
                ThreadPoolExecutor(64, "slack-ack") as threads,
            ):
                _receive(listening, socket, threads)
        except ConnectionClosedOK:
            return
        except (WebSocketException, OSError) as error:  # their text can hold the address, which is a credential
            raise Retry(f"The connection to Slack failed with {type(error).__name__}.") from None
        listening.wait(0.2)


def _receive(listening: Listening, socket: ClientConnection, threads: ThreadPoolExecutor) -> None:
    """Returns when Slack asks for a new connection, as it does every few hours."""
    while listening.active:
        try:
            envelope = incoming.parse(socket.recv(timeout=1))
        except TimeoutError:
            continue
        if envelope.get("type") == "hello":
            listening.report()
        elif envelope.get("type") == "disconnect":
            if envelope.get("reason") == "link_disabled":
                raise Permanent("Socket Mode is turned off in the Slack app's settings.")
            return
        elif envelope_id := pick(envelope, "envelope_id", ""):
            # A thread each, so that one envelope's wait does not use up the next one's 3 s.
            threads.submit(_acknowledge, listening.channels, socket, envelope_id, pick(envelope, "payload", {}))


def _acknowledge(
    channels: Sequence[Channel], socket: ClientConnection, envelope_id: str, payload: dict[str, Any]
) -> None:
    answer = acknowledging.acknowledge(channels, payload)
    try:
        socket.send(json.dumps({"envelope_id": envelope_id, **({"payload": answer} if answer else {})}))
    except (WebSocketException, OSError):
        log.warning("The connection to Slack closed before an acknowledgement was sent.")
