"""Reading what a service sends, which may have any shape and may come twice."""

import json
from collections.abc import Iterator
from typing import Any, TypeVar

from django.core.cache import cache

from core import crypto
from core.errors import Unavailable
from workspaces.models import Channel

T = TypeVar("T", str, int, dict[str, Any], list[Any])

# Longer than either service goes on repeating itself.
REMEMBERED_SECONDS = 2 * 86400


def parse(text: str | bytes) -> dict[str, Any]:
    """A JSON object, or else an empty one."""
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def pick(found: Any, path: str, default: T) -> T:
    """The value at a dotted path, if it has the type of `default`."""
    for key in path.split("."):
        found = found.get(key) if isinstance(found, dict) else None
    return found if type(found) is type(default) else default


def readable_channels(kind: str) -> Iterator[tuple[Channel, dict[str, str]]]:
    """Every channel of a kind with its secrets. One that cannot be decrypted must not shut the others out."""
    for channel in Channel.objects.filter(kind=kind).order_by("pk"):
        try:
            yield channel, channel.secrets
        except Unavailable:
            continue


def was_handled(name: str) -> bool:
    return cache.has_key(_key(name))


def mark_handled(name: str) -> None:
    """Where the service sends again, call it afterwards: a crash then repeats a vote, which counts once."""
    cache.set(_key(name), True, REMEMBERED_SECONDS)


def _key(name: str) -> str:
    return "chat-handled:" + crypto.digest("chat", name.encode(errors="replace"))
