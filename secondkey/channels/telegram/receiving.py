"""The two ways that updates arrive. A bot has one of them: a webhook, if any of its channels asks for that."""

import hmac
import logging
from collections.abc import Sequence
from contextlib import suppress

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from core import clock, crypto
from secondkey.channels.chat import incoming
from secondkey.channels.chat.incoming import pick
from secondkey.channels.listener_context import Listening
from secondkey.channels.telegram import bot, updates
from secondkey.channels.transport import Undelivered
from secondkey.operations import faults
from workspaces.models import Channel

POLL_SECONDS = 10
# After a quiet week Telegram numbers updates afresh, and an old offset could then skip them.
_OFFSET_SECONDS = 86400

log = logging.getLogger(__name__)


def listen(listening: Listening) -> None:
    channels, token = listening.channels, listening.channels[0].secrets["token"]
    if not _wants_webhook(channels):
        with suppress(Undelivered):  # if that matters, polling fails too, and says why
            bot.call(token, "deleteWebhook")
        _poll(listening, token)
        return
    url = f"{settings.PUBLIC_URL}/channels/telegram/{_address(token)}/"
    # One connection keeps a chat's messages in order.
    bot.call(
        token, "setWebhook", url=url, secret_token=_secret(channels), allowed_updates=updates.KINDS, max_connections=1
    )
    listening.report()
    listening.wait(3600)


def _poll(listening: Listening, token: str) -> None:
    state = listening.load()
    while listening.active:
        fresh = state and clock.now().timestamp() - state["at"] < _OFFSET_SECONDS
        asked = {"offset": state["offset"] if fresh else 0, "timeout": POLL_SECONDS, "allowed_updates": updates.KINDS}
        found = bot.call(token, "getUpdates", seconds=POLL_SECONDS + 10, **asked)
        listening.report()
        for update in found:
            if not listening.active:
                return
            try:
                updates.handle(listening.channels, update)
            except Exception as error:
                if faults.is_outage(error):
                    raise  # it is asked for again
                log.exception("A Telegram update was skipped, so that it cannot hold up the rest.")
            state = {"offset": pick(update, "update_id", 0) + 1, "at": clock.now().timestamp()}
        if found:
            listening.save(state)
        else:
            listening.wait(0.1)


@csrf_exempt
@require_POST
def webhook(request: HttpRequest, address: str) -> HttpResponse:
    channels = [
        each for each, secrets in incoming.readable_channels("telegram") if _address(secrets["token"]) == address
    ]
    given = request.headers.get("X-Telegram-Bot-Api-Secret-Token", "").encode(errors="replace")
    if not _wants_webhook(channels) or not hmac.compare_digest(given, _secret(channels).encode()):
        return HttpResponse("The secret token is wrong.", status=403, content_type="text/plain")
    if "update_id" not in (update := incoming.parse(request.body)):
        return HttpResponse("The body is not an update.", status=400, content_type="text/plain")
    updates.handle(channels, update)
    return HttpResponse()


def _wants_webhook(channels: Sequence[Channel]) -> bool:
    return any(each.options.get("webhook") for each in channels)


def _address(token: str) -> str:
    return crypto.digest("telegram address", token.encode())[:24]


def _secret(channels: Sequence[Channel]) -> str:
    """A secret that only some of a bot's channels chose would let their admins forge votes in the others."""
    chosen = {each.secrets.get("secret") for each in channels}
    return (len(chosen) == 1 and chosen.pop()) or crypto.digest(
        "telegram secret", channels[0].secrets["token"].encode()
    )
