"""One account of a call: who did what to it and when, read from its audit events.

A request's row says only how the call stands now. That an outcome was unknown before it was settled, who cancelled a
call, or what an edit's first voter said, is only in the events. Pages, search and insights all ask here, and the audit
list and its CSV word the same events with the same `audit.sentences`.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from approvals.content import messages
from approvals.models import ApprovalRequest, EffectReceipt
from approvals.models.request import NEVER_STARTED
from approvals.states import Status
from audit import sentences
from audit.models import Event
from audit.names import EventName
from workspaces.models import Level

_REVIEW = (
    EventName.VOTE_CAST,
    EventName.CALL_EDITED,
    EventName.HOLD_LIFTED,
    EventName.REVIEW_EXTENDED,
    EventName.STAGE_REOPENED,
)
_DOUBT = (EventName.REVIEW_RESET, EventName.APPROVAL_UNKNOWN)
_REPORTS = (
    EventName.APPROVAL_SUCCEEDED,
    EventName.APPROVAL_FAILED,
    EventName.RECEIPT_RECORDED,
    EventName.RECEIPT_CONFLICT,
    EventName.APPROVAL_STOP_REQUESTED,
)
_TOLD = (*_REVIEW, *_DOUBT, *_REPORTS, EventName.APPROVAL_CANCELLED, EventName.APPROVAL_RUNNING)

# For filters and figures: the same facts as `Story` gives, as query conditions.
WAS_UNKNOWN = Q(Exists(Event.objects.filter(approval_id=OuterRef("pk"), name=EventName.APPROVAL_UNKNOWN)))
IS_DISPUTED = Q(Exists(EffectReceipt.objects.filter(request=OuterRef("pk"), contradicts=True)))
NEVER_RAN = Q(status=Status.FAILED, cause=NEVER_STARTED)


@dataclass(frozen=True)
class Entry:
    """One event of the story."""

    at: datetime
    event: dict[str, Any]

    @property
    def name(self) -> str:
        return str(self.event["event"])

    @property
    def who(self) -> str:
        return str(self.event["actor"]["name"])

    @property
    def by_person(self) -> bool:
        return bool(self.event["actor"]["type"] == "person")

    @property
    def raises_doubt(self) -> bool:
        return self.name in _DOUBT or self.is_lost_in_restore

    @property
    def is_lost_in_restore(self) -> bool:
        """A restore cancels the calls that were waiting in its backup, whatever became of them afterwards."""
        return self.name == EventName.APPROVAL_CANCELLED and self.event["actor"] == {
            "type": "system",
            "name": "restore",
        }

    @property
    def statement(self) -> str:
        return sentences.statement(self.event)

    @property
    def quote(self) -> str:
        """A reason or a note, whole and as typed. Mask it before showing or searching it."""
        return sentences.quote(self.event)


@dataclass(frozen=True)
class Story:
    request: ApprovalRequest
    entries: list[Entry]

    @property
    def was_unknown(self) -> bool:
        return self.request.status == Status.UNKNOWN or bool(self._first(EventName.APPROVAL_UNKNOWN))

    @property
    def dispute(self) -> Entry | None:
        """A receipt that says the opposite of what a person had recorded."""
        return self._first(EventName.RECEIPT_CONFLICT)

    @property
    def canceller(self) -> str:
        """The person who cancelled the call or its run, if one did."""
        ended = self._first(EventName.APPROVAL_STOP_REQUESTED) or self._first(
            EventName.APPROVAL_CANCELLED, EventName.APPROVAL_UNKNOWN
        )
        return ended.who if ended and ended.by_person else ""

    @property
    def started_at(self) -> datetime | None:
        """When the runner started the call. None if the server used up the claim after a rewind."""
        claim = self._first(EventName.APPROVAL_RUNNING)
        is_spent = claim and claim.event["actor"]["type"] == "system"
        return None if is_spent or self.request.never_started else self.request.claimed_at

    @property
    def may_have_run(self) -> bool:
        """Whether the call may have run in the time that a restore or a rewind lost."""
        return messages.may_have_run(self.request) or any(each.is_lost_in_restore for each in self.entries)

    @property
    def doubts(self) -> list[Entry]:
        """How the outcome came into doubt, and all that was reported or found afterwards."""
        return [each for each in self.entries if each.raises_doubt or (self.was_unknown and each.name in _REPORTS)]

    @property
    def details(self) -> list[Entry]:
        """Votes, edits and doubts: what the call's status, decision and times leave out."""
        doubts = self.doubts
        return [each for each in self.entries if each.name in _REVIEW or each in doubts]

    def _first(self, *names: str) -> Entry | None:
        return next((each for each in self.entries if each.name in names), None)


class Stories:
    """The stories of a list's requests, read in one query when the first is wanted."""

    def __init__(self, requests: Collection[ApprovalRequest]) -> None:
        self._ids = [each.id for each in requests]

    def of(self, request: ApprovalRequest) -> Story:
        return Story(request, self._entries.get(request.id, []))

    def length(self) -> int:
        """The number of events, by which a page can tell that a story has changed."""
        return self._events().count()

    @cached_property
    def _entries(self) -> dict[UUID | None, list[Entry]]:
        found = defaultdict(list)
        for stored in self._events().order_by("position"):
            if is_told(event := sentences.parse(stored.leaf)):
                found[stored.approval_id].append(Entry(stored.at, event))
        return found

    def _events(self) -> QuerySet[Event]:
        return Event.objects.filter(approval_id__in=self._ids, name__in=_TOLD)


def of(request: ApprovalRequest) -> Story:
    return Stories([request]).of(request)


def in_brief(rules: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """What an allowed call's own row keeps of the rules that matched. Its first event has the rest."""
    if any(rule["level"] != Level.ALLOW or rule["error"] or rule.get("portal_only") for rule in rules):
        return rules
    return [{"name": rule["name"], "level": Level.ALLOW, "error": None} for rule in rules]


def matched_rules(request: ApprovalRequest) -> list[dict[str, Any]]:
    """The request's `rules` in full, also if its row has them `in_brief`."""
    rules: list[dict[str, Any]] = request.rules
    if all("when" in rule for rule in rules):
        return rules
    asked = Event.objects.filter(approval_id=request.id, name=EventName.APPROVAL_REQUESTED).select_related("shared")
    return next((each.data.get("rules", rules) for each in asked), rules)


def is_told(event: dict[str, Any]) -> bool:
    """A conflicting receipt belongs to the story only if it was kept as a dispute. Any other changed nothing."""
    return bool(event["data"].get("kept")) if event["event"] == EventName.RECEIPT_CONFLICT else event["event"] in _TOLD
