"""Keeps masked values out of explanations.

A parser unquotes, joins and lower-cases what it reads, so a secret could not be found again in its results. It is given
a plain word in place of each mask, and the masks are put back wherever those words come out.
"""

import re
import secrets

from approvals import previews
from approvals.previews import Escape, Mask, Plain, Span, Text

_LONGEST = 300


class Placeholders:
    def __init__(self) -> None:
        # Random, so that a runner cannot write one.
        self._stem = f"m{secrets.token_hex(6)}"
        self._masks: list[Mask] = []

    def hide(self, text: Text) -> str:
        """The runner's text, with a placeholder for each mask."""
        return "".join(map(self._spelling, text.spans))

    def show(self, text: str) -> Text:
        """Text that came from `hide`, as a page shows it. A long one is cut, and says so."""
        spans: list[Span] = []
        room = _LONGEST
        for n, piece in enumerate(re.split(rf"{self._stem}n([0-9]+)x", text, flags=re.IGNORECASE)):
            is_mask = n % 2 == 1
            if room < (1 if is_mask else len(piece)):
                start = () if is_mask else previews.split_revealed(piece[:room]).spans
                return Text((*spans, *start, Plain(" … (cut: the whole text is under Arguments)")))
            spans += [self._masks[int(piece)]] if is_mask else previews.split_revealed(piece).spans
            room = max(0, room - (30 if is_mask else len(piece)))
        return Text(tuple(spans))

    def _spelling(self, span: Span) -> str:
        if isinstance(span, Mask):
            self._masks.append(span)
            return f"{self._stem}n{len(self._masks) - 1}x"
        return chr(span.code_point) if isinstance(span, Escape) else span.text
