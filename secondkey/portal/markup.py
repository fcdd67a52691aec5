"""Previews as HTML. Every character of a runner's text reaches a page through `escape` in this module."""

import re
from collections.abc import Iterator
from html import escape

from django.utils.html import format_html
from django.utils.safestring import SafeString

from approvals import previews
from approvals.previews import MARKER, Escape, Lookalike, Mask, Span, Text

_SHELL = re.compile(r"(&&|\|\||\$\(|[;|&`<>]+|\bsudo\b)")
_SQL = re.compile(
    r"(;|\b(?:select|from|where|join|insert|into|values|update|set|delete|drop|truncate|alter|create|table|grant"
    r"|revoke|union|and|or|not|limit|order by|group by|returning)\b)",
    re.IGNORECASE,
)
_SQL_START = re.compile(r"\s*(?:select|insert|update|delete|drop|truncate|alter|create|grant|with)\s", re.IGNORECASE)
_COMMAND_KEYS = {"command", "cmd", "script", "shell"}
_SQL_KEYS = {"sql", "query", "statement"}
PROSE_KEYS = {"body", "message", "text", "subject", "description", "comment", "note", "summary"}
# Unquoted, such a string would pass for a number, a boolean, null or nothing, or its edges would not show.
_NEEDS_QUOTES = re.compile(r"\A(?:|-?\d[\d.eE+-]*|true|false|null|\{\}|\[\])\Z|\A\s|[ \t]\Z")
_MASK = re.compile(r"(⟦[^⟦⟧]*⟧)")
_LINE_BREAK = re.compile(r"\r?\n")
_PIECE_CHARS = 500
# It never parts a CRLF.
_PIECE = re.compile(rf".{{1,{_PIECE_CHARS}}}(?:\Z|(?<=[ \n]))|.{{1,{_PIECE_CHARS}}}\n?", re.DOTALL)
_SAID_ROOM = 20_000


def spans(text: Text, *, revealable: bool = False, stress: re.Pattern[str] | None = None) -> SafeString:
    """With `revealable`, each mask is a button of the page's form `reveal`."""
    return SafeString("".join(_span(span, revealable, stress) for span in text.spans))


def spans_within(
    text: Text, room: int, start: int = 0, *, revealable: bool = False, stress: re.Pattern[str] | None = None
) -> tuple[SafeString, int | None]:
    """The text from character `start` on, in about `room` characters of HTML. Also where it was cut, if it was."""
    parts: list[str] = []
    for position, span in _pieces(text, start):
        if room <= 0:
            return SafeString("".join(parts)), position
        parts.append(_span(span, revealable, stress))
        room -= len(parts[-1])
    return SafeString("".join(parts)), None


def start_of(text: Text, room: int) -> SafeString:
    """For a text that can be read whole elsewhere."""
    html, stop = spans_within(text, room)
    return (
        html
        if stop is None
        else format_html('{}<span class="cut">…⟦{} more characters⟧</span>', html, text.length - stop)
    )


def _pieces(text: Text, start: int) -> Iterator[tuple[int, Span]]:
    """Each span with its position, and a long one in pieces that end between words where they can."""
    position = 0
    for span in text.spans:
        if isinstance(span, Mask | Escape):
            if position + span.length > start:
                yield position, span
        elif position >= start and span.length <= _PIECE_CHARS:
            yield position, span
        else:
            for piece in _PIECE.finditer(span.text, min(max(start - position, 0), span.length)):
                yield position + piece.start(), type(span)(piece[0])
        position += span.length


def _span(span: Span, revealable: bool, stress: re.Pattern[str] | None) -> str:
    if isinstance(span, Mask):
        return _mask(span, revealable)
    if isinstance(span, Escape | Lookalike):
        return f'<span class="escape" title="{escape(span.name)}">{escape(span.text)}</span>'
    plain = span.text.replace("\r\n", "\n")
    pieces = enumerate(stress.split(plain) if stress else [plain])
    return "".join(f"<b>{escape(piece)}</b>" if index % 2 else escape(piece) for index, piece in pieces)


def said(text: str) -> SafeString:
    """Free text from outside the call, such as a run's title: masked, and unable to reorder what is around it."""
    return SafeString(f"<bdi>{start_of(previews.split_text(text), _SAID_ROOM)}</bdi>")


def revealed(secret: str) -> SafeString:
    """All of it. Where marking each escape would take too much room, the later ones are plain text."""
    text = previews.split_revealed(secret)
    html, stop = spans_within(text, _SAID_ROOM)
    return html if stop is None else SafeString(html + escape("".join(each.text for _, each in _pieces(text, stop))))


def flat(text: str) -> SafeString:
    """A string of a stored preview, in which the runner could not have forged a marker."""
    parts = []
    for index, piece in enumerate(MARKER.split(text)):
        if index % 2:
            kind = "escape" if piece[0] == "⟨" else "mask" if piece.startswith("⟦masked") else "cut"
            parts.append(f'<span class="{kind}">{escape(piece)}</span>')
        else:
            parts.append(_LINE_BREAK.sub(_line_break, escape(piece)))
    return SafeString("".join(parts))


def _line_break(ending: re.Match[str]) -> str:
    return f'<span class="cut">{"↵" if len(ending[0]) == 1 else "␍↵"}</span> '


def typed(text: str) -> SafeString:
    """Text from an edit form, which holds masks and may hold anything else."""
    pieces = enumerate(_MASK.split(text))
    return SafeString("".join(flat(each) if odd % 2 else spans(previews.split_revealed(each)) for odd, each in pieces))


def needs_quotes(text: str) -> bool:
    return _NEEDS_QUOTES.search(text) is not None


def stress_for(key: str, text: Text) -> re.Pattern[str] | None:
    """What to set in bold in the value of this key."""
    if key in _COMMAND_KEYS:
        return _SHELL
    return _SQL if key in _SQL_KEYS and _SQL_START.match(str(text)) else None


def _mask(mask: Mask, revealable: bool) -> str:
    classes = "mask suspect" if mask.warnings else "mask"
    if not revealable:
        return f'<span class="{classes}">{escape(mask.text)}</span>'
    return (
        f'<button class="{classes}" form="reveal" name="address" value="{escape(mask.address)}"'
        f' title="Reveal. This goes on the record.">{escape(mask.text)}</button>'
    )
