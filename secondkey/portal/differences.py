"""What an edit changes, value by value. Both sides are masked already, so no comparison touches a secret."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from rapidfuzz.distance import Prefix

from approvals import previews

_ABSENT = object()
# Characters for one value, and for the whole list, in which each entry counts for at least `_LEAST`.
_VALUE_ROOM, _ROOM, _LEAST = 5000, 50_000, 100
_KEY_ROOM = 100
_LEAD_IN = 200


@dataclass(frozen=True)
class Difference:
    """Each side is JSON text, or None where there is no value."""

    path: str
    before: str | None
    after: str | None


#: The last entry of a list that leaves some out.
MORE = Difference("", None, None)


def differences(before: Any, after: Any) -> list[Difference]:
    found: list[Difference] = []
    room = _ROOM
    for each in _differences(before, after, ()):
        if room <= 0:
            return [*found, MORE]
        found.append(each)
        room -= max(len(each.path) + len(each.before or "") + len(each.after or ""), _LEAST)
    return found


def _differences(before: Any, after: Any, path: tuple[object, ...]) -> Iterator[Difference]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _differences(before.get(key, _ABSENT), after.get(key, _ABSENT), (*path, key))
    elif isinstance(before, list) and isinstance(after, list):
        for index, (old, new) in enumerate(zip_longest(before, after, fillvalue=_ABSENT)):
            yield from _differences(old, new, (*path, index))
    elif (was := _spelled(before)) != (now := _spelled(after)):
        shared = Prefix.similarity(was or "", now or "")
        name = ".".join(previews.shorten(str(step), _KEY_ROOM) for step in path)
        yield Difference(name, was and _excerpt(was, shared), now and _excerpt(now, shared))


def _spelled(value: Any) -> str | None:
    return None if value is _ABSENT else json.dumps(value, ensure_ascii=False)


def _excerpt(text: str, shared: int) -> str:
    """Of a long value, the part where it begins to differ."""
    return previews.shorten(text, _VALUE_ROOM, start=max(shared - _LEAD_IN, 0) if len(text) > _VALUE_ROOM else 0)
