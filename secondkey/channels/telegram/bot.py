"""The Bot API. Its addresses hold the token, so this uses urllib, which logs none, and repeats no error's text."""

import json
from http.client import HTTPException
from typing import Any
from urllib.parse import quote
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler, Request

from django.conf import settings
from django.core.cache import cache

from core import crypto
from secondkey.channels.chat.incoming import parse, pick
from secondkey.channels.lease import release_connection
from secondkey.channels.transport import Permanent, Retry

_LONGEST_ANSWER = 16 * 2**20
_NAME_SECONDS = 3600


def call(token: str, method: str, *, seconds: float = 10, **parameters: Any) -> Any:
    """The method's result. Raises `Retry` or `Permanent`."""
    release_connection()
    status, answer = _post(
        f"{settings.TELEGRAM_API.rstrip('/')}/bot{quote(token, safe=':')}/{method}", parameters, seconds
    )
    if answer.get("ok") is True:
        return answer.get("result")
    code = pick(answer, "error_code", 0) or status
    why = f"Telegram answered {code}: {pick(answer, 'description', '') or 'no description'}".replace(token, "…")
    if moved := pick(answer, "parameters.migrate_to_chat_id", 0):
        raise Permanent(f"{why}. Set chat_id to {moved}.")
    if code in (400, 401, 403, 404):
        raise Permanent(why)
    raise Retry(why, after=pick(answer, "parameters.retry_after", 0) or None)


def username(token: str) -> str:
    """The bot's own @name, without the @."""
    key = "telegram-name:" + crypto.digest("chat", token.encode())
    if not (name := cache.get(key)):
        if not (name := pick(call(token, "getMe", seconds=5), "username", "")):
            raise Retry("Telegram's answer names no bot.")
        cache.set(key, name, _NAME_SECONDS)
    return str(name)


def _post(url: str, parameters: dict[str, Any], seconds: float) -> tuple[int, dict[str, Any]]:
    opener = OpenerDirector()  # with these handlers alone it follows no redirect, and returns every status
    for handler in (ProxyHandler(), HTTPSHandler() if url.startswith("https:") else HTTPHandler()):
        opener.add_handler(handler)
    request = Request(url, json.dumps(parameters).encode(), {"Content-Type": "application/json"})
    try:
        with opener.open(request, timeout=seconds) as response:
            return response.status, parse(response.read(_LONGEST_ANSWER))
    except (OSError, HTTPException) as error:
        cause = getattr(error, "reason", error)
        raise Retry(
            f"Telegram could not be reached: {getattr(cause, 'strerror', '') or type(cause).__name__}"
        ) from None
