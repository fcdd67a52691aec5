"""A call as text that fits a chat message, and whether that text is the whole call."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from approvals import previews
from approvals.content import diffs, messages, observed
from approvals.memory import wording
from approvals.previews import Binary, Caution, Lines
from approvals.queries import display
from core.errors import Unavailable
from secondkey.channels.messages import Subject

# How long a service finds a text.
Measure = Callable[[str], int]

# The rest of a message is kept for the outcome, so a call that fits once fits in every update.
ROOM = 2700
# Files past this are not compared for a card: masking them would hold up the channel.
_MOST_COMPARED = 500_000
_CONTEXT_LINES = 2


@dataclass(frozen=True)
class Contents:
    sections: dict[str, str]  # by heading
    whole: bool


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def fit(text: str, room: int, measure: Measure) -> str:
    limit = room
    while (size := measure(short := previews.shorten(text, limit))) > room and limit > 1:
        limit = max(1, min(limit - 1, limit * room // size))
    return short


def safe(text: str) -> str:
    """Text from outside the preview, masked as the preview is."""
    return str(previews.split_text(text))


def contents_of(subject: Subject, measure: Measure) -> Contents:
    request, preview = subject.request, subject.preview
    asker = request.runner.label + (f", for {request.run.on_behalf_of}" if request.run.on_behalf_of else "")
    sections = {"Tool": safe(request.tool), "Runner": safe(asker)}
    if request.person:
        sections["Verified person"] = safe(request.person)
    if preview is None:
        return Contents({heading: fit(text, ROOM // 3, measure) for heading, text in sections.items()}, False)
    changes, whole = _changes(subject, preview["changes"])
    warnings = [Caution(code).message for code in preview["warnings"]]
    if may_have_run := messages.may_have_run(request):
        warnings.append(messages.MAY_HAVE_RUN)
    # A mask can be revealed only in the portal.
    whole = whole and not may_have_run and Caution.MASKED_GUESS not in preview["warnings"]
    sections |= {
        "Warnings": "\n".join(warnings),
        "Observe mode": observed.sentence(request),
        "Earlier calls": "\n".join(map(str, wording.reasons(request, subject.panel.policy))),
        "Arguments": _json(preview["arguments"]),
        "Scope": _json(preview["scope"]) if preview["scope"] else "",
        "Changes": changes,
        "The runner's prompt": preview["prompt"] or "",
        "The runner's reason": preview["reason"] or "",
    }
    sections = {heading: text for heading, text in sections.items() if text.strip()}
    if sum(map(measure, sections.values())) <= ROOM:
        return Contents(sections, whole)
    room = ROOM
    for done, heading in enumerate(sorted(sections, key=lambda each: measure(sections[each]))):
        sections[heading] = fit(sections[heading], room // (len(sections) - done), measure)
        room -= measure(sections[heading])
    return Contents(sections, False)


def _json(value: Any) -> str:
    compact = json.dumps(value, ensure_ascii=False)
    # Indenting could make a large value many times larger, only for most of it to be cut.
    return compact if len(compact) > 10 * ROOM else json.dumps(value, ensure_ascii=False, indent=1)


def _changes(subject: Subject, stored: list[dict[str, Any]]) -> tuple[str, bool]:
    if not stored:
        return "", True
    paths = "\n".join(_json(change["path"]) for change in stored)
    if sum(len(side) for change in stored for side in change.values() if isinstance(side, str)) > _MOST_COMPARED:
        return paths, False
    try:
        changes = display.show(subject.request, subject.panel.policy, with_changes=True).preview.changes
    except Unavailable:
        return paths, False
    lines = [line for diff in diffs.compare(changes) for line in _diff_lines(diff)]
    return "\n".join(lines), not any(isinstance(side, Binary) for each in changes for side in (each.before, each.after))


def _diff_lines(diff: diffs.FileDiff) -> Iterator[str]:
    """Every line of a file gets a prefix, so none can pass for a heading."""
    before, after = diff.change.before, diff.change.after
    yield f"{diff.kind} {_json(str(diff.change.path))}"
    yield from (f"note: {note}" for note in diff.notes)
    for index, block in enumerate(diff.blocks):
        if not block.same:
            yield from _prefixed("-", before, block.old)
            yield from _prefixed("+", after, block.new)
            continue
        head = block.new[: _CONTEXT_LINES if index else 0]
        tail = block.new[len(head) :][-_CONTEXT_LINES:] if index < len(diff.blocks) - 1 else range(0)
        yield from _prefixed(" ", after, head)
        if skipped := len(block) - len(head) - len(tail):
            yield f"@@ {skipped} unchanged line{'' if skipped == 1 else 's'}"
        yield from _prefixed(" ", after, tail)


def _prefixed(sign: str, side: Lines | Binary | None, numbers: range) -> list[str]:
    # More lines than this cannot fit, and are cut with the rest.
    return [f"{sign} {side[number]}" for number in numbers[:ROOM]] if isinstance(side, Lines) else []
