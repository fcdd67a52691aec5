"""The evidence for one call, as a page to print and as a file to verify."""

import json
from base64 import b64encode
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.safestring import SafeString
from django.views.decorators.http import require_GET

from approvals import previews
from approvals.content import outcomes
from approvals.content.story import Entry, Story, is_told
from approvals.models import ApprovalRequest
from approvals.queries import evidence
from approvals.queries.evidence import Evidence, Preview
from audit import merkle, signing
from audit.proofs import Proven
from audit.sentences import sentence
from secondkey.portal import markup
from secondkey.portal.audit.log import file_name
from secondkey.web import membership
from secondkey.web.decorators import signed_in
from secondkey.web.downloads import download, evidence_file
from workspaces.models import Member, Role

_VALUE_CHARS = 20_000
_VALUES = 500
_PATH_CHARS = 200
# For all of a call's versions together.
_PAGE_CHARS = 200_000
_NOTED = {
    "on_behalf_of": "On behalf of",
    "runtime": "Runtime",
    "approvers": "Approvers",
    "code": "Code",
    "result": "The result's digest",
    "result_omitted": "Result omitted",
}
_DEADLINES = {"expires_at": "To be decided by", "finish_by": "To be finished by"}


@require_GET
@signed_in
def file(request: HttpRequest, id: UUID) -> HttpResponseBase:
    member, taken = _take(request, id)
    return download(evidence_file(taken), file_name(member, f"evidence-{id}.json"))


@require_GET
@signed_in
def page(request: HttpRequest, id: UUID) -> HttpResponse:
    _, taken = _take(request, id)
    events = [each.event for each in taken.events]
    versions = [each for each in events if "preview_hash" in each["data"]]
    # From the events that are proven, and not from any that came after them.
    told = Story(taken.request, [Entry(datetime.fromisoformat(each["at"]), each) for each in events if is_told(each)])
    context = {
        "approval": taken.request,
        "asked": versions[0],
        "outcome": outcomes.describe(told),
        "versions": [
            _version(*each, _PAGE_CHARS // len(versions)) for each in zip(versions, taken.previews, strict=True)
        ],
        "steps": [_step(each) for each in [*taken.passkeys, *taken.events]],
        "checkpoint": taken.checkpoint,
        "keys": signing.verifier_keys(taken.request.workspace_id),
    }
    return render(request, "portal/audit/evidence.html", context)


def _take(request: HttpRequest, id: UUID) -> tuple[Member, Evidence]:
    member, found = membership.find(request, ApprovalRequest, id, Role.AUDITOR)
    return member, evidence.take(found, by=member.actor)


def _step(proven: Proven) -> dict[str, Any]:
    event = proven.event
    noted = [(label, event["data"][key]) for key, label in _NOTED.items() if event["data"].get(key)]
    noted += [(label, _time(event["data"][key])) for key, label in _DEADLINES.items() if event["data"].get(key)]
    return {
        "at": _time(event["at"]),
        "name": event["event"],
        "sentence": sentence(event),
        "noted": [(key, ", ".join(value) if isinstance(value, list) else str(value)) for key, value in noted],
        "line": proven.index + 1,
        "hash": b64encode(merkle.leaf_hash(proven.leaf)).decode(),
        "proof": [b64encode(each).decode() for each in proven.proof],
    }


def _time(stored: str) -> str:
    """In UTC, to the second."""
    return stored[:19].replace("T", " ")


def _version(event: dict[str, Any], preview: Preview, room: int) -> dict[str, Any]:
    shown = json.loads(preview.content)["preview"] if preview.content else preview.remasked or {}
    values: list[tuple[SafeString, SafeString]] = []
    is_cut = False
    for path, text in (each for part, value in shown.items() if value for each in _values(part, value)):
        if room <= 0 or len(values) == _VALUES:
            is_cut = True
            break
        start = previews.shorten(text, _VALUE_CHARS)
        values.append((markup.flat(path), _lines(start)))
        room, is_cut = room - sum(map(len, values[-1])), is_cut or start != text
    return {"event": event, "preview": preview, "values": values, "is_cut": is_cut}


def _values(path: str, value: Any) -> Iterator[tuple[str, str]]:
    if value and isinstance(value, dict):
        for name, child in value.items():
            key = previews.shorten(name, _PATH_CHARS)
            yield from _values(f"{path}.{key}" if key.isidentifier() else f'{path}["{key}"]', child)
    elif value and isinstance(value, list):
        for index, child in enumerate(value):
            yield from _values(f"{path}[{index}]", child)
    elif isinstance(value, str):
        path += " (lines end in CRLF)" if "\r\n" in value else ""
        yield path, f'"{value}"' if markup.needs_quotes(value) else value
    else:
        yield path, json.dumps(value)


def _lines(text: str) -> SafeString:
    return SafeString("\n".join(map(markup.flat, text.replace("\r\n", "\n").split("\n"))))
