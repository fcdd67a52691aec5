"""What was understood of the arguments whose format a tool declares, for a request's page."""

import operator
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from approvals.content import calls
from approvals.content.calls import Call
from approvals.models import ApprovalRequest
from approvals.previews import Array, Mask, Node, Object, Plain, Span, StructuredPreview, Text
from approvals.queries.explanations import causes, parts
from approvals.queries.explanations.causes import Mark, Place
from approvals.queries.explanations.parts import Note, Part
from approvals.queries.explanations.placeholders import Placeholders
from core.errors import Unavailable
from core.secret_paths import SecretPath, parse_secret_path
from workspaces.policy.snapshot import Policy

MOST_PARTS = 200
MOST_UNFOLDED = 12
MOST_ASKED_ABOUT = 40
_MOST_DETAILS = 10
_MOST_CHARACTERS = 200_000
# Each step is bounded by itself. This bounds how many slow ones a page waits for.
MOST_SECONDS = 5
# A text that does nothing, for the formats that have one.
_EMPTY = {"shell": "true", "sql": "SELECT 1"}


@dataclass
class ShownPart:
    # The argument that it is from, such as `steps.0.command`.
    argument: Text
    text: Text | None
    notes: list[Note]
    reason: str | None = None
    # Each label, with its first values and how many more there are.
    details: list[tuple[str, list[Text], int]] = field(default_factory=list)
    mark: Mark | None = None

    @property
    def reason_pieces(self) -> list[str]:
        """Every second piece is code, such as a program's name."""
        return self.reason.split("`") if self.reason else []

    @property
    def urgency(self) -> int:
        tones = {note.tone for note in self.notes}
        return 4 * ("error" in tones) + 2 * bool(self.mark) + ("warning" in tones)


@dataclass
class Explanation:
    parts: list[ShownPart] = field(default_factory=list)
    # Whether more follows, which is not explained.
    is_cut: bool = False
    why_unmarked: str | None = None
    # The call was allowed, so its marks say what would have become of it with nothing observed.
    is_observed: bool = False

    @property
    def unfolded(self) -> list[ShownPart]:
        """Those that most need a look, in their order."""
        ranked = sorted(range(len(self.parts)), key=lambda n: -self.parts[n].urgency)
        return [self.parts[n] for n in sorted(ranked[:MOST_UNFOLDED])]


@dataclass(frozen=True)
class _Argument:
    place: Place
    name: Text
    format: str
    value: Any
    masked: Node

    @property
    def empty(self) -> Any:
        return [] if isinstance(self.value, list) else _EMPTY.get(self.format.partition(":")[0])

    def texts(self) -> Iterator[tuple[Any, Node]]:
        """A list's entries are read one by one. Not a command's, as those would be its words."""
        return iter([(self.value, self.masked)]) if self.format == "shell" else _leaves(self.value, self.masked)


@dataclass(frozen=True)
class _Reading:
    """One text, and its parts as the rules would see them."""

    argument: _Argument
    text: str
    parts: list[Part]
    shown: list[ShownPart]


def explain(request: ApprovalRequest, preview: StructuredPreview, policy: Policy) -> Explanation | None:
    if not (formats := policy.formats(request.tool)):
        return None
    call = calls.read(request)
    declared = (
        _Argument(place, name, format, value, masked)
        for path, format in formats.items()
        for place, name, value, masked in _find(parse_secret_path(path), call.arguments, preview.arguments, (), ())
    )
    # In the order of the call. Where two paths name one value, or one lies in the other, the first counts.
    arguments: list[_Argument] = []
    for each in islice(declared, MOST_PARTS + 1):
        if not any(all(map(operator.eq, each.place, other.place)) for other in arguments):
            arguments.append(each)
    arguments.sort(key=lambda each: list(call.arguments).index(str(each.place[0])))
    explanation = Explanation(is_observed=request.level not in causes.HOLDS)
    try:
        readings = _read(arguments, call, preview, explanation)
        if readings and (request.level in causes.HOLDS or request.would_be in causes.HOLDS):
            explanation.why_unmarked = _mark(request, call, policy, arguments, readings, is_cut=explanation.is_cut)
    except Unavailable:  # the sandbox failed, which must not keep anyone from reading the call
        explanation.is_cut = True
    return explanation if explanation.parts or explanation.is_cut else None


def _find(
    path: SecretPath, value: Any, masked: Node, place: Place, name: tuple[Span, ...]
) -> Iterator[tuple[Place, Text, Any, Node]]:
    if not path:
        if value is not None:
            yield place, Text(name[1:]), value, masked
        return
    children: Iterator[tuple[Any, tuple[Text, Node]]] = iter(())
    if isinstance(masked, Object):
        children = zip(value, masked.entries, strict=True)
    elif isinstance(masked, Array):
        children = ((n, (Text((Plain(str(n)),)), each)) for n, each in enumerate(masked.items))
    for key, (shown_key, child) in children:
        if path[0] in (None, str(key)):
            yield from _find(path[1:], value[key], child, (*place, key), (*name, Plain("."), *shown_key.spans))


def _leaves(value: Any, masked: Node) -> Iterator[tuple[Any, Node]]:
    if isinstance(masked, Array):
        for pair in zip(value, masked.items, strict=True):
            yield from _leaves(*pair)
    elif value is not None:
        yield value, masked


def _read(
    arguments: list[_Argument], call: Call, preview: StructuredPreview, explanation: Explanation
) -> list[_Reading]:
    placeholders = Placeholders()
    readings: list[_Reading] = []
    cwd = next((masked for _, _, _, masked in _find(("cwd",), call.scope, preview.scope, (), ())), None)
    folders = call.scope.get("cwd"), placeholders.hide(cwd) if isinstance(cwd, Text) else None
    room, deadline = _MOST_CHARACTERS, time.monotonic() + MOST_SECONDS
    for argument in arguments:
        for text, masked in argument.texts():
            room -= argument.name.length + (len(text) if isinstance(text, str) else 0)
            if room < 0 or len(explanation.parts) >= MOST_PARTS or time.monotonic() > deadline:
                explanation.is_cut = True
                return readings
            reading = _reading(argument, text, masked, folders, placeholders)
            readings.append(reading)
            explanation.parts += reading.shown
    if len(explanation.parts) > MOST_PARTS:
        explanation.parts, explanation.is_cut = explanation.parts[:MOST_PARTS], True
    return readings


def _reading(
    argument: _Argument, text: Any, masked: Node, folders: tuple[str | None, str | None], placeholders: Placeholders
) -> _Reading:
    name = placeholders.show(placeholders.hide(argument.name))

    def unexplained(note: Note, reason: str) -> _Reading:
        return _Reading(argument, text, [], [ShownPart(name, None, [note], reason)])

    if not isinstance(text, str) or not isinstance(masked, Text):
        return unexplained(parts.NOT_UNDERSTOOD, "it is not text")
    if masked.spans and all(isinstance(span, Mask) for span in masked.spans):
        return unexplained(Note("Masked"), "it is masked, so it is not explained")
    cwd, hidden_cwd = folders
    real, hidden = parts.split(argument.format, text, cwd), placeholders.hide(masked)
    safe = real if (hidden, hidden_cwd) == (text, cwd) else parts.split(argument.format, hidden, hidden_cwd)
    if list(map(_outline, safe)) != list(map(_outline, real)):
        return unexplained(parts.NOT_UNDERSTOOD, "a masked value changes how it is read")
    return _Reading(argument, text, real, [_show(part, name, placeholders) for part in safe[: MOST_PARTS + 1]])


def _outline(part: Part) -> object:
    return part.notes, part.reason, [len(values) for values in part.details.values()]


def _show(part: Part, name: Text, placeholders: Placeholders) -> ShownPart:
    details = [
        (label, [placeholders.show(each) for each in values[:_MOST_DETAILS]], len(values[_MOST_DETAILS:]))
        for label, values in part.details.items()
        if values
    ]
    return ShownPart(name, placeholders.show(part.text), part.notes, part.reason, details)


def _mark(
    request: ApprovalRequest,
    call: Call,
    policy: Policy,
    arguments: list[_Argument],
    readings: list[_Reading],
    *,
    is_cut: bool,
) -> str | None:
    """Mark the parts that the rules hold. If none is marked, say why."""
    too_much = "The call is too large to ask the rules about each part."
    if is_cut or sum(len(each.parts) for each in readings) > MOST_ASKED_ABOUT:
        return too_much
    facts = call.facts(policy, request.run, request.submitted_at)
    inquiry = causes.Inquiry(policy, facts, {each.place: each.empty for each in arguments})
    if not causes.still_holds(request, inquiry.whole):
        is_for_another_reason = inquiry.whole.level not in causes.HOLDS
        return None if is_for_another_reason else "The rules have changed since this call, so no part is marked."
    asked, answers, deadline = [], [], time.monotonic() + MOST_SECONDS
    for reading in (each for each in readings if each.parts):
        argument = reading.argument
        texts = parts.alone(argument.format, reading.text, call.scope.get("cwd"), reading.parts)
        for shown, text in zip(reading.shown, texts, strict=True):
            if time.monotonic() > deadline:
                return too_much
            if text is None:
                shown.notes = [*shown.notes, Note("Cannot be judged alone")]
            else:
                asked.append(shown)
                answers.append(inquiry.ask({argument.place: [text] if isinstance(argument.value, list) else text}))
    for shown, mark in zip(asked, inquiry.marks(answers), strict=True):
        shown.mark = mark
    if len(asked) > 1 and not any(each.mark and each.mark.decided_the_call for each in asked):
        return "The rules hold this call as a whole, and not for one of these parts."
    return None
