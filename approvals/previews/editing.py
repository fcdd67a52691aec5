"""Lets a reviewer edit arguments as JSON without seeing, losing or exposing their secrets."""

import json
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from approvals.previews.context import ORDINARY, Context, arguments_context, entries, items
from approvals.previews.invisible import visible_spans
from approvals.previews.redaction import Repeats, find_hidden, find_repeats, spelling
from approvals.previews.spans import MASK_TEXT, Escape, Lookalike, mask_label
from core import limits

# The steps to a value. For an object's key, the steps to the object and then None.
Place = tuple[str | int | None, ...]

_NUMBERED_MASK = re.compile(r"⟦masked [^⟦⟧]{1,200} #(\d{1,9})⟧")
# Large arguments are indented less deeply, or deep nesting would multiply their size.
_MOST_MARGINS = 200_000
_ADVICE = "Leave each mask as it was and where it was, or replace all of it with a new value."


class MaskError(ValueError):
    """An edit whose masks cannot be restored. The message is for the reviewer, and holds no secret."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem} {_ADVICE}")


@dataclass(frozen=True, slots=True)
class _Original:
    number: int
    place: Place
    value: Any = field(repr=False)


def _json_characters(text: str) -> str:
    return "".join(
        json.dumps(chr(span.code_point))[1:-1]
        if isinstance(span, Escape)
        else json.dumps(span.text, ensure_ascii=isinstance(span, Lookalike))[1:-1]
        for span in visible_spans(text)
    )


def _margins(value: Any, levels: int, depth: int = 1) -> int:
    """The characters that indenting this many levels adds."""
    if depth > levels or not isinstance(value, dict | list):
        return 0
    children = value.values() if isinstance(value, dict) else value
    return (len(value) + 1) * (2 * depth + 1) + sum(_margins(child, levels, depth + 1) for child in children)


class _Form:
    """The arguments as JSON text with numbered masks, and what each of those stands for."""

    def __init__(self, arguments: dict[str, Any], context: Context) -> None:
        self.originals: dict[str, _Original] = {}
        self._repeats = find_repeats(arguments, context)[0]
        self._levels = next((n for n in (limits.NESTING + 1, 2) if _margins(arguments, n) <= _MOST_MARGINS), 0)
        self.text = self._write(arguments, context, ())

    def _write(self, value: Any, context: Context, place: Place) -> str:
        if isinstance(value, dict):
            brackets = "{}"
            lines = [
                f"{self._scalar(key, ORDINARY, (*place, None), {})}: {self._write(child, at, (*place, key))}"
                for key, child, at in entries(value, context)
            ]
        elif isinstance(value, list):
            brackets = "[]"
            lines = [self._write(child, at, (*place, index)) for index, child, at in items(value, context)]
        else:
            return self._scalar(value, context, place, self._repeats)
        if not lines:
            return brackets
        if len(place) >= self._levels:
            return brackets[0] + ", ".join(lines) + brackets[1]
        margin = "\n" + "  " * len(place)
        return brackets[0] + ",".join(f"{margin}  {line}" for line in lines) + margin + brackets[1]

    def _scalar(self, value: Any, context: Context, place: Place, repeats: Repeats) -> str:
        text, hidden = spelling(value), find_hidden(value, context, repeats)
        if not hidden and not isinstance(value, str):
            return text
        parts = []
        position = 0
        for start, end, kind, notes in hidden:
            number = len(self.originals) + 1
            mask = f"⟦{mask_label(kind, end - start, notes)} #{number}⟧"
            secret = text[start:end] if isinstance(value, str) else value
            self.originals[mask] = _Original(number, place, secret)
            parts += [_json_characters(text[position:start]), mask]
            position = end
        return f'"{"".join(parts)}{_json_characters(text[position:])}"'


class _Restoration:
    def __init__(self, originals: dict[str, _Original]) -> None:
        self._originals = originals
        self._used: set[int] = set()
        # For each restored scalar, by its place and spelling: the start, end and number of its secrets.
        self._secrets: dict[tuple[Place, str], list[tuple[int, int, int]]] = {}

    def restore(self, value: Any, place: Place) -> Any:
        if isinstance(value, list):
            return [self.restore(child, (*place, index)) for index, child in enumerate(value)]
        if not isinstance(value, dict):
            return self._string(value, place) if isinstance(value, str) else value
        restored = {}
        for shown, child in value.items():
            key = self._string(shown, (*place, None))
            if key in restored:
                raise MaskError("A masked key is the same as another key of its object.")
            restored[key] = self.restore(child, (*place, key))
        return restored

    def _original(self, mask: re.Match[str], place: Place, previous: int) -> _Original:
        original = self._originals.get(mask[0])
        if original is None:
            raise MaskError(f"Mask #{mask[1]} was changed, or is not one of this call's masks.")
        if original.number in self._used:
            raise MaskError(f"Mask #{original.number} appears more than once.")
        if original.place != place or original.number < previous:
            raise MaskError(f"Mask #{original.number} was moved.")
        self._used.add(original.number)
        return original

    def _string(self, text: str, place: Place) -> Any:
        if MASK_TEXT.search(_NUMBERED_MASK.sub(" ", text)):
            raise MaskError("A mask is damaged, or some text looks like one.")
        parts = []
        secrets: list[tuple[int, int, int]] = []
        position = length = 0
        for mask in _NUMBERED_MASK.finditer(text):
            original = self._original(mask, place, secrets[-1][2] if secrets else 0)
            secret = spelling(original.value)
            start = length + mask.start() - position
            parts += [text[position : mask.start()], secret]
            position, length = mask.end(), start + len(secret)
            secrets.append((start, length, original.number))
            if not isinstance(original.value, str):
                if mask[0] != text:
                    raise MaskError(f"Mask #{original.number} stands for a number, so no text can join it.")
                self._secrets[place, secret] = secrets
                return original.value
        restored = "".join(parts) + text[position:]
        if secrets:
            self._secrets[place, restored] = secrets
        return restored

    def require_hidden(self, value: Any, context: Context, place: Place, repeats: Repeats) -> None:
        """Otherwise renaming `PASSWORD=` would be a way to reveal a value off the record."""
        if isinstance(value, dict):
            for key, child, at in entries(value, context):
                self.require_hidden(key, ORDINARY, (*place, None), {})
                self.require_hidden(child, at, (*place, key), repeats)
        elif isinstance(value, list):
            for index, child, at in items(value, context):
                self.require_hidden(child, at, (*place, index), repeats)
        elif secrets := self._secrets.get((place, spelling(value))):
            hidden = find_hidden(value, context, repeats)
            for start, end, number in secrets:
                before = bisect_right(hidden, start, key=lambda each: each[0])
                if not before or hidden[before - 1][1] < end:
                    raise MaskError(f"This edit would expose the value behind mask #{number}.")


def editable_json(
    arguments: dict[str, Any], *, secret_paths: Sequence[str] = (), public_paths: Sequence[str] = ()
) -> str:
    """The arguments as indented JSON, with numbered masks, and invisible characters as JSON escapes."""
    return _Form(arguments, arguments_context(secret_paths, public_paths)).text


def restore_masks(
    edited: dict[str, Any],
    *,
    original: dict[str, Any],
    secret_paths: Sequence[str] = (),
    public_paths: Sequence[str] = (),
) -> dict[str, Any]:
    """Put the values back into a parsed edit of `editable_json(original)`, or raise MaskError."""
    context = arguments_context(secret_paths, public_paths)
    restoration = _Restoration(_Form(original, context).originals)
    restored: dict[str, Any] = restoration.restore(edited, ())
    restoration.require_hidden(restored, context, (), find_repeats(restored, context)[0])
    return restored
