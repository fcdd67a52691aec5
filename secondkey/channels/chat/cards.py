"""The message about a request, before either service's markup."""

from dataclasses import dataclass, replace
from typing import Literal

from approvals.content import calls, outcomes
from approvals.models import ApprovalRequest
from approvals.rules.permissions import is_portal_only
from approvals.states import Status
from secondkey.channels import audiences
from secondkey.channels.chat import tickets
from secondkey.channels.chat.contents import Measure, contents_of, fit, safe
from secondkey.channels.lease import release_connection
from secondkey.channels.messages import Message, Subject
from secondkey.channels.models import Purpose
from secondkey.channels.pause_news import PauseNews

_ASKING = {
    Purpose.REMINDER: "Reminder: approval needed",
    Purpose.ESCALATION: "Escalated: approval needed",
}
SHORTENED = "This card cannot show the whole call, so it can be approved only in the portal."
PORTAL_ONLY = "This call can be approved only in the portal."
WITHHELD = "This is one person's call, and not everyone here is asked about it. Open it in the portal."


@dataclass(frozen=True)
class Part:
    """Only a `quote` may hold words that are not ours. Each service shows one so that nothing in it is live."""

    style: Literal["heading", "text", "quote"]
    text: str


@dataclass(frozen=True)
class Card:
    title: str
    parts: list[Part]
    url: str = ""
    # What each button carries. Empty where the card has no such button.
    approve: str = ""
    deny: str = ""


def card_of(message: Message, measure: Measure) -> Card:
    if message.purpose == Purpose.PAUSE:
        news = PauseNews.of(message)
        return Card(news.title, [Part("quote", fit(news.text, 1500, measure)), Part("text", news.state)], news.url)
    if not (subject := message.subject):
        return Card("Test from Secondkey", [Part("text", "This channel works.")])
    if not audiences.may_show(message.channel, subject.request, subject.panel):
        return _withheld(message, subject, measure)
    request, contents = subject.request, contents_of(subject, measure)
    parts = [
        part for heading, text in contents.sections.items() for part in (Part("heading", heading), Part("quote", text))
    ]
    if request.status != Status.PENDING:
        release_connection()
        return Card(_settled_title(message, request), [*_outcome(request, measure), *parts], request.url)
    obstacle = SHORTENED if not contents.whole else PORTAL_ONLY if _portal_only(subject) else ""
    release_connection()
    notes = [
        "A reviewer edited the arguments. Read them again." if request.edited else "",
        obstacle,
        f"Id {tickets.short_id(request)} · expires {request.expires_at:%d %b %H:%M} UTC",
    ]
    parts += [Part("heading", "Needs"), Part("quote", fit(_needs(subject), 300, measure))]
    return Card(
        _ASKING.get(message.purpose, "Approval needed"),
        [*parts, *(Part("text", note) for note in notes if note)],
        request.url,
        approve="" if obstacle else tickets.to_approve(request, message.channel),
        deny=tickets.to_deny(request),
    )


def _withheld(message: Message, subject: Subject, measure: Measure) -> Card:
    """It tells a team that a call waits, and tells the rest of the room nothing about the call."""
    release_connection()
    request = subject.request
    teams = safe(", ".join(team or "Any reviewer" for team in subject.panel.teams)) or "None"
    if request.status == Status.PENDING:
        title = _ASKING.get(message.purpose, "Approval needed")
    else:
        title = "Outcome unknown" if request.status == Status.UNKNOWN else "No longer waiting"
    parts = [Part("heading", "Teams asked"), Part("quote", fit(teams, 300, measure)), Part("text", WITHHELD)]
    return Card(title, parts, request.url)


def _portal_only(subject: Subject) -> bool:
    request, panel, policy = subject.request, subject.panel, subject.panel.policy
    approvers = panel.approvers(subject.votes)
    in_turn = [each for each in panel.missing(approvers) if each.stage == panel.open_stage(approvers)]
    if in_turn and all(each.passkey for each in in_turn):
        return True
    return is_portal_only(request, calls.evaluation(request, request.run, policy), policy)


def _needs(subject: Subject) -> str:
    approvers = subject.panel.approvers(subject.votes)
    lines = [str(replace(need, quorum=count)) for need, count in subject.panel.missing(approvers).items()]
    if approvers:
        lines.append(f"So far: {', '.join(each.email for each in approvers)}")
    return safe("\n".join(lines)) or "A decision"


def _settled_title(message: Message, request: ApprovalRequest) -> str:
    label = outcomes.outcome_of(request).label
    return f"Notice: {label.lower()}" if message.purpose == Purpose.NOTICE else label


def _outcome(request: ApprovalRequest, measure: Measure) -> list[Part]:
    parts = [Part("quote", fit(safe(outcomes.in_a_sentence(request)), 400, measure))]
    if request.decided_by and request.reason:
        parts += [Part("heading", "Their reason"), Part("quote", fit(safe(request.reason), 300, measure))]
    return parts
