"""Which request a typed `approve` or `deny` means, if any."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from django.db.models import Q, QuerySet

from approvals.models import ApprovalRequest
from approvals.states import Decision, Status
from core import crypto
from secondkey.channels import messages
from secondkey.channels.chat import cards, deciding, tickets
from secondkey.channels.chat.contents import contents_of, fit, safe, utf16_length
from secondkey.channels.models import ASKING, Delivery, Purpose, State
from secondkey.channels.telegram import commands
from secondkey.channels.telegram.commands import Command
from workspaces import chat_links
from workspaces.models import Channel
from workspaces.policy import snapshot

_MOST_LISTED = 10
_USUAL_LAG = timedelta(seconds=5)
# How long after its request ended a card may still be what a lone `approve` or `deny` meant.
_RECENT = timedelta(hours=1)
_RECENT_IF_NOT_UPDATED = timedelta(days=1)


@dataclass(frozen=True)
class Typed:
    text: str
    user: int
    # Telegram's own clock and numbering, which order it among the cards.
    date: int
    message_id: int
    # 0 for a reply whose parent Telegram does not name.
    replies_to: int | None
    topic: int | None


def place_of(channel: Channel) -> str:
    """The bot and the chat, within which a message's id is unique."""
    bot_id = channel.secrets["token"].partition(":")[0]
    return crypto.digest("chat", f"{bot_id} {channel.options['chat_id']}".encode())


def answer(channels: Sequence[Channel], typed: Typed) -> str:
    """Act on a message in these channels' chat. Returns what to tell its author, or nothing for mere talk."""
    if not (command := commands.parse(typed.text)):
        return ""
    decision, words = command.decision, command.words
    posted = Delivery.objects.filter(channel__in=channels, request__isnull=False).exclude(purpose=Purpose.UPDATE)
    posted = posted.select_related("request", "channel")
    _let_sends_finish(posted)
    # A channel that moved leaves cards in its former chat, whose numbers mean other messages here.
    posted = posted.filter(Q(reference__isnull=True) | Q(reference__place__in=[place_of(each) for each in channels]))
    is_lone_word = not command.id_prefix and typed.replies_to is None
    if not is_lone_word:
        meant = _named(posted, typed, command.id_prefix)
    elif words:
        return deciding.refusal("Reply to a card, or add its id.") if _is_member(channels, typed) else ""
    else:
        meant = _waiting(posted, typed)
    if not meant:
        return deciding.refusal("No card here waits for that. Reply to one, or add its id.")
    if len({card.request_id for card in meant}) > 1:
        return _candidates(meant, decision)
    card = next((each for each in meant if (each.reference or {}).get("approvable")), meant[0])
    assert card.request
    obstacle = _why_not_approve(card, command) if decision == Decision.APPROVE else ""
    if not obstacle and is_lone_word and _could_mean_another(posted, typed, card, decision):
        obstacle = (
            "Another request asked here lately, and you could have meant that one. "
            f"Reply to the card that waits, or send: {decision} {card.request.id.hex[:8]}"
        )
    if not card.reference:
        obstacle = "Its card has not arrived yet. Try again when it has."
    return deciding.vote(card.channel, typed.user, card.request, decision, reason=words, obstacle=obstacle)


def _is_member(channels: Sequence[Channel], typed: Typed) -> bool:
    return any(chat_links.member_of(channel, typed.user) for channel in channels)


def _let_sends_finish(posted: QuerySet[Delivery]) -> None:
    """A card is in the chat a moment before its id is stored."""
    for _ in range(10):
        if not posted.filter(due_at__isnull=False, holder__isnull=False).exists():
            return
        time.sleep(0.1)


def _came_before(card: Delivery, typed: Typed) -> bool:
    sent = card.reference
    return sent is not None and (sent["date"], sent["message_id"]) < (typed.date, typed.message_id)


def _named(posted: QuerySet[Delivery], typed: Typed, id_prefix: str) -> list[Delivery]:
    if typed.replies_to or not id_prefix:
        posted = posted.filter(reference__message_id=typed.replies_to)
    if id_prefix:
        low, high = (id_prefix.ljust(32, digit) for digit in "0f")
        posted = posted.filter(request__gte=low, request__lte=high)
    return list(posted.filter(reference__isnull=False))


def _waiting(posted: QuerySet[Delivery], typed: Typed) -> list[Delivery]:
    """The cards that waited when the message was sent. One settled since may still be the one that was meant."""
    then = datetime.fromtimestamp(typed.date, UTC) + timedelta(seconds=1)
    # A card whose update is held up, as by a rate limit, went on asking for a decision.
    late = Delivery.objects.filter(card__in=posted, created_at__lt=then - _USUAL_LAG).filter(
        Q(state=State.OWED) | Q(finished_at__gt=then)
    )
    waited = (
        Q(request__status=Status.PENDING)
        | Q(request__decided_at__gt=then)
        | Q(request__decided_at=None, request__changed_at__gt=then)
        | Q(pk__in=late.values("card"))
    )
    found = posted.filter(waited, purpose__in=ASKING, request__expires_at__gt=then).order_by("created_at")
    # An attempt with no answer may have put its card in the chat all the same.
    return [
        card
        for card in found
        if (_came_before(card, typed) and (card.reference or {}).get("topic") == typed.topic)
        or (card.state == State.OWED and card.attempts and card.created_at < then)
    ]


def _could_mean_another(posted: QuerySet[Delivery], typed: Typed, card: Delivery, decision: Decision) -> bool:
    """Whether another request's card asked for a decision here lately.

    Telegram can deliver a reply to a deleted card as a plain message. And a person may still be typing when the
    request that they read ends and the next card arrives.
    """
    then = datetime.fromtimestamp(typed.date, UTC)

    def waited_after(moment: datetime) -> Q:
        undecided = Q(request__status=Status.PENDING) | Q(request__changed_at__gt=moment)
        ended_later = Q(request__decided_at__gt=moment) | Q(undecided, request__decided_at=None)
        return Q(ended_later, request__expires_at__gt=moment)

    not_updated = Q(pk__in=Delivery.objects.filter(card__in=posted, state=State.FAILED).values("card"))
    others = posted.filter(purpose__in=ASKING).exclude(request=card.request_id)
    if decision == Decision.DENY and (member := chat_links.member_of(card.channel, typed.user)):
        # People do not deny again what they denied themselves, so one reviewer can turn down a series.
        others = others.exclude(request__in=member.votes.filter(decision=Decision.DENY).values("request"))
    recent = others.filter(waited_after(then - _RECENT) | (not_updated & waited_after(then - _RECENT_IF_NOT_UPDATED)))
    return any(_came_before(each, typed) and (each.reference or {}).get("topic") == typed.topic for each in recent)


def _why_not_approve(card: Delivery, command: Command) -> str:
    request = card.request
    assert request
    if command.words:
        return "To approve, send the word alone or with an id. More words could be a condition."
    # A card is rewritten in place, so a reply cannot show which version its author read.
    if (command.short_id or request.id.hex[:8]) != tickets.short_id(request):
        return "The call was edited. Read its card again, then press Approve or use the id that it now shows."
    if not request.edited:
        offered = (card.reference or {}).get("approvable")
        return "" if offered else "Its card did not offer Approve. Use the portal."
    subject = messages.subject_of(request.id, snapshot.current(request.workspace_id))
    return "" if contents_of(subject, utf16_length).whole else cards.SHORTENED


def _candidates(meant: Sequence[Delivery], decision: Decision) -> str:
    requests = list({card.request_id: card.request for card in meant if card.request}.values())
    # Without an edit's part of the id, which must come from the card.
    lines = [f"{each.id.hex[:8]} {_name_of(each)}" for each in requests[:_MOST_LISTED]]
    if len(requests) > _MOST_LISTED:
        lines.append(f"and {len(requests) - _MOST_LISTED} more")
    why = f"{len(requests)} requests could be meant. Reply to a card, or send: {decision} ID"
    return "\n".join([deciding.refusal(why), *lines])


def _name_of(request: ApprovalRequest) -> str:
    """The card of a person's call may have left its tool out."""
    return "a person's call" if request.person else fit(safe(request.tool), 60, utf16_length)
