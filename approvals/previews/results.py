"""A tool's result or error as people may see it: masked, and cut to a size that a page can hold."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, quote_plus

from approvals.previews.context import ORDINARY, Context, arguments_context, entries, items
from approvals.previews.redaction import Repeats, as_text, find_hidden, is_crlf_text, spelling
from approvals.previews.spans import Mask

MOST_CHARS = 100_000
MOST_VALUES = 2000
# Text is searched this far past the cut, so that a secret which the cut would halve is still recognised.
_LOOKAHEAD = 65_536
# Hiding a shorter secret wherever it appears would hide ordinary words and numbers.
_SHORTEST_ECHO = 3
# Each costs a pass over the result.
_MOST_ECHOES = 1000


@dataclass(frozen=True)
class MaskedResult:
    value: Any
    truncated: bool


def masked_result(
    result: Any, *, echoes: Iterable[Mask], secret_paths: Sequence[str], public_paths: Sequence[str]
) -> MaskedResult:
    """`echoes` are the masks of the call, whose values a tool often quotes, as in "invalid PIN 4821"."""
    secrets = {mask.value: mask.kind for mask in echoes if len(mask.value) >= _SHORTEST_ECHO}
    if len(secrets) > _MOST_ECHOES:
        return MaskedResult("⟦masked whole, as the call holds too many secrets to look for⟧", truncated=True)
    whole = json.dumps(result, ensure_ascii=False)
    repeats = {each: kind for secret, kind in secrets.items() for each in _spellings(secret) if _in_json(each) in whole}
    masker = _Masker(repeats)
    return MaskedResult(masker.value(result, arguments_context(secret_paths, public_paths)), masker.truncated)


def _in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _spellings(secret: str) -> set[str]:
    """As it is, and as JSON, Python and URLs quote it."""
    quoted = {_in_json(secret), json.dumps(secret)[1:-1], repr(secret)[1:-1]}
    return {secret, *quoted, quote(secret), quote(secret, safe=""), quote_plus(secret)}


class _Masker:
    """Walks a value in order, and stops when there is no room left."""

    def __init__(self, repeats: Repeats) -> None:
        self._repeats = repeats
        self._lookahead = max([_LOOKAHEAD, *map(len, repeats)])
        self._chars, self._values = MOST_CHARS, MOST_VALUES
        self.truncated = False

    def value(self, value: Any, context: Context) -> Any:
        self._values -= 1
        if isinstance(value, list):
            return self._list(value, context)
        if isinstance(value, dict):
            return self._dict(value, context)
        if value is None or isinstance(value, bool):
            return value
        shown = self._text(spelling(value), context)
        return value if shown == spelling(value) else shown

    def _list(self, value: list[Any], context: Context) -> list[Any]:
        shown: list[Any] = []
        for index, child, place in items(value, context):
            if self._is_full():
                return [*shown, f"…⟦{len(value) - index} more items⟧"]
            shown.append(self.value(child, place))
        return shown

    def _dict(self, value: dict[str, Any], context: Context) -> dict[str, Any]:
        shown: dict[str, Any] = {}
        for key, child, place in entries(value, context):
            if self._is_full():
                return {**shown, f"…⟦{len(value) - len(shown)} more keys⟧": None}
            if (name := self._text(key, ORDINARY)) in shown:  # two masked keys can read alike
                name += f"⟦key {len(shown) + 1}⟧"
            shown[name] = self.value(child, place)
        return shown

    def _is_full(self) -> bool:
        is_full = self._chars <= 0 or self._values <= 0
        self.truncated |= is_full
        return is_full

    def _text(self, text: str, context: Context) -> str:
        cut = min(len(text), max(self._chars, 0))
        hidden = [each for each in find_hidden(text[: cut + self._lookahead], context, self._repeats) if each[0] < cut]
        cut = max(cut, hidden[-1][1]) if hidden else cut
        self._chars -= cut
        shown = as_text(text[:cut], hidden, set(), crlf=is_crlf_text(text))
        if cut == len(text):
            return shown
        self.truncated = True
        return f"{shown}…⟦{len(text) - cut} more characters⟧"
