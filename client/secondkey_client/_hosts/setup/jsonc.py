"""Edits JSON text in place, so that its comments, order and layout stay as their owner wrote them."""

import json
import re
from dataclasses import dataclass
from typing import Any

Path = tuple[str | int, ...]

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENTS = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)", re.S)
_TRAILING_COMMAS = re.compile(rf"{_STRING}|(,)(?=\s*[]}}])")
_SEPARATORS = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class _Span:
    #: Where its key starts, or in a list its value.
    start: int
    value: int
    end: int


class Document:
    """Raises json.JSONDecodeError unless the text is JSON, apart from comments and trailing commas."""

    def __init__(self, text: str) -> None:
        self._load(text)
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indented = re.search(r'^([ \t]+)"', self._plain, re.M)
        self._indent = indented[1] if indented else "  "

    def _load(self, text: str) -> None:
        self.text = text
        # Both have the text's length, with spaces for what they leave out.
        self._uncommented = _blank(_COMMENTS, text)
        self._plain = _blank(_TRAILING_COMMAS, self._uncommented)
        self.value: Any = json.loads(self._plain)

    @property
    def has_comments(self) -> bool:
        return self._uncommented != self.text

    @property
    def has_trailing_commas(self) -> bool:
        return self._plain != self._uncommented

    def add(self, path: Path, value: object, key: str | None = None) -> None:
        """Put a value at the end of the list at `path`, or with a key at the end of the object."""
        container = self._find(path)
        closing = container.end - 1
        item = self._line(len(path) + 1) + (f"{json.dumps(key)}: " if key else "") + self._dump(value, len(path) + 1)
        # After any comment, which then stays beside what it is about.
        place = len(self.text[:closing].rstrip())
        if "\n" not in self.text[container.value : closing] and not self._children(container):
            item += self._line(len(path))
        last = len(self._uncommented[:closing].rstrip())
        if self._uncommented[last - 1] == ",":
            self._splice((place, place, f"{item},"))
        else:
            self._splice((last, last, "," if self._children(container) else ""), (place, place, item))

    def replace(self, path: Path, value: object) -> None:
        span = self._find(path)
        self._splice((span.value, span.end, self._dump(value, len(path))))

    def remove(self, path: Path) -> None:
        span = self._find(path)
        start = len(self.text[: span.start].rstrip())
        # A line comment before it must keep a line end, or it would swallow what follows.
        if self.text[start - 1] != self._uncommented[start - 1] and not re.match(
            r",?[ \t]*\r?\n", self.text[span.end :]
        ):
            start = span.start
        cuts = [(start, span.end, "")]
        after = len(self.text) - len(self._uncommented[span.end :].lstrip())
        before = len(self._uncommented[: span.start].rstrip()) - 1
        if self._uncommented[after] == ",":
            cuts.append((after, after + 1, ""))
        elif self._uncommented[before] == ",":
            cuts.insert(0, (before, before + 1, ""))
        self._splice(*cuts)
        container = self._find(path[:-1])
        if not self.text[container.value + 1 : container.end - 1].strip():
            self._splice((container.value + 1, container.end - 1, ""))

    def _splice(self, *edits: tuple[int, int, str]) -> None:
        """Each is a range and its new text, in order."""
        text = self.text
        for start, end, new in reversed(edits):
            text = text[:start] + new + text[end:]
        self._load(text)

    def _find(self, path: Path) -> _Span:
        start = self._skip(0)
        span = _Span(start, start, len(self._plain.rstrip()))
        for step in path:
            span = self._children(span)[step]
        return span

    def _children(self, container: _Span) -> dict[str | int, _Span]:
        """By key or index. Of a key that is there twice, the last counts, as it does for the hosts."""
        children: dict[str | int, _Span] = {}
        start = self._skip(container.value + 1)
        while start < container.end - 1:
            key, value = len(children), start
            if self._plain[container.value] == "{":
                key, end = _DECODER.raw_decode(self._plain, start)
                value = self._skip(end)
            children[key] = _Span(start, value, _DECODER.raw_decode(self._plain, value)[1])
            start = self._skip(children[key].end)
        return children

    def _skip(self, position: int) -> int:
        separators = _SEPARATORS.match(self._plain, position)
        return separators.end() if separators else position

    def _line(self, depth: int) -> str:
        return self._newline + self._indent * depth

    def _dump(self, value: object, depth: int) -> str:
        return json.dumps(value, indent=self._indent).replace("\n", self._line(depth))


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: re.sub(r"[^\r\n]", " ", found[0]) if found[1] else found[0], text)
