"""Evidence for one call: its sealed events with their proofs, and the previews that those events name.

A proof shows that an event is in the log, but not that none was left out. So taking evidence writes an event of its
own, which commits to the others and says which previews were erased. That event is sealed too, and comes last.

A preview that shows a value which has since been declared secret is withheld. Its bytes cannot be masked without
breaking their hash, so the file treats it as erased, and the last event says that it was only withheld.

If a vote was signed, the evidence also holds the events that enrolled and confirmed its voter's passkeys.
"""

import json
from base64 import b64encode
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from django.db import transaction

from approvals.content import calls, masking
from approvals.models import ApprovalRequest, ContentBlob
from approvals.queries.current import settled
from audit import events, merkle, proofs
from audit.events import Actor
from audit.models import Checkpoint, Event
from audit.names import EventName
from audit.proofs import Proven
from audit.sentences import parse
from core.errors import Unavailable
from workspaces.models import PasskeyEvent
from workspaces.policy import snapshot

FORMAT, FORMAT_WITH_PASSKEYS = "secondkey-evidence-1", "secondkey-evidence-2"
_TAKEN = EventName.EVIDENCE_EXPORTED


@dataclass(frozen=True)
class Preview:
    """One version of the call, redacted. `content` is None if it was erased or is withheld."""

    hash: str
    content: bytes | None
    # Set if the preview is withheld: the same version with today's masks. No hash covers it.
    remasked: dict[str, Any] | None = None


@dataclass(frozen=True)
class Evidence:
    request: ApprovalRequest
    checkpoint: Checkpoint
    events: list[Proven]
    previews: list[Preview]
    passkeys: list[Proven]

    def file(self) -> bytes:
        document = {
            "format": FORMAT_WITH_PASSKEYS if self.passkeys else FORMAT,
            "approval": str(self.request.id),
            "previews": [
                {"hash": each.hash, "erased": each.content is None, "content": each.content and each.content.decode()}
                for each in self.previews
            ],
            "events": _entries(self.events),
            **({"passkeys": _entries(self.passkeys)} if self.passkeys else {}),
            "checkpoint": self.checkpoint.note,
        }
        return json.dumps(document, indent=2).encode() + b"\n"


def take(request: ApprovalRequest, *, by: Actor) -> Evidence:
    request = settled(request)
    opening = Event.objects.filter(run_id=request.run_id, name=EventName.RUN_OPENED)[:1]
    told = [*opening, *Event.objects.filter(approval_id=request.id).exclude(name=_TAKEN).order_by("position")]
    require_own_events(request, told)
    previews = _previews(request, told)
    data = {
        "tool": request.tool,
        "events_hash": _hash(told),
        "erased": [each.hash for each in previews if each.content is None],
        "withheld": [each.hash for each in previews if each.remasked],
    }
    if passkeys := _passkey_events(request, told):
        data["passkeys_hash"] = _hash(passkeys)
    with transaction.atomic(durable=True):
        about = {"run_id": request.run_id, "approval_id": request.id, "person": request.person}
        taken = events.record(_TAKEN, data, workspace_id=request.workspace_id, by=by, **about)
    checkpoint, proven = proofs.prove(request.workspace_id, [*passkeys, *told, taken])
    return Evidence(request, checkpoint, proven[len(passkeys) :], previews, proven[: len(passkeys)])


def require_own_events(request: ApprovalRequest, told: list[Event]) -> None:
    """Check each event's sealed bytes: the columns used to find it are not sealed, and could have been changed."""
    for each in told:
        event = parse(each.leaf)
        expected = None if event["event"] == EventName.RUN_OPENED else str(request.id)
        if (event["run"], event["approval"]) != (str(request.run_id), expected):
            raise Unavailable(f"The audit log is damaged: event {each.id} is not about this call.")


def _passkey_events(request: ApprovalRequest, told: list[Event]) -> list[Event]:
    signers = {each.actor_name for each in told if each.name == EventName.VOTE_CAST and "assertion" in each.data}
    about = PasskeyEvent.objects.filter(member__workspace_id=request.workspace_id, member__user__email__in=signers)
    return [each.event for each in about.select_related("event").order_by("event_id")]


def _hash(listed: list[Event]) -> str:
    return sha256(b"".join(merkle.leaf_hash(each.leaf) for each in listed)).hexdigest()


def _entries(proven: list[Proven]) -> list[dict[str, Any]]:
    return [
        {"index": each.index, "leaf": each.leaf.decode(), "proof": [b64encode(x).decode() for x in each.proof]}
        for each in proven
    ]


def _previews(request: ApprovalRequest, told: list[Event]) -> list[Preview]:
    hashes = [found for each in told if (found := parse(each.leaf)["data"].get("preview_hash"))]
    # Read the request before its edits, so that a concurrent edit can only add versions after the ones we need.
    current = ApprovalRequest.objects.values_list("preview_id", flat=True).get(pk=request.pk)
    edits = list(request.edits.order_by("version").values_list("previous_preview_id", "content_id"))
    versions = [*(preview for preview, _ in edits), current]
    contents = [request.original_id, *(content for _, content in edits)]
    blobs = ContentBlob.objects.in_bulk(versions[: len(hashes)])
    previews = [
        Preview(named, None if blobs[pk].erased_at else calls.preview_bytes(blobs[pk]))
        for named, pk in zip(hashes, versions, strict=False)
    ]
    altered = any(each.content is not None and sha256(each.content).hexdigest() != each.hash for each in previews)
    if altered or not previews or len(previews) != len(hashes):
        raise Unavailable("The store is damaged: this call's previews are not those that its events name.")
    policy = snapshot.current(request.workspace_id)
    for index, (preview, content) in enumerate(zip(previews, contents, strict=False)):
        version = masking.Version(request, json.loads(preview.content), content) if preview.content else None
        if version and version.shows_a_secret(policy):
            previews[index] = Preview(preview.hash, None, version.preview(policy))
    return previews
