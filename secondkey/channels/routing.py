"""Turns the outbox, and reminders whose time has come, into deliveries."""

from collections import defaultdict
from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction

from approvals.models import ApprovalRequest, OutboxEntry, Vote
from approvals.rules.quorum import Panel
from approvals.states import Status
from audit.models import Event
from audit.names import EventName
from core import clock
from secondkey.channels import audiences, batching, subscriptions
from secondkey.channels.models import ASKING, Delivery, Purpose, Reminder, State
from secondkey.channels.transport import Audience, transport_of
from workspaces.models import Channel, Level
from workspaces.policy import snapshot

BATCH = 100
# With less time than this to decide, a reminder would only crowd the request itself.
LEAST_TO_REMIND = timedelta(minutes=1)


def route(workspace_id: UUID) -> bool:
    """Route a batch of the workspace's news, in one transaction. Returns whether more may be waiting."""
    with transaction.atomic():
        outbox = OutboxEntry.objects.filter(workspace_id=workspace_id).select_related("event").order_by("pk")
        entries = list(outbox.select_for_update(of=["self"], skip_locked=True)[:BATCH])
        reminded = _take_reminders(workspace_id)
        router = _Router(workspace_id, {*(entry.event.approval_id for entry in entries), *reminded})
        for entry in entries:
            router.hear(entry.event)
        for request_id in reminded:
            router.tell(router.requests[request_id], Purpose.REMINDER)
        router.store()
        OutboxEntry.objects.filter(pk__in=[entry.pk for entry in entries]).delete()
    return len(entries) == BATCH


def _take_reminders(workspace_id: UUID) -> list[UUID]:
    now, waiting = clock.now(), Reminder.objects.filter(workspace_id=workspace_id)
    if not waiting.filter(due_at__lte=now).exists():
        return []
    # Those that are nearly due go along, so that a burst of requests brings one reminder.
    ripe = waiting.filter(ripe_at__lte=now).order_by("due_at").select_for_update(skip_locked=True)
    ids = list(ripe.values_list("pk", flat=True)[: BATCH * 10])
    waiting.filter(pk__in=ids).delete()
    return ids


def _audience(channel: Channel) -> Audience:
    transport = transport_of(channel.kind)
    return transport.audience if transport else Audience.ROOM


class _Router:
    def __init__(self, workspace_id: UUID, request_ids: set[UUID | None]) -> None:
        self.now: datetime = clock.now()
        requests = ApprovalRequest.objects.select_related("run").filter(pk__in=filter(None, request_ids))
        self.requests = {request.pk: request for request in requests}
        self.votes: dict[UUID, list[Vote]] = defaultdict(list)
        for vote in Vote.objects.filter(request__in=self.requests):
            self.votes[vote.request_id].append(vote)
        # Read after the rows above, so that it knows every member and runner that they name.
        self.policy = snapshot.current(workspace_id)
        self.channels = list(Channel.objects.filter(workspace_id=workspace_id).order_by("pk"))
        self.owed: list[Delivery] = []
        self.told: set[tuple[int, Purpose, UUID, int | None]] = set()
        self.reminders: dict[UUID, Reminder] = {}
        self.changed: set[UUID] = set()

    def hear(self, event: Event) -> None:
        request = self.requests[event.approval_id] if event.approval_id else None
        is_news = subscriptions.is_news(event)
        for channel in filter(lambda each: _audience(each) == Audience.SYSTEM, self.channels):
            is_selected = subscriptions.selects(channel, event.name, by_default=is_news)
            if is_selected and (not request or self._carries(channel, request)):
                self._owe(channel, Purpose.EVENT, request=request if is_news else None, event=event)
        if event.name in subscriptions.PAUSES:
            self._announce_pause(event)
        if not request or not is_news:
            return
        if event.name != EventName.APPROVAL_REQUESTED:
            self.changed.add(request.pk)
        if event.name == EventName.APPROVAL_REQUESTED and request.level == Level.REVIEW:
            self.tell(request, Purpose.REVIEW)
            self._remind_later(request, since=request.created_at)
        elif event.name == EventName.APPROVAL_APPROVED and request.level == Level.NOTIFY:
            self.tell(request, Purpose.NOTICE)
        elif event.name == EventName.CALL_EDITED:  # it can add teams, which have not heard of the request
            self.tell(request, Purpose.REVIEW, newcomers=True)
        elif event.name in (EventName.STAGE_OPENED, EventName.STAGE_REOPENED):
            self.tell(request, Purpose.REVIEW)
        elif event.name == EventName.REVIEW_EXTENDED:
            Reminder.objects.filter(request=request).delete()
            self._remind_later(request, since=event.at)
        elif event.name == EventName.REVIEW_ESCALATED:
            self.tell(request, Purpose.ESCALATION, newcomers=True)
        elif event.name == EventName.APPROVAL_UNKNOWN:
            self.tell(request, Purpose.UNKNOWN)

    def tell(self, request: ApprovalRequest, purpose: Purpose, *, newcomers: bool = False) -> None:
        if purpose in ASKING and request.status_at(self.now) != Status.PENDING:
            return
        panel, asked = self._panel(request), self._asked(request) if newcomers else set()
        for channel in filter(lambda each: self._carries(each, request), self.channels):
            if _audience(channel) == Audience.PEOPLE:
                votes = self.votes[request.pk]
                for member in audiences.people(channel, purpose, request, panel, votes):
                    # Someone who has voted and is needed again has no open message about it.
                    if (channel.pk, member.pk) not in asked or any(vote.member_id == member.pk for vote in votes):
                        self._owe_once(channel, purpose, request, member.pk)
            elif purpose in ASKING and not audiences.has_turn(channel, panel):
                continue
            # A room holds people who could not vote before, so it hears of an escalation in any case.
            elif _audience(channel) == Audience.ROOM and (
                purpose == Purpose.ESCALATION or (channel.pk, None) not in asked
            ):
                self._owe_once(channel, purpose, request, None)

    def store(self) -> None:
        self._update_cards()
        batching.delay(self.owed, self.now)
        Delivery.objects.bulk_create(self.owed)
        Reminder.objects.bulk_create(self.reminders.values())
        settled = [pk for pk in self.changed if self.requests[pk].status != Status.PENDING]
        Reminder.objects.filter(pk__in=settled).delete()

    def _announce_pause(self, event: Event) -> None:
        for channel in self.channels:
            if _audience(channel) == Audience.ROOM:
                self._owe(channel, Purpose.PAUSE, event=event)
            elif _audience(channel) == Audience.PEOPLE:
                for member in audiences.told_of_pauses(channel, self.policy):
                    self._owe(channel, Purpose.PAUSE, event=event, recipient_id=member.pk)

    def _update_cards(self) -> None:
        """A delivery that is yet to be taken reads its request then, so it needs no update, and serves as one."""
        about = Delivery.objects.filter(request__in=self.changed, recipient=None).exclude(purpose=Purpose.EVENT)
        found = list(about.select_related("channel"))
        waiting = {each.card_id for each in found if each.state == State.OWED and not each.holder}
        for card in found:
            if card.purpose != Purpose.UPDATE and card.pk not in waiting and (card.reference or card.holder):
                self._owe(card.channel, Purpose.UPDATE, request_id=card.request_id, card=card)

    def _remind_later(self, request: ApprovalRequest, *, since: datetime) -> None:
        time = request.expires_at - since
        if request.status == Status.PENDING and time >= LEAST_TO_REMIND:
            times = {"ripe_at": since + time / 2, "due_at": since + time * 3 / 4}
            self.reminders[request.pk] = Reminder(request=request, workspace_id=request.workspace_id, **times)

    def _asked(self, request: ApprovalRequest) -> set[tuple[int, int | None]]:
        earlier = [*request.deliveries.all(), *(each for each in self.owed if each.request_id == request.pk)]
        return {(each.channel_id, each.recipient_id) for each in earlier if each.purpose in ASKING}

    def _panel(self, request: ApprovalRequest) -> Panel:
        return Panel.of(request, request.run, self.policy)

    def _carries(self, channel: Channel, request: ApprovalRequest) -> bool:
        return audiences.carries(channel, request, self._panel(request))

    def _owe_once(self, channel: Channel, purpose: Purpose, request: ApprovalRequest, recipient_id: int | None) -> None:
        """Every event of a batch sees the request as it stands now, so two of them can call for the same message."""
        if (key := (channel.pk, purpose, request.pk, recipient_id)) not in self.told:
            self.told.add(key)
            self._owe(channel, purpose, request=request, recipient_id=recipient_id)

    def _owe(self, channel: Channel, purpose: Purpose, **about: object) -> None:
        times = {"created_at": self.now, "due_at": self.now}
        self.owed.append(
            Delivery(workspace_id=channel.workspace_id, channel=channel, purpose=purpose, **times, **about)
        )
