"""Events as sentences, for display only: the names and data are the record."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

# `{who}` is the actor, and any other name is a key of the event's data.
SENTENCES = {
    "approval.requested": "{who} asked to run {tool}, and policy said {level}",
    "approval.approved": "{who} approved the call to {tool}",
    "approval.denied": "{who} denied the call to {tool}",
    "approval.expired": "The call to {tool} expired",
    "approval.cancelled": "{who} cancelled the call to {tool}",
    "approval.stale": "The call to {tool} lost its authority",
    "approval.running": "{who} claimed the call to {tool}",
    "approval.succeeded": "{who} reported that the call to {tool} succeeded",
    "approval.failed": "{who} reported that the call to {tool} failed",
    "approval.unknown": "The outcome of the call to {tool} became unknown",
    "approval.stop_requested": "{who} asked the overdue call to {tool} to stop",
    "call.conflict": "{who} used the id of an earlier call for another call to {tool}, and was refused",
    "call.edited": "{who} edited the arguments of the call to {tool}",
    "vote.cast": "{who} voted to {decision}",
    "review.escalated": "The call to {tool} waited for team {team}, and was escalated to team {to}",
    "delivery.retried": "{who} retried a delivery through the channel {channel}",
    "channel.tested": "{who} sent a test through the channel {channel}",
    "policy.replayed": "{who} replayed the {kind} {name} on past calls",
    "value.revealed": "{who} revealed a masked value ({kind})",
    "hold.lifted": "{who} let a denied call to {tool} be asked again",
    "receipt.recorded": "{who} sent a receipt that says {outcome}",
    "receipt.conflict": "{who} sent a conflicting receipt that says {outcome}",
    "resume.acknowledged": "{who} acknowledged a resume command",
    "run.opened": "{who} opened the run {key}",
    "run.restarted": "{who} restarted the run as attempt {attempt}",
    "run.completed": "{who} completed the run",
    "run.failed": "{who} ended the run as failed",
    "run.cancelled": "{who} cancelled the run",
    "run.abandoned": "The run was abandoned",
    "run.barred": "{who} barred the run from restarting",
    "standing.created": "{who} gave a standing approval for {tool}",
    "standing.used": "A standing approval by {maker} covered the call",
    "standing.revoked": "{who} revoked a standing approval for {tool}",
    "standing.lapsed": "A standing approval for {tool} lapsed",
    "token.created": "{who} created a token for {holder}",
    "token.revoked": "{who} revoked a token of {holder}",
    "invitation.created": "{who} invited {email}",
    "invitation.revoked": "{who} revoked the invitation of {email}",
    "invitation.accepted": "{email} accepted an invitation",
    "account.signed_in": "{email} signed in",
    "account.signed_out": "{email} signed out",
    "account.sign_in_failed": "A sign-in as {email} failed",
    "address.proven": "{email} proved their address",
    "password.set": "{who} set the password of {email}",
    "recovery_code.used": "{email} used a recovery code",
    "recovery_codes.replaced": "{email} replaced their recovery codes",
    "totp.enabled": "{email} set up an authenticator app",
    "totp.disabled": "{email} removed their authenticator app",
    "totp.reset": "{who} removed the authenticator app of {email}",
    "delivery.failed": "A message to the channel {channel} was not delivered ({error})",
    "content.erased": "The content of the call to {tool} was erased",
    "store.restored": "The database was restored from a backup, and what was open in it was voided",
    "store.rewound": "The database went back in time, or became a copy, and its unused approvals were voided",
    "store.rewind_dismissed": "{who} dismissed the warning that the database went back in time",
    "review.reset": "The call to {tool} lost its votes, as it may have run before the database went back in time",
    "key.added": "{who} added the {kind} key {key}",
    "key.retired": "{who} retired the {kind} key {key}",
    "audit.exported": "{who} exported the audit log as {format}",
    "evidence.exported": "{who} took the evidence for the call to {tool}",
    **{
        f"{kind}.{action}": f"{{who}} {action} the {kind} {{name}}"
        for kind in ("workspace", "member", "runner", "tool", "rule", "channel", "example")
        for action in ("created", "changed", "removed")
    },
}


def _by(actor_type: str) -> Callable[[Mapping[str, Any]], bool]:
    return lambda event: event["actor"]["type"] == actor_type


def _has(key: str) -> Callable[[Mapping[str, Any]], bool]:
    return lambda event: bool(event["data"].get(key))


_SETTLED = "{who} settled the unknown outcome, and found that the call to {tool}"
# Where one name covers different happenings: the name, how to recognise the case, and its sentence.
_CASES: list[tuple[str, Callable[[Mapping[str, Any]], object], str]] = [
    ("approval.approved", _has("standing"), "A standing approval from {approvers} approved the call to {tool}"),
    ("approval.approved", _has("approvers"), "{approvers} approved the call to {tool}"),
    (
        "approval.running",
        _by("system"),
        "{who} used up the claim on the call to {tool}, so no runner can start it",
    ),
    ("approval.succeeded", _has("reconciled"), f"{_SETTLED} succeeded"),
    ("approval.failed", _has("reconciled"), f"{_SETTLED} failed"),
    ("approval.failed", _has("not_run"), "{who} reported that the call to {tool} never started, so it did not run"),
    ("approval.unknown", _has("outcome"), "The outcome of the call to {tool} became unknown: {who} could not tell"),
    ("approval.unknown", _by("person"), "The outcome of the call to {tool} became unknown when {who} stopped it"),
    ("receipt.conflict", _has("kept"), "{who} disputed the settled outcome, and reported that the call {outcome}"),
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
    quoted = quote(event)
    return f"{statement(event)}: “{printable(_short(quoted))}”" if quoted else f"{statement(event)}."


def statement(event: Mapping[str, Any]) -> str:
    """The sentence without its quote or full stop."""
    name, words, data = event["event"], _Words(event), event["data"]
    case = next((wording for each, applies, wording in _CASES if each == name and applies(event)), None)
    try:
        said = (case or SENTENCES[name]).format_map(words)
    except KeyError:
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
    people = event["data"].get("approvers") if event["event"] == "approval.approved" else None
    return list(map(str, people)) if isinstance(people, list) else []


def _listed(names: Sequence[str]) -> str:
    """As in "ana, bo and cy"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def worded_with(word: str) -> list[str]:
    """The events whose sentence may hold this lower-case word although their JSON does not."""
    wordings = [*SENTENCES.items(), *((name, wording) for name, _, wording in _CASES)]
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
