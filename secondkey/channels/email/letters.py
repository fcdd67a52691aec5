"""What an email says. Whatever a runner wrote stays on one line, and is kept from looking like a link."""

import json
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode, urlsplit

from django.conf import settings
from django.core.mail import EmailMultiAlternatives
from django.template.loader import render_to_string

from approvals import previews
from approvals.memory import wording
from approvals.previews.spans import Caution
from secondkey.channels.messages import Message, Subject
from secondkey.channels.models import ASKING, Purpose
from secondkey.channels.pause_news import PauseNews
from workspaces.models import Member

MOST_LISTED = 200
MOST_FIELDS = 20
_FIELD_CHARS = 300
_HEADINGS = {
    Purpose.REVIEW: "Review: {runner} asks to run {tool}",
    Purpose.REMINDER: "Reminder: {runner} still asks to run {tool}",
    Purpose.ESCALATION: "Escalated to you: {runner} asks to run {tool}",
    Purpose.NOTICE: "Notice: policy let {runner} run {tool}",
    Purpose.UNKNOWN: "Outcome unknown: {runner} may have run {tool}",
}
# Mail programs make a link of these even in plain text: a host after a scheme or `www`, or before a path.
_HOST = re.compile(r"(?<=://)[^\s/]+|\bwww\.[\w.-]+|(?<![\w.-])[\w-]+(?:\.[\w-]+)*\.[^\W\d_]{2,}(?=/)", re.IGNORECASE)
_SCHEME = re.compile(r":(?=//)|(?<=mailto):", re.IGNORECASE)


def write(messages: Sequence[Message]) -> EmailMultiAlternatives:
    first = messages[0]
    if first.purpose == Purpose.PAUSE:
        return _of_pause(first)
    # By request, so that one whose reminder caught up with it is listed once.
    latest = {each.subject.request.pk: (each.purpose, each.subject) for each in messages if each.subject}
    entries = [_entry(purpose, subject) for purpose, subject in latest.values()]
    workspace = first.policy.workspace.name
    context = {
        "heading": _heading(entries, first.channel.name),
        "workspace": workspace,
        "entries": entries[:MOST_LISTED],
        "unlisted": max(len(entries) - MOST_LISTED, 0),
        "inbox": f"{settings.PUBLIC_URL}/?{urlencode({'workspace': workspace})}",
        **(_call(first.subject, first.recipient) if first.subject and len(messages) == 1 else {}),
    }
    letter = _letter(messages, str(context["heading"]), render_to_string("channels/email/letter.txt", context))
    letter.attach_alternative(render_to_string("channels/email/letter.html", context), "text/html")
    return letter


def _of_pause(message: Message) -> EmailMultiAlternatives:
    news = PauseNews.of(message)
    context = {"news": news, "text": unlinked(news.text), "workspace": message.policy.workspace.name}
    return _letter([message], news.title, render_to_string("channels/email/pause.txt", context))


def _letter(messages: Sequence[Message], heading: str, text: str) -> EmailMultiAlternatives:
    first = messages[0]
    assert first.recipient
    return EmailMultiAlternatives(
        " ".join(f"[{first.policy.workspace.name}] {heading}".split()),
        text,
        to=[first.recipient.email],
        headers={
            # The same in every attempt, so that a mailbox can drop a repeat.
            "Message-ID": f"<{first.id}.{len(messages)}@{urlsplit(settings.PUBLIC_URL).hostname}>",
            "Auto-Submitted": "auto-generated",
        },
    )


def unlinked(text: str) -> str:
    return _SCHEME.sub("[:]", _HOST.sub(lambda host: host[0].replace(".", "[.]"), text))


def _entry(purpose: Purpose, subject: Subject) -> dict[str, Any]:
    request = subject.request
    runner = request.runner.label + (f" for {request.person}" if request.person else "")
    return {
        "heading": _HEADINGS[purpose].format(runner=runner, tool=unlinked(request.tool)),
        "url": request.url,
        "deadline": f"{request.expires_at:%d %b %Y, %H:%M:%S} UTC" if purpose in ASKING else None,
        "is_unknown": purpose == Purpose.UNKNOWN,
    }


def _heading(entries: Sequence[dict[str, Any]], channel: str) -> str:
    if len(entries) <= 1:
        return entries[0]["heading"] if entries else f"A test of the channel {channel}"
    waiting = sum(bool(entry["deadline"]) for entry in entries)
    if waiting == len(entries):
        return f"{waiting} requests wait for your review"
    return f"News of {len(entries)} calls" + (f", {waiting} of them for your review" if waiting else "")


def _call(subject: Subject, recipient: Member | None) -> dict[str, Any]:
    if not (preview := subject.preview):
        return {"notes": ["The call cannot be shown here."]}
    arguments, notes = preview["arguments"], [Caution(code).message for code in preview["warnings"]]
    notes += map(str, wording.reasons(subject.request, subject.panel.policy, recipient))
    sections = {
        "Arguments": arguments,
        "Scope": preview["scope"],
        "The agent's words, unverified": {name: preview[name] for name in ("prompt", "reason") if preview[name]},
    }
    if any(len(fields) > MOST_FIELDS for fields in sections.values()):
        notes.append(f"Only the first {MOST_FIELDS} fields are shown here.")
    if count := len(preview["changes"]):
        notes.append(f"It changes {count} {'file' if count == 1 else 'files'}. The portal shows the diff.")
    return {
        "notes": notes,
        "sections": [
            (title, [(_line(key)[1:].removesuffix('"'), _line(fields[key])) for key in list(fields)[:MOST_FIELDS]])
            for title, fields in sections.items()
            if fields
        ],
    }


def _line(value: Any) -> str:
    return unlinked(previews.shorten(json.dumps(value, ensure_ascii=False), _FIELD_CHARS))
