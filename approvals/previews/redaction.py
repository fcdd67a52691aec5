"""Decides which characters of one value are hidden, and renders the value as text or as spans."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from approvals.previews.assignments import AUTH_SCHEME, find_assignments, follows_a_scheme
from approvals.previews.commands import find_in_commands
from approvals.previews.context import ORDINARY, Context, entries, is_unremarkable, items
from approvals.previews.invisible import make_visible, uses_crlf, visible_spans
from approvals.previews.pem_and_urls import find_private_keys, find_url_passwords
from approvals.previews.shell import hidden_in
from approvals.previews.spans import Caution, Escape, Mask, Span, mask_label
from approvals.previews.values import Secrecy, weigh
from core.token_shapes import find_tokens

# Start, end, kind and warnings.
Hidden = tuple[int, int, str, tuple[Caution, ...]]
# The kind of each secret that is to be hidden wherever it appears again.
Repeats = dict[str, str]

# Most keys and values are one short word, which can be neither a token nor an assignment.
_SHORT_WORD = re.compile(r"[\w.-]{0,14}")
_SHORTEST_REPEAT = 6
# Each costs a pass over all of the call's text.
_MOST_REPEATS = 32
# Windows editors start a file with this, so in CRLF text it is shown without a warning.
_BYTE_ORDER_MARK = Escape(0xFEFF, ())
_PLAIN_WORD = re.compile(r"[A-Za-z][a-z]{0,11}|[A-Z]{1,12}")


def spelling(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value) if value is None or isinstance(value, bool) else repr(value)


def is_crlf_text(value: Any) -> bool:
    """Whether an argument is a Windows file's text. A single CRLF inside a value more often smuggles in a header."""
    return isinstance(value, str) and uses_crlf(value) and (value.endswith("\n") or value.count("\n") > 1)


def are_crlf_files(change: dict[str, Any]) -> bool:
    """Where line endings change or are mixed, each CR is part of what the reviewer must see."""
    sides = [side for side in (change.get("before"), change.get("after")) if isinstance(side, str) and "\n" in side]
    return bool(sides) and all(map(uses_crlf, sides))


def _whole_secret(value: Any, context: Context) -> Hidden | None:
    if not context.kind or value is None or isinstance(value, bool):
        return None
    text = spelling(value)
    scheme = context.kind == "authorization" and AUTH_SCHEME.match(text, context.shown)
    start = scheme.end() if scheme else context.shown
    secrecy = Secrecy.GUESS if context.guess else Secrecy.SURE
    if context.name:
        secrecy = weigh(context.name, context.kind, text[start:])
    if secrecy == Secrecy.NONE and context.name.lower() == "password" and not text.startswith(("${", "{{"), start):
        secrecy = Secrecy.SURE  # a poor password, such as `none`, is still one
    if start >= len(text) or secrecy == Secrecy.NONE:
        return None
    is_guess = secrecy == Secrecy.GUESS and not follows_a_scheme(text, start, len(text))
    return start, len(text), context.kind, hidden_in(text[start:]) + ((Caution.MASKED_GUESS,) if is_guess else ())


def _whole_secrets(value: Any, context: Context) -> Iterator[tuple[str, str]]:
    for _, child, place in entries(value, context) if isinstance(value, dict) else items(value, context):
        if isinstance(child, dict | list):
            if not is_unremarkable(child, place):
                yield from _whole_secrets(child, place)
        elif place.kind and (whole := _whole_secret(child, place)):
            secret = spelling(child)[whole[0] :]
            # Beside a real secret, `credentials` often holds a user, a region or a type.
            sure = not place.name or place.kind not in ("credential", "authorization", "cookie") or len(secret) >= 20
            if sure and len(secret) >= _SHORTEST_REPEAT and "\n" not in secret:
                yield secret, place.kind


def find_repeats(arguments: dict[str, Any], context: Context) -> tuple[Repeats, Repeats]:
    """The secrets to hide again in what the call does, and those to hide again in what the agent says.

    The first leave out commands, paths and plain words, or a runner could hide any of them by also
    sending it as a password.
    """
    in_words = dict(islice(_whole_secrets(arguments, context), _MOST_REPEATS))
    in_deeds = {
        secret: kind for secret, kind in in_words.items() if not hidden_in(secret) and not _PLAIN_WORD.fullmatch(secret)
    }
    return in_deeds, in_words


def _find(text: str, repeats: Repeats) -> list[Hidden]:
    """Each find has at most one warning here. Of two that start together, the surer comes first."""
    sure = [*find_tokens(text)]
    if "://" in text and "@" in text:
        sure += find_url_passwords(text)
    if "PRIVATE KEY" in text:
        sure += find_private_keys(text)
    found: list[Hidden] = [(*each, ()) for each in sure]
    for start, end, kind, secrecy in chain(find_assignments(text), find_in_commands(text)):
        found.append((start, end, kind, (Caution.MASKED_GUESS,) if secrecy == Secrecy.GUESS else ()))
    for secret, kind in repeats.items():
        end = 0
        while (start := text.find(secret, end)) >= 0:
            end = start + len(secret)
            found.append((start, end, kind, (Caution.MASKED_REPEAT,)))
    return sorted(found, key=lambda each: (each[0], bool(each[3])))


def find_hidden(value: Any, context: Context = ORDINARY, repeats: Repeats | None = None) -> list[Hidden]:
    """The ranges of a scalar's spelling to hide, in order and apart."""
    if context.kind and (whole := _whole_secret(value, context)):
        return [whole]
    if not isinstance(value, str) or (not repeats and _SHORT_WORD.fullmatch(value)):
        return []
    merged: list[Hidden] = []
    for start, end, kind, notes in _find(value, repeats or {}):
        if not merged or start >= merged[-1][1]:
            merged.append((start, end, kind, notes))
        elif end > merged[-1][1]:
            first, _, first_kind, earlier = merged[-1]
            merged[-1] = (first, end, first_kind, tuple(dict.fromkeys(earlier + notes)))
    return [(start, end, kind, hidden_in(value[start:end]) + notes) for start, end, kind, notes in merged]


def _opens_with_a_mark(text: str, hidden: Sequence[Hidden]) -> bool:
    return text.startswith("\ufeff") and not (hidden and hidden[0][0] == 0)


def as_text(text: str, hidden: Sequence[Hidden], warnings: set[Caution], *, crlf: bool = False) -> str:
    """The same as joining `as_spans`, without an object for each piece. Adds to `warnings`."""
    parts = [_BYTE_ORDER_MARK.text] if crlf and _opens_with_a_mark(text, hidden) else []
    position = len(parts)
    for start, end, kind, notes in hidden:
        parts.append(make_visible(text[position:start], warnings, crlf=crlf))
        parts.append(f"⟦{mask_label(kind, end - start, notes)}⟧")
        warnings.update(notes)
        position = end
    parts.append(make_visible(text[position:], warnings, crlf=crlf))
    return "".join(parts)


def as_spans(
    text: str, hidden: Sequence[Hidden], address: str, position: int = 0, stop: int | None = None, *, crlf: bool = False
) -> tuple[Span, ...]:
    spans: list[Span] = [_BYTE_ORDER_MARK] if crlf and not position and _opens_with_a_mark(text, hidden) else []
    position += len(spans)
    for start, end, kind, notes in hidden:
        spans += visible_spans(text[position:start], crlf=crlf)
        spans.append(Mask(kind, text[start:end], notes, f"{address}:{start}"))
        position = end
    return (*spans, *visible_spans(text[position:stop], crlf=crlf))
