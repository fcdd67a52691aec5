"""Previews as HTML. Every character of a runner's text reaches a page through `escape` in this module."""

import re
from html import escape

from django.utils.safestring import SafeString

from approvals import previews
from approvals.previews import MARKER, Array, Escape, Lookalike, Mask, Node, Object, Text

_SHELL = re.compile(r"(&&|\|\||\$\(|[;|&`<>]+|\bsudo\b)")
_SQL = re.compile(
    r"(;|\b(?:select|from|where|join|insert|into|values|update|set|delete|drop|truncate|alter|create|table|grant"
    r"|revoke|union|and|or|not|limit|order by|group by|returning)\b)",
    re.IGNORECASE,
)
_SQL_START = re.compile(r"\s*(?:select|insert|update|delete|drop|truncate|alter|create|grant|with)\s", re.IGNORECASE)
_COMMAND_KEYS = {"command", "cmd", "script", "shell"}
_SQL_KEYS = {"sql", "query", "statement"}
_PROSE_KEYS = {"body", "message", "text", "subject", "description", "comment", "note", "summary"}
# Unquoted, such a string would pass for a number, a boolean, null or nothing, or its edges would not show.
_NEEDS_QUOTES = re.compile(r"\A(?:|-?\d[\d.eE+-]*|true|false|null|\{\}|\[\])\Z|\A\s|[ \t]\Z")
_MASK = re.compile(r"(⟦[^⟦⟧]*⟧)")
_LINE_BREAK = re.compile(r"\r?\n")
_LONG = 300


def spans(text: Text, *, revealable: bool = False, stress: re.Pattern[str] | None = None) -> SafeString:
    """With `revealable`, each mask is a button of the page's form `reveal`."""
    parts = []
    for span in text.spans:
        if isinstance(span, Mask):
            parts.append(_mask(span, revealable))
        elif isinstance(span, Escape | Lookalike):
            parts.append(f'<span class="escape" title="{escape(span.name)}">{escape(span.text)}</span>')
        else:
            plain = span.text.replace("\r\n", "\n")
            pieces = enumerate(stress.split(plain) if stress else [plain])
            parts += [f"<b>{escape(piece)}</b>" if index % 2 else escape(piece) for index, piece in pieces]
    return SafeString("".join(parts))


def said(text: str) -> SafeString:
    """Free text from outside the call, such as a run's title: masked, and unable to reorder what is around it."""
    return SafeString(f"<bdi>{spans(previews.split_text(text))}</bdi>")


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


def tree(node: Node, revealable: bool = False, key: str = "") -> SafeString:
    """All of a value, laid out to be read. `key` only chooses a typeface and what to stress."""
    if isinstance(node, Text):
        return SafeString(_value(node, revealable, key))
    if isinstance(node, Object) and node.entries:
        rows = "".join(
            f"<div><dt><bdi>{spans(name, revealable=revealable)}</bdi></dt>"
            f"<dd>{tree(child, revealable=revealable, key=str(name).lower())}</dd></div>"
            for name, child in node.entries
        )
        return SafeString(f'<dl class="tree">{rows}</dl>')
    if isinstance(node, Array) and node.items:
        is_words = all(isinstance(each, Text) and not _is_long(str(each), 80) for each in node.items)
        items = "".join(f"<li>{tree(each, revealable=revealable)}</li>" for each in node.items)
        return SafeString(f'<ol class="{"words" if is_words else "items"}">{items}</ol>')
    return SafeString(f'<div class="value literal">{"{}" if isinstance(node, Object) else "[]"}</div>')


def _is_long(text: str, limit: int) -> bool:
    return len(text) > limit or "\n" in text


def _value(text: Text, revealable: bool, key: str) -> str:
    plain, classes, stress = str(text), ["value"], None
    if text.literal:
        classes.append("literal")
    elif needs_quotes(plain):
        classes.append("quoted")
    if key in _COMMAND_KEYS:
        stress = _SHELL
    elif key in _SQL_KEYS and _SQL_START.match(plain):
        stress = _SQL
    is_prose = key in _PROSE_KEYS and not text.literal
    if is_prose:
        classes.append("prose")
    if stress or _is_long(plain, 120):
        classes.append("block")
    html = spans(text, revealable=revealable, stress=stress)
    lines, size = plain.count("\n") + 1, ""
    if len(plain) > _LONG or lines > 8:
        # Says up front how much there is, so that padding cannot make the start pass for the whole.
        amount = f"{lines:,} lines" if lines > 1 else f"{len(plain):,} characters"
        size = f'<p class="size">{amount}, all shown</p>'
    if text.crlf:
        size += '<p class="size">Lines end in CRLF.</p>'
    return f'{size}<div class="{" ".join(classes)}" dir="{"auto" if is_prose else "ltr"}">{html}</div>'


def _mask(mask: Mask, revealable: bool) -> str:
    classes = "mask suspect" if mask.warnings else "mask"
    if not revealable:
        return f'<span class="{classes}">{escape(mask.text)}</span>'
    return (
        f'<button class="{classes}" form="reveal" name="address" value="{escape(mask.address)}"'
        f' title="Reveal. This goes on the record.">{escape(mask.text)}</button>'
    )
