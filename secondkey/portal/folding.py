"""A call's values as HTML, within a size. The rest becomes gaps, each a button that loads what it hides.

A place names a value by positions alone, as in `arguments.2.0`, so it is safe in a URL. `….2.key` is that entry's key.
"""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from approvals.content import calls
from approvals.models import ApprovalRequest
from approvals.previews import Array, Node, Object, StructuredPreview, Text
from core import limits
from core.errors import NotFound
from secondkey.portal import markup

#: Characters of HTML, roughly, for the arguments or for one gap's content, and for each other part of a call.
ROOM = 250_000
SIDE_ROOM = 20_000
#: A value that is begun gets this much, and may overrun it a little.
LEAST_ROOM = 2000
# Kept back for each later value, so that a huge one hides no other.
_RESERVE = 6000

_PLACE = re.compile(r"(arguments|scope|pinned_scope|prompt|reason)((?:\.\d{1,7}){0,100})(\.key)?", re.ASCII)
_WORDS = ("prompt", "reason")
_LONG = 300
_EMPTY_LIST = '<div class="value literal">[]</div>'
_CUT = '<p class="size"><strong>This was cut.</strong> The agent sent more than {} characters.</p>'
_BUTTON = '<button type="button" class="{}" hx-get="{}" hx-target="{}" hx-swap="outerHTML">{}</button>'


class Folder:
    """Renders one version of a call. With `revealable`, each mask is a button of the page's form `reveal`."""

    def __init__(self, approval: ApprovalRequest, preview: StructuredPreview, *, revealable: bool = False) -> None:
        self._approval, self._preview, self._revealable = approval, preview, revealable
        #: Whether what it has rendered so far folds away any of the arguments or the scope.
        self.has_unseen = False

    def parts(self) -> dict[str, SafeString]:
        """What the request's page shows of the call, by the name of each part."""
        sides = {name: self.whole(name, SIDE_ROOM) for name in ("scope", *_WORDS) if getattr(self._preview, name)}
        return sides | {"arguments": self.whole("arguments", ROOM)}

    def whole(self, place: str, room: int) -> SafeString:
        """A value, with its container or its box."""
        node, key = self._find(place)
        if isinstance(node, Text) and place.endswith(".key"):
            return SafeString(self._text(node, place, room)[0])
        return SafeString(self._node(node, place, room, key))

    def rest(self, place: str, start: int) -> SafeString:
        """What replaces a gap: the value from this character, item or entry on."""
        node, key = self._find(place)
        if isinstance(node, Text):
            return SafeString(f"<span>{self._text(node, place, ROOM, start, key)[0]}</span>")
        return SafeString(self._children(node, place, ROOM, start)[0])

    def entries_from(self, place: str, start: int, room: int) -> SafeString:
        """The later entries of an object, if it has any."""
        node, _ = self._find(place)
        assert isinstance(node, Object)
        rows = self._children(node, place, room, start)[0]
        return SafeString(rows and f'<dl class="tree">{rows}</dl>')

    def _find(self, place: str) -> tuple[Node, str]:
        """The value, and the key that chooses its typeface."""
        absent = NotFound("There is no such part of this call.")
        if not (parts := _PLACE.fullmatch(place)):
            raise absent
        node: Node | None = self._pinned_scope() if parts[1] == "pinned_scope" else getattr(self._preview, parts[1])
        name = None
        for index in map(int, parts[2].split(".")[1:]):
            if not isinstance(node, Object | Array) or index >= len(children := _children_of(node)):
                raise absent
            name, node = children[index] if isinstance(node, Object) else (None, children[index])
        if (found := name if parts[3] else node) is None:
            raise absent
        return found, "text" if parts[1] in _WORDS else "" if parts[3] or not name else _lower(name)

    def _pinned_scope(self) -> Object:
        """Without a hook's subagent and permission mode, which may differ in a call that a standing approval covers."""
        scope = self._preview.scope
        assert isinstance(scope, Object)
        free = calls.AGENT_SCOPE if self._approval.host_deadline else ()
        return Object(tuple(entry for entry in scope.entries if str(entry[0]) not in free))

    def _node(self, node: Node, place: str, room: int, key: str) -> str:
        if isinstance(node, Text):
            return self._value(node, place, room, key)
        rows, count = self._children(node, place, room)
        if isinstance(node, Object):
            return f'<dl class="tree">{rows}</dl>' if rows else '<div class="value literal">{}</div>'
        is_words = all(isinstance(each, Text) and not _is_long(str(each), 80) for each in islice(node.items, count))
        size = f'<p class="size">{len(node.items):,} items</p>' if 0 < count < len(node.items) else ""
        return f'{size}<ol class="{"words" if is_words else "items"}">{rows}</ol>' if rows else _EMPTY_LIST

    def _children(self, node: Object | Array, place: str, room: int, start: int = 0) -> tuple[str, int]:
        """The rows from `start` on, and the number of the first that is left out."""
        children, rows = _children_of(node), []
        for index in range(start, len(children)):
            left = len(children) - index
            if room <= 0:
                tag, noun = ("div", "key") if isinstance(node, Object) else ("li", "item")
                label = f"Show more: {left:,} {noun}{pluralize(left)} left"
                rows.append(f'<{tag} class="folded">{self._gap(place, index, label, f"closest {tag}")}</{tag}>')
                return "".join(rows), index
            share = max(room - min((left - 1) * _RESERVE, room // 2), LEAST_ROOM)
            rows.append(self._row(children[index], f"{place}.{index}", share))
            room -= len(rows[-1])
        return "".join(rows), len(children)

    def _row(self, child: Node | tuple[Text, Node], place: str, room: int) -> str:
        if not isinstance(child, tuple):
            return f"<li>{self._node(child, place, room, '')}</li>"
        name, value = child
        shown = self._text(name, f"{place}.key", min(room // 2, LEAST_ROOM))[0]
        html = self._node(value, place, room - len(shown), _lower(name))
        return f"<div><dt><bdi>{shown}</bdi></dt><dd>{html}</dd></div>"

    def _value(self, text: Text, place: str, room: int, key: str) -> str:
        plain, classes = str(text), ["value"]
        if text.literal:
            classes.append("literal")
        elif markup.needs_quotes(plain):
            classes.append("quoted")
        is_prose = key in markup.PROSE_KEYS and not text.literal
        if is_prose:
            classes.append("prose")
        if markup.stress_for(key, text) or _is_long(plain, 120):
            classes.append("block")
        html, is_whole = self._text(text, place, room, key=key)
        lines, size = plain.count("\n") + 1, ""
        if len(plain) > _LONG or lines > 8:
            # Says up front how much there is, so that padding cannot make the start pass for the whole.
            amount = f"{lines:,} lines" if lines > 1 else f"{len(plain):,} characters"
            size = f'<p class="size">{amount}{", all shown" if is_whole and not text.is_cut else ""}</p>'
        if text.is_cut:
            size += format_html(_CUT, f"{limits.WORDS_SHOWN_CHARS:,}")
        if text.crlf:
            size += '<p class="size">Lines end in CRLF.</p>'
        return f'{size}<div class="{" ".join(classes)}" dir="{"auto" if is_prose else "ltr"}">{html}</div>'

    def _text(self, text: Text, place: str, room: int, start: int = 0, key: str = "") -> tuple[str, bool]:
        """Also whether it reaches the end."""
        stress = markup.stress_for(key, text)
        html, stop = markup.spans_within(text, room, start, revealable=self._revealable, stress=stress)
        if stop is None:
            return html, True
        label = f"Show more: {text.length - stop:,} character{pluralize(text.length - stop)} left"
        return html + self._gap(place, stop, label, "this"), False

    def _gap(self, place: str, start: int, label: str, target: str) -> str:
        query = {"digest": self._approval.digest, "place": place, "start": start}
        query |= {} if self._revealable else {"plain": 1}  # the page may have no form to reveal with
        # Approve waits for every `unseen` gap. The agent's words are not among what runs.
        classes = "gap" if place in _WORDS else "gap unseen"
        self.has_unseen |= place not in _WORDS
        return format_html(_BUTTON, classes, reverse("folded", args=[self._approval.id], query=query), target, label)


def is_folded(approval: ApprovalRequest, preview: StructuredPreview) -> bool:
    """Whether Approve, on the request's page, waits for a part of the arguments or the scope to be opened."""
    folder = Folder(approval, preview, revealable=True)
    folder.parts()
    return folder.has_unseen


def _children_of(node: Object | Array) -> Sequence[Any]:
    return node.entries if isinstance(node, Object) else node.items


def _lower(name: Text) -> str:
    return str(name).lower() if len(name.spans) == 1 else ""


def _is_long(text: str, limit: int) -> bool:
    return len(text) > limit or "\n" in text
