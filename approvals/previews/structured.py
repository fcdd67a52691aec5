"""The preview as a tree of spans, for pages that style masks, reveal them and draw diffs."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, TypeVar, overload

from approvals.previews import prompts
from approvals.previews.binary import Binary, describe_binary
from approvals.previews.context import ORDINARY, Context, arguments_context, entries, items
from approvals.previews.redaction import (
    Repeats,
    are_crlf_files,
    as_spans,
    as_text,
    find_hidden,
    find_repeats,
    is_crlf_text,
    spelling,
)
from approvals.previews.spans import Caution, Mask, Text

T = TypeVar("T")


class _OnDemand(Sequence[T]):
    """Children that are built when first read, as a page shows few of a large value's."""

    def __init__(self, count: int, rest: Iterator[T]) -> None:
        self._count, self._rest = count, rest
        self._built: list[T] = []

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            return [self[each] for each in range(self._count)[index]]
        index = range(self._count)[index]
        while len(self._built) <= index:
            self._built.append(next(self._rest))
        return self._built[index]


@dataclass(frozen=True, slots=True)
class Object:
    entries: Sequence[tuple[Text, "Node"]]


@dataclass(frozen=True, slots=True)
class Array:
    items: Sequence["Node"]


Node = Text | Object | Array

_LINE = re.compile(r"[^\n]*\n|[^\n]+")


class Lines:
    """One side of a change. A line is split into spans only when asked for, as a diff shows few of them."""

    def __init__(self, text: str, address: str, repeats: Repeats, *, crlf: bool = False) -> None:
        # Its lines end in CRLF, which they do not show.
        self.crlf = crlf
        self._text = text
        self._address = address
        self._hidden = find_hidden(text, ORDINARY, repeats)

    @cached_property
    def unmasked(self) -> list[str]:
        """The lines as sent, with their endings. Compare these to find what changed; never show them."""
        return _LINE.findall(self._text)

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(map(len, self.unmasked))]

    @cached_property
    def warnings(self) -> tuple[Caution, ...]:
        warnings: set[Caution] = set()
        as_text(self._text, self._hidden, warnings, crlf=self.crlf)
        return tuple(sorted(warnings))

    def __len__(self) -> int:
        return len(self.unmasked)

    def __getitem__(self, index: int) -> Text:
        """The line, counted from 0, without its line ending."""
        index = range(len(self))[index]
        start = self._starts[index]
        line = self.unmasked[index]
        ending = "\r\n" if self.crlf and not line.endswith("\\\r\n") else "\n"
        stop = start + len(line.removesuffix(ending))
        hidden = self._hidden[bisect_left(self._hidden, (start,)) : bisect_left(self._hidden, (stop,))]
        return Text(as_spans(self._text, hidden, self._address, start, stop, crlf=self.crlf))

    def __iter__(self) -> Iterator[Text]:
        return map(self.__getitem__, range(len(self)))

    def masks(self) -> Iterator[Mask]:
        for start, end, kind, notes in self._hidden:
            yield Mask(kind, self._text[start:end], notes, f"{self._address}:{start}")


Side = Lines | Binary | None


@dataclass(frozen=True, slots=True)
class Change:
    path: Text
    before: Side
    after: Side


@dataclass(frozen=True)
class StructuredPreview:
    arguments: Node
    scope: Node
    prompt: Text | None
    reason: Text | None
    changes: tuple[Change, ...]

    def _leaves(self) -> Iterator[Text | Side]:
        yield from _texts(self.arguments)
        yield from _texts(self.scope)
        yield from (self.prompt, self.reason)
        for change in self.changes:
            yield from (change.path, change.before, change.after)

    @cached_property
    def warnings(self) -> tuple[Caution, ...]:
        warnings: set[Caution] = set()
        for leaf in self._leaves():
            if leaf is not None:
                warnings.update([Caution.BINARY_CONTENT] if isinstance(leaf, Binary) else leaf.warnings)
        return tuple(sorted(warnings))

    def masks(self) -> Iterator[Mask]:
        for leaf in self._leaves():
            if isinstance(leaf, Text):
                yield from (span for span in leaf.spans if isinstance(span, Mask))
            elif isinstance(leaf, Lines):
                yield from leaf.masks()

    def mask_at(self, address: str) -> Mask | None:
        """The mask with this address, for a reviewer who may see its value."""
        return next((mask for mask in self.masks() if mask.address == address), None)


def _texts(node: Node) -> Iterator[Text]:
    if isinstance(node, Text):
        yield node
    elif isinstance(node, Array):
        for item in node.items:
            yield from _texts(item)
    else:
        for key, child in node.entries:
            yield key
            yield from _texts(child)


def _text(value: Any, context: Context, address: str, repeats: Repeats, *, crlf: bool = False) -> Text:
    spans = as_spans(spelling(value), find_hidden(value, context, repeats), address, crlf=crlf)
    return Text(spans, literal=not isinstance(value, str), crlf=crlf)


def _node(value: Any, context: Context, address: str, repeats: Repeats) -> Node:
    if isinstance(value, list):
        children = items(value, context)
        nodes = (_node(child, place, f"{address}.{at}", repeats) for at, child, place in children)
        return Array(_OnDemand(len(value), nodes))
    if not isinstance(value, dict):
        return _text(value, context, address, repeats, crlf=is_crlf_text(value))
    # Addresses go into URLs and the audit log, so they count keys rather than name them.
    ranks = {key: rank for rank, key in enumerate(sorted(value))}
    pairs = (
        (
            _text(key, ORDINARY, f"{address}.{ranks[key]}.key", {}),
            _node(child, place, f"{address}.{ranks[key]}", repeats),
        )
        for key, child, place in entries(value, context)
    )
    return Object(_OnDemand(len(value), pairs))


def _words(text: str | None, address: str, repeats: Repeats) -> Text | None:
    if text is None:
        return None
    return Text(as_spans(*prompts.shown_part(text, repeats), address), is_cut=prompts.is_cut(text))


def _change(change: dict[str, Any], address: str, repeats: Repeats) -> Change:
    crlf = are_crlf_files(change)

    def side(name: str) -> Side:
        content = change.get(name)
        if isinstance(content, dict):
            return describe_binary(content["base64"])
        return None if content is None else Lines(content, f"{address}.{name}", repeats, crlf=crlf)

    return Change(_text(change["path"], ORDINARY, f"{address}.path", repeats), side("before"), side("after"))


def structured_preview(
    *,
    arguments: dict[str, Any],
    scope: dict[str, str],
    prompt: str | None,
    reason: str | None,
    changes: list[dict[str, Any]],
    secret_paths: Sequence[str] = (),
    public_paths: Sequence[str] = (),
) -> StructuredPreview:
    """What `preview` shows, as spans. Its masks hold the hidden values, so it stays on the server."""
    context = arguments_context(secret_paths, public_paths)
    repeats, repeats_in_words = find_repeats(arguments, context)
    return StructuredPreview(
        arguments=_node(arguments, context, "arguments", repeats),
        scope=_node(scope, ORDINARY, "scope", repeats),
        prompt=_words(prompt, "prompt", repeats_in_words),
        reason=_words(reason, "reason", repeats_in_words),
        changes=tuple(_change(change, f"changes.{index}", repeats) for index, change in enumerate(changes)),
    )


def split_text(text: str) -> Text:
    """The spans of text from outside a call, such as a run's title."""
    return _text(text, ORDINARY, "text", {})


def split_revealed(text: str) -> Text:
    """Spans with nothing masked, to show a value that was revealed."""
    return Text(as_spans(text, (), "text"))
