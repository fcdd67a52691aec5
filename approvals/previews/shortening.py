"""Fits masked text into a row, a card or a subject line."""

from approvals.previews.spans import MARKER

_LONGEST_MARKER = 200


def shorten(text: str, limit: int, *, start: int = 0) -> str:
    """Cut text that is already masked to at most `limit` characters, the last of which say so.

    A mask or an escape is kept whole or left out. Where the count does not fit, the notice is `…`. With `start`, about
    that many characters are also left out at the front, behind a notice that the limit does not count.
    """
    if limit < 1:
        raise ValueError("The limit must be at least 1, to leave room to say that the text was cut.")
    if start := _outside_markers(text, start):
        return f"⟦{start} earlier characters⟧…{shorten(text[start:], limit)}"
    if len(text) <= limit:
        return text
    room = limit - len(_cut_notice(len(text)))
    cut = _outside_markers(text, room if room >= 0 else limit - 1)
    return text[:cut] + (_cut_notice(len(text) - cut) if room >= 0 else "…")


def _outside_markers(text: str, cut: int) -> int:
    for marker in MARKER.finditer(text, max(0, cut - _LONGEST_MARKER), cut + _LONGEST_MARKER):
        if marker.start() < cut < marker.end():
            return marker.start()
    return cut


def _cut_notice(count: int) -> str:
    return f"…⟦{count} more characters⟧"
