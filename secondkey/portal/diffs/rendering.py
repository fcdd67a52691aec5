"""One file's diff as HTML. A runner's text passes through `markup.spans`, and nothing else here is theirs."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, islice
from urllib.parse import urlencode

from django.utils.html import format_html
from django.utils.safestring import SafeString

from approvals.content.diffs import Block, FileDiff
from approvals.previews import Lines, Lookalike, Plain, Span, Text
from secondkey.portal import markup
from secondkey.portal.diffs import colours
from secondkey.portal.diffs.layout import LINE_CHARACTERS, LINE_MARKS, Gap, SizeBudget, lay_out

# Past this, the rest of one answer goes without syntax colours.
_COLOUR_SECONDS = 0.25
_LONGEST_WORD = 50
_SIGNS = {"del": "\N{MINUS SIGN}", "add": "+", "same": ""}


@dataclass
class RenderContext:
    """What the files of one HTTP response share: a size budget, and a deadline for syntax colours."""

    room: SizeBudget
    revealable: bool
    colour_until: float

    @classmethod
    def new(cls, *, revealable: bool) -> "RenderContext":
        return cls(SizeBudget(), revealable, time.monotonic() + _COLOUR_SECONDS)


class FileRenderer:
    def __init__(self, diff: FileDiff, url: str, context: RenderContext) -> None:
        self._diff, self._url, self._context = diff, url, context
        self._lexer = colours.lexer_for(str(diff.change.path))

    def rows(self, within: Gap | None = None) -> SafeString:
        parts = lay_out(self._diff, self._context.room, within)
        return SafeString("".join(self._gap(part) if isinstance(part, Gap) else self._block(part) for part in parts))

    def rest_of_line(self, side: str, number: int, start: int, *, unchanged: bool) -> SafeString:
        return SafeString(self._code(side, number, self._spans(side, number), set(), start, unchanged=unchanged))

    def _gap(self, gap: Gap) -> str:
        query = {"start": gap.start, "stop": gap.stop, "unchanged": int(gap.unchanged)}
        if gap.unchanged:
            return self._button(query, f"Show {len(gap):,} unchanged line{'s' if len(gap) > 1 else ''}")
        return self._button(query, f"More changes follow: show the next of {len(gap):,} rows")

    def _button(self, query: Mapping[str, object], label: str) -> str:
        classes = "gap" if query["unchanged"] else "gap unseen"  # Approve waits for every `unseen` gap
        template = '<button type="button" class="{}" hx-get="{}" hx-target="this" hx-swap="outerHTML">{}</button>'
        return format_html(template, classes, f"{self._url}?{urlencode(query)}", label)

    def _block(self, block: Block) -> str:
        """Old lines, then new ones. The stylesheet either stacks the two, or sets them side by side."""
        old = {number: self._spans("before", number) for number in block.old}
        if block.same:
            codes = [self._code("before", number, spans, set(), unchanged=True) for number, spans in old.items()]
            lines = [_line("old", "same", *each) for each in zip(block.old, block.new, codes, strict=True)]
            lines += [_line("new", "same", None, *each) for each in zip(block.new, codes, strict=True)]
        else:
            new = {number: self._spans("after", number) for number in block.new}
            removed, added = colours.changed_words(old, new)
            lines = [_line("old", "del", at, None, self._code("before", at, old[at], removed[at])) for at in old]
            lines += [_line("new", "add", None, at, self._code("after", at, new[at], added[at])) for at in new]
        return f'<div class="block">{"".join(lines)}</div>'

    def _spans(self, side: str, number: int) -> tuple[Span, ...]:
        lines: Lines = getattr(self._diff.change, side)
        return tuple(piece for span in lines[number].spans for piece in _broken_up(span))

    def _code(
        self,
        side: str,
        number: int,
        spans: tuple[Span, ...],
        changed: set[int],
        start: int = 0,
        *,
        unchanged: bool = False,
    ) -> str:
        text = colours.flat(spans)
        stop = min(len(text), start + LINE_CHARACTERS, *islice(_marks(spans, start), LINE_MARKS, LINE_MARKS + 1))
        lexer = self._lexer if time.monotonic() < self._context.colour_until else None
        classes = colours.syntax(text, lexer) if start == 0 and stop == len(text) else [""] * (stop - start)
        for at in changed:
            if at < stop:
                classes[at] += " word"
        html = []
        for names, piece in _pieces(spans, classes, start):
            inner = markup.spans(Text((piece,)), revealable=self._context.revealable)
            html.append(f'<span class="{names}">{inner}</span>' if names else inner)
        if stop < len(text):
            label = f"This line goes on: show the next of {len(text) - stop:,} characters"
            html.append(self._button({"side": side, "line": number, "start": stop, "unchanged": int(unchanged)}, label))
        return "".join(html)


def _broken_up(span: Span) -> Iterable[Span]:
    """A marked word takes one position however long it is, so a long one is taken as several."""
    if not isinstance(span, Lookalike):
        return (span,)
    return (Lookalike(span.text[at : at + _LONGEST_WORD]) for at in range(0, len(span.text), _LONGEST_WORD))


def _marks(spans: tuple[Span, ...], start: int) -> Iterator[int]:
    """The positions of the spans that are not plain text, from `start` on."""
    at = 0
    for span in spans:
        if at >= start and not isinstance(span, Plain):
            yield at
        at += len(span.text) if isinstance(span, Plain) else 1


def _pieces(spans: tuple[Span, ...], classes: list[str], start: int) -> Iterator[tuple[str, Span]]:
    """The spans from position `start`, as far as `classes` reaches, cut wherever the class changes."""
    at = -start
    for span in spans:
        if at >= len(classes):
            return
        if not isinstance(span, Plain):
            if at >= 0:
                yield classes[at], span
            at += 1
            continue
        offset = max(0, -at)
        for names, run in groupby(classes[max(0, at) : max(0, at + len(span.text))]):
            size = len(list(run))
            yield names, Plain(span.text[offset : offset + size])
            offset += size
        at += len(span.text)


def _line(side: str, kind: str, old: int | None, new: int | None, code: str) -> str:
    numbers = "".join(f"<i>{'' if number is None else number + 1}</i>" for number in (old, new))
    return f'<div class="line {side} {kind}">{numbers}<b>{_SIGNS[kind]}</b><code dir="ltr">{code}</code></div>'
