"""Predicts the bytes that Claude Code's Write and Edit leave in a file.

Edit is not a plain replacement. The rules here are those that Claude Code 2.1.358 was seen to follow, and
`make test-hosts` compares them with the real program.
"""

import codecs
import re
from collections.abc import Iterator
from itertools import takewhile

_BOM = "\ufeff"
_SAMPLE = 4096
_STRAIGHT_QUOTES = str.maketrans("\u201c\u201d\u2018\u2019", "\"\"''")
# A quote opens at the start of the text, or after white space, an opening bracket or a dash.
_OPENS = r"(?<![^ \t\r\n(\[{\u2013\u2014])"


def written(before: bytes, content: str) -> bytes:
    """Write keeps the file's encoding and byte order mark, unless it empties the file."""
    encoding = _encoding(before)
    if content and before.startswith(_BOM.encode(encoding)) and not content.startswith(_BOM):
        content = _BOM + content
    return content.encode(encoding)


def edited(before: bytes, old: str, new: str, *, everywhere: bool) -> bytes:
    """Raises ValueError, with a reason that quotes none of the file, for an edit that Claude Code would refuse."""
    encoding = _encoding(before)
    try:
        text = before.decode(encoding)
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 or UTF-16 text") from None
    mark = _BOM if text.startswith(_BOM) else ""
    result = mark + _replaced(text.removeprefix(mark).replace("\r\n", "\n"), old, new, everywhere)
    return _with_line_ends_of(text, result).encode(encoding)


def _encoding(content: bytes) -> str:
    return "utf-16-le" if content.startswith(codecs.BOM_UTF16_LE) else "utf-8"


def _replaced(text: str, old: str, new: str, everywhere: bool) -> str:
    if not old:
        if text.strip():
            raise ValueError("the text to replace is empty")
        return new
    if old not in text:
        start = text.translate(_STRAIGHT_QUOTES).find(old.translate(_STRAIGHT_QUOTES))
        if start < 0:
            raise ValueError("the text to replace is not in it")
        old = text[start : start + len(old)]
        new = _with_quotes_of(old, new)
    if not everywhere and text.count(old) > 1:
        raise ValueError("the text to replace is in it more than once")
    # A deletion takes the line end after it, even if that joins two lines. Other matches then stay.
    if not new and not old.endswith("\n") and f"{old}\n" in text:
        old += "\n"
    return text.replace(old, new, -1 if everywhere else 1)


def _with_quotes_of(found: str, new: str) -> str:
    """Where straight quotes matched curly ones, the replacement's quotes of that kind are curled."""
    for straight, opening, closing in [('"', "\u201c", "\u201d"), ("'", "\u2018", "\u2019")]:
        if opening in found or closing in found:
            new = re.sub(_OPENS + straight, opening, new).replace(straight, closing)
    return new


def _with_line_ends_of(original: str, result: str) -> str:
    """In a file that mixes line ends, unchanged lines keep theirs.

    New lines get CRLF only if the start of the file mostly has it, as do all the lines that they replace.
    """
    if "\r\n" not in original:
        return result
    result = result.replace("\r\n", "\n")
    if original.count("\r\n") == original.count("\n"):
        return result.replace("\n", "\r\n")
    sample = original[:_SAMPLE]
    mostly_crlf = 2 * sample.count("\r\n") > sample.count("\n")
    old, new = _lines(original), _lines(result)
    kept: list[str] = []
    position = 0
    for start, stop, lines in _hunks([line.replace("\r\n", "\n") for line in old], new):
        # An insertion, or a last line with no end, goes by the line before it.
        models = [line for line in old[start:stop] if line.endswith("\n")] or [old[max(start - 1, 0)]]
        use_crlf = mostly_crlf and all(line.endswith("\r\n") for line in models)
        kept += old[position:start]
        kept += [line.replace("\n", "\r\n") for line in lines] if use_crlf else lines
        position = stop
    return "".join(kept + old[position:])


def _hunks(old: list[str], new: list[str]) -> Iterator[tuple[int, int, list[str]]]:
    """Each range of `old` that changes, and the lines that take its place."""
    from difflib import SequenceMatcher  # only a file that mixes line ends needs it

    # difflib is slow and inexact on many repeated lines, so it gets only the part between the first and last change.
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    for kind, start, stop, new_start, new_stop in SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            yield head + start, head + stop, new[new_start:new_stop]


def _shared_start(first: list[str], second: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, first, second)))


def _lines(text: str) -> list[str]:
    # `splitlines` would also break at a lone CR, a form feed and the like.
    return re.findall(r"[^\n]*\n|[^\n]+", text)
