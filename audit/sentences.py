"""Events as sentences, for display only: the names and data are the record."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from audit.names import EventName


def _by(actor_type: str) -> Callable[[Mapping[str, Any]], bool]:
    return lambda event: event["actor"]["type"] == actor_type


def _has(key: str) -> Callable[[Mapping[str, Any]], bool]:
    return lambda event: bool(event["data"].get(key))


_SETTLED = "{who} settled the unknown outcome, and found that the call to {tool}"
# Where one name covers different happenings: the name, how to recognise the case, and its sentence.
_CASES: list[tuple[str, Callable[[Mapping[str, Any]], object], str]] = [
    (
        EventName.APPROVAL_REQUESTED,
        _has("would_be"),
        "{who} asked to run {tool}, and policy said {level}, but would have said {would_be} with nothing observed",
    ),
    (EventName.VOTE_CAST, _has("assertion"), "{who} voted to approve, and signed with a passkey"),
    (EventName.APPROVAL_DENIED, _has("retry"), "{who} denied the call to {tool}, and asked for changes"),
    (EventName.APPROVAL_APPROVED, _has("standing"), "A standing approval from {approvers} approved the call to {tool}"),
    (EventName.APPROVAL_APPROVED, _has("approvers"), "{approvers} approved the call to {tool}"),
    (
        EventName.APPROVAL_RUNNING,
        _by("system"),
        "{who} used up the claim on the call to {tool}, so no runner can start it",
    ),
    (EventName.APPROVAL_SUCCEEDED, _has("reconciled"), f"{_SETTLED} succeeded"),
    (EventName.APPROVAL_FAILED, _has("reconciled"), f"{_SETTLED} failed"),
    (
        EventName.APPROVAL_FAILED,
        _has("not_run"),
        "{who} reported that the call to {tool} never started, so it did not run",
    ),
    (
        EventName.APPROVAL_UNKNOWN,
        _has("outcome"),
        "The outcome of the call to {tool} became unknown: {who} could not tell",
    ),
    (
        EventName.APPROVAL_UNKNOWN,
        _by("person"),
        "The outcome of the call to {tool} became unknown when {who} stopped it",
    ),
    (
        EventName.RECEIPT_CONFLICT,
        _has("kept"),
        "{who} disputed the settled outcome, and reported that the call {outcome}",
    ),
]
_SYSTEM = {"policy": "Policy", "clock": "The clock", "command line": "Someone at the command line"}
_OTHER_SYSTEM = "Secondkey ({})"
_VALUE_CHARS = 300


class _Words:
    def __init__(self, event: Mapping[str, Any]) -> None:
        self._event = event

    def __getitem__(self, name: str) -> str:
        if name == "approvers":
            return _listed(approvers(self._event))
        if name != "who":
            return _short(self._event["data"][name])
        kind, actor = self._event["actor"]["type"], self._event["actor"]["name"]
        return _SYSTEM.get(actor, _OTHER_SYSTEM.format(actor)) if kind == "system" else _short(actor)


def sentence(event: Mapping[str, Any]) -> str:
    """One printable line, for any event."""
    said, quoted = statement(event), quote(event)
    if person := event.get("person") or event["data"].get("person"):
        said += f" (for {printable(_short(person))})"
    return f"{said}: “{printable(_short(quoted))}”" if quoted else f"{said}."


def statement(event: Mapping[str, Any]) -> str:
    """The sentence without its quote or full stop."""
    name, words, data = event["event"], _Words(event), event["data"]
    case = next((wording for each, applies, wording in _CASES if each == name and applies(event)), None)
    try:
        said = (case or EventName(name).sentence).format_map(words)
    except (KeyError, ValueError):  # a field is missing, or the name is unknown
        said = f"{words['who']}: {name.replace('.', ' ').replace('_', ' ')}"
    if isinstance(before := data.get("before"), dict) and isinstance(after := data.get("after"), dict):
        said += f" ({_short([key for key in before | after if before.get(key) != after.get(key)])})"
    if data.get("cause"):
        said += f": {_short(data['cause'])}"
    return printable(said)


def quote(event: Mapping[str, Any]) -> str:
    """The reason or the note that a person gave, if any."""
    return str(event["data"].get("reason") or event["data"].get("note") or "")


def approvers(event: Mapping[str, Any]) -> list[str]:
    """Everyone whose vote counted for an approval. Its actor is only the last of them."""
    people = event["data"].get("approvers") if event["event"] == EventName.APPROVAL_APPROVED else None
    return list(map(str, people)) if isinstance(people, list) else []


def _listed(names: Sequence[str]) -> str:
    """As in "ana, bo and cy"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def worded_with(word: str) -> list[str]:
    """The events whose sentence may hold this lower-case word although their JSON does not."""
    wordings = [*((name, name.sentence) for name in EventName), *((name, wording) for name, _, wording in _CASES)]
    plain = ((name, re.sub(r"\{\w+\}", "", wording.replace("{approvers}", " and "))) for name, wording in wordings)
    return sorted({name for name, text in plain if word in text.lower()})


def may_name_the_system(word: str) -> bool:
    return any(word in name.lower() for name in (*_SYSTEM.values(), _OTHER_SYSTEM))


def parse(leaf: bytes) -> dict[str, Any]:
    """A leaf as an event. One that was damaged in the store says so, and does not hide the events around it."""
    try:
        event: dict[str, Any] = json.loads(leaf)
        if (
            event.keys() >= _DAMAGED.keys()
            and event["actor"].keys() >= {"type", "name"}
            and isinstance(event["data"], dict)
        ):
            return event
    except (ValueError, AttributeError, TypeError):
        pass
    return _DAMAGED | {"data": {"leaf": leaf.decode(errors="replace")}}


def printable(text: str) -> str:
    """Spell out whatever could break a line, drive a terminal, or reorder the text around it."""
    return text if text.isprintable() else "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _short(value: Any) -> str:
    if isinstance(value, dict):
        value = value.get("name", value)
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return text if len(text) <= _VALUE_CHARS else text[: _VALUE_CHARS - 1] + "…"


_DAMAGED: dict[str, Any] = {
    **dict.fromkeys(("id", "at", "run", "approval", "data"), ""),
    "event": "event.damaged",
    "actor": {"type": "system", "name": "store"},
}
