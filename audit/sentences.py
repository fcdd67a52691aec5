"""Events as sentences, for display only: the names and data are the record."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from audit.names import EventName

# `{who}` is the actor, and any other name is a key of the event's data.
SENTENCES: dict[str, str] = {
    EventName.APPROVAL_REQUESTED: "{who} asked to run {tool}, and policy said {level}",
    EventName.APPROVAL_APPROVED: "{who} approved the call to {tool}",
    EventName.APPROVAL_DENIED: "{who} denied the call to {tool}",
    EventName.APPROVAL_EXPIRED: "The call to {tool} expired",
    EventName.APPROVAL_CANCELLED: "{who} cancelled the call to {tool}",
    EventName.APPROVAL_STALE: "The call to {tool} lost its authority",
    EventName.APPROVAL_RUNNING: "{who} claimed the call to {tool}",
    EventName.APPROVAL_SUCCEEDED: "{who} reported that the call to {tool} succeeded",
    EventName.APPROVAL_FAILED: "{who} reported that the call to {tool} failed",
    EventName.APPROVAL_UNKNOWN: "The outcome of the call to {tool} became unknown",
    EventName.APPROVAL_STOP_REQUESTED: "{who} asked the overdue call to {tool} to stop",
    EventName.CALL_CONFLICT: "{who} used the id of an earlier call for another call to {tool}, and was refused",
    EventName.CALL_EDITED: "{who} edited the arguments of the call to {tool}",
    EventName.VOTE_CAST: "{who} voted to {decision}",
    EventName.REVIEW_ESCALATED: "The call to {tool} waited for team {team}, and was escalated to team {to}",
    EventName.DELIVERY_RETRIED: "{who} retried a delivery through the channel {channel}",
    EventName.CHANNEL_TESTED: "{who} sent a test through the channel {channel}",
    EventName.POLICY_REPLAYED: "{who} replayed the {kind} {name} on past calls",
    EventName.VALUE_REVEALED: "{who} revealed a masked value ({kind})",
    EventName.HOLD_LIFTED: "{who} let a denied call to {tool} be asked again",
    EventName.RECEIPT_RECORDED: "{who} sent a receipt that says {outcome}",
    EventName.RECEIPT_CONFLICT: "{who} sent a conflicting receipt that says {outcome}",
    EventName.RESUME_ACKNOWLEDGED: "{who} acknowledged a resume command",
    EventName.RUN_OPENED: "{who} opened the run {key}",
    EventName.RUN_RESTARTED: "{who} restarted the run as attempt {attempt}",
    EventName.RUN_COMPLETED: "{who} completed the run",
    EventName.RUN_FAILED: "{who} ended the run as failed",
    EventName.RUN_CANCELLED: "{who} cancelled the run",
    EventName.RUN_ABANDONED: "The run was abandoned",
    EventName.RUN_BARRED: "{who} barred the run from restarting",
    EventName.STANDING_CREATED: "{who} gave a standing approval for {tool}",
    EventName.STANDING_USED: "A standing approval by {maker} covered the call",
    EventName.STANDING_REVOKED: "{who} revoked a standing approval for {tool}",
    EventName.STANDING_LAPSED: "A standing approval for {tool} lapsed",
    EventName.TOKEN_CREATED: "{who} created a token for {holder}",
    EventName.TOKEN_REVOKED: "{who} revoked a token of {holder}",
    EventName.INVITATION_CREATED: "{who} invited {email}",
    EventName.INVITATION_REVOKED: "{who} revoked the invitation of {email}",
    EventName.INVITATION_ACCEPTED: "{email} accepted an invitation",
    EventName.ACCOUNT_SIGNED_IN: "{email} signed in",
    EventName.ACCOUNT_SIGNED_OUT: "{email} signed out",
    EventName.ACCOUNT_SIGN_IN_FAILED: "A sign-in as {email} failed",
    EventName.ADDRESS_PROVEN: "{email} proved their address",
    EventName.PASSWORD_SET: "{who} set the password of {email}",
    EventName.RECOVERY_CODE_USED: "{email} used a recovery code",
    EventName.RECOVERY_CODES_REPLACED: "{email} replaced their recovery codes",
    EventName.TOTP_ENABLED: "{email} set up an authenticator app",
    EventName.TOTP_DISABLED: "{email} removed their authenticator app",
    EventName.TOTP_RESET: "{who} removed the authenticator app of {email}",
    EventName.DELIVERY_FAILED: "A message to the channel {channel} was not delivered ({error})",
    EventName.CONTENT_ERASED: "The content of the call to {tool} was erased",
    EventName.STORE_RESTORED: "The database was restored from a backup, and what was open in it was voided",
    EventName.STORE_REWOUND: "The database went back in time, or became a copy, and its unused approvals were voided",
    EventName.STORE_REWIND_DISMISSED: "{who} dismissed the warning that the database went back in time",
    EventName.REVIEW_RESET: (
        "The call to {tool} lost its votes, as it may have run before the database went back in time"
    ),
    EventName.KEY_ADDED: "{who} added the {kind} key {key}",
    EventName.KEY_RETIRED: "{who} retired the {kind} key {key}",
    EventName.AUDIT_EXPORTED: "{who} exported the audit log as {format}",
    EventName.EVIDENCE_EXPORTED: "{who} took the evidence for the call to {tool}",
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
    (
        EventName.APPROVAL_REQUESTED,
        _has("would_be"),
        "{who} asked to run {tool}, and policy said {level}, but would have said {would_be} with nothing observed",
    ),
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
    people = event["data"].get("approvers") if event["event"] == EventName.APPROVAL_APPROVED else None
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
