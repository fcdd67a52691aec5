"""Finds characters that a reader cannot see or would misread, and makes them visible."""

import heapq
import re
from collections.abc import Iterable
from functools import lru_cache

from approvals.previews.lookalikes import find_lookalikes
from approvals.previews.spans import Caution, Escape, Lookalike, Plain, Span

_DIRECTION = r"\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"
_CONTROLS = r"\x00-\x08\x0b-\x1f\x7f-\x9f"
_SPACES = r"\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u2800\u3000"
_FILLERS = r"\u115f\u1160\u17b4\u17b5\u3164\uffa0\U0001d159"
_FORMATS = (
    r"\xad\u034f\u180b-\u180f\u200b-\u200d\u2060-\u206f\ufe00-\ufe0f\ufeff\ufff0-\ufffc"
    r"\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a"
)
# Surrogates, private use, noncharacters, and everything from the tags' plane upwards.
_GLYPHLESS = r"\ud800-\uf8ff\ufdd0-\ufdef\ufffe\uffff\U000e0000-\U0010ffff"
_INVISIBLE = _DIRECTION + _CONTROLS + _SPACES + _FILLERS + _FORMATS + _GLYPHLESS

# Our markers' opening brackets and their doubles. Escaping the runner's makes every marker ours.
_MASK_BRACKETS = "\u27e6\u301a"
_ESCAPE_BRACKETS = "\u27e8\u2329\u3008"

_JOINING = r"[\u0620-\u06ff\u0710-\u08ff\u0900-\u0dff\u1000-\u109f\u1780-\u17b3\u17b6-\u17d3\u1820-\u18aa]"
_EMOJI = (
    r"[\xa9\xae\u203c\u2049\u2122\u2139\u2194-\u21aa\u231a-\u2328\u23cf-\u23fa\u24c2\u25aa-\u27bf\u2934\u2935"
    r"\u2b05-\u2b55\u3030\u303d\u3297\u3299\U0001f000-\U0001faff]"
)
# Where ordinary writing needs one of them. Each is tried just after the character, and admits only one
# in a row, so that a run of them cannot carry a message.
_ORDINARY = "|".join(
    [
        rf"(?<={_JOINING}[\u200c\u200d])(?![0-9A-Za-z])",
        rf"(?<={_EMOJI}[\ufe0e\ufe0f])",
        rf"(?<={_EMOJI}\u200d)(?={_EMOJI})",
        rf"(?<={_EMOJI}\ufe0f\u200d)(?={_EMOJI})",
        r"(?<=[0-9#*]\ufe0f)(?=\u20e3)",
        r"(?<=[\u1820-\u18aa][\u180b-\u180f])",
        r"(?<=[\u3001-\u30ff\u4e00-\u9fff]\u3000)",
        rf"(?<=[{_ESCAPE_BRACKETS}])(?!\w[^\w\n]\w{{4,6}}[\u27e9\u232a\u3009])",
    ]
)
# England, Scotland and Wales are the only flags spelt with tags; any other tags are hidden text.
_FLAG_TAGS = "|".join(
    "".join(chr(0xE0000 + ord(letter)) for letter in f"{region}\x7f") for region in ("beng", "bsct", "bwls")
)
_CANDIDATE = f"[{_INVISIBLE}{_MASK_BRACKETS}{_ESCAPE_BRACKETS}]"
_UNLESS_ORDINARY = rf"(?:(?<=[\x00-\xff])|(?<=\U0001f3f4\U000e0067)(?:{_FLAG_TAGS})|(?!{_ORDINARY}))"
_SUSPECT = re.compile(f"({_CANDIDATE}{_UNLESS_ORDINARY})")
# A CR after a backslash stays suspect: the line seems to continue, while a shell starts a new command.
_SUSPECT_IN_CRLF = re.compile(rf"({_CANDIDATE}(?!(?<=\r)(?<!\\\r)\n){_UNLESS_ORDINARY})")
_DIRECTION_CONTROL = re.compile(f"[{_DIRECTION}]")


@lru_cache(maxsize=1024)
def _span(found: str) -> Escape | Plain:
    if len(found) > 1:
        return Plain(found)  # a flag's tags
    if found in _MASK_BRACKETS + _ESCAPE_BRACKETS:
        return Escape(ord(found), (Caution.IMITATED_MARKER,))
    if _DIRECTION_CONTROL.match(found):
        return Escape(ord(found), (Caution.DIRECTION_CONTROLS, Caution.INVISIBLE_CHARACTERS))
    return Escape(ord(found), (Caution.INVISIBLE_CHARACTERS,))


def uses_crlf(text: str) -> bool:
    """Whether it has line breaks, and all of them are CRLF."""
    return "\r\n" in text and text.count("\r\n") == text.count("\n")


def make_visible(text: str, warnings: set[Caution], *, crlf: bool = False) -> str:
    """Return the text with visible escapes, and add what it calls for to `warnings`. With `crlf`, line ends stay."""
    if text.isascii() and text.isprintable():
        return text
    if not text.isascii() and any(find_lookalikes(text)):
        warnings.add(Caution.LOOKALIKE_LETTERS)
    parts = (_SUSPECT_IN_CRLF if crlf else _SUSPECT).split(text)
    if len(parts) == 1:
        return text
    found = parts[1::2]
    shown = {}
    for each in set(found):
        span = _span(each)
        shown[each] = span.text
        if isinstance(span, Escape):
            warnings.update(span.warnings)
    parts[1::2] = map(shown.__getitem__, found)
    return "".join(parts)


def visible_spans(text: str, *, crlf: bool = False) -> list[Span]:
    suspects = (_SUSPECT_IN_CRLF if crlf else _SUSPECT).finditer(text)
    marked: Iterable[tuple[int, Span]] = ((match.start(), _span(match[0])) for match in suspects)
    if words := [(match.start(), Lookalike(match[0])) for match in find_lookalikes(text)]:
        marked = heapq.merge(marked, words, key=lambda each: each[0])
    spans: list[Span] = []
    position = 0
    for start, span in marked:
        if not isinstance(span, Plain):
            if start > position:
                spans.append(Plain(text[position:start]))
            spans.append(span)
            position = start + (1 if isinstance(span, Escape) else len(span.text))
    if position < len(text):
        spans.append(Plain(text[position:]))
    return spans


def contains_invisible(text: str) -> bool:
    warnings: set[Caution] = set()
    make_visible(text, warnings)
    return Caution.INVISIBLE_CHARACTERS in warnings
