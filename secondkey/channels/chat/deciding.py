"""Turns a click or a reply into a vote, and says what came of it."""

from collections.abc import Sequence

from approvals.actions.decide import decide
from approvals.content import outcomes
from approvals.models import ApprovalRequest
from approvals.queries import current
from approvals.rules import access
from approvals.states import Decision, Status
from approvals.transaction.lock import RequestConflict
from core.errors import DomainError, Forbidden, NotFound
from secondkey.channels.chat import tickets
from secondkey.channels.chat.contents import safe
from workspaces import chat_links, sign_in_rules
from workspaces.models import Channel, Member, Role

EDITED = "The call was edited after you saw it. Read its card again."


def refusal(why: str) -> str:
    return f"Nothing was decided. {why}"


def click(channels: Sequence[Channel], user: int | str, data: str, *, reason: str = "") -> str:
    """`channels` are those that post to the chat where the click came from."""
    try:
        ticket, request, theirs = _find(channels, data)
    except NotFound as error:
        return refusal(error.detail)
    if ticket.decision == Decision.APPROVE and not any(ticket.names(request, each) for each in theirs):
        obstacle = EDITED if request.edited else "This button is not valid. Use the portal."
        return vote(theirs[0], user, request, ticket.decision, obstacle=obstacle)
    return vote(theirs[0], user, request, ticket.decision, reason=reason)


def vote(
    channel: Channel,
    user: int | str,
    request: ApprovalRequest,
    decision: Decision,
    *,
    reason: str = "",
    obstacle: str = "",
) -> str:
    """The caller has shown that the person saw this version of `request`, or else gives the `obstacle`."""
    try:
        member = _voter(channel, user, request)
        if obstacle:
            request = current.settled(request)
            return refusal(obstacle) if request.status == Status.PENDING else _too_late(request)
        request = decide(request, decision, by=member, digest=request.digest, reason=reason, in_chat=True)
    except RequestConflict as conflict:
        return refusal(EDITED) if conflict.code == "digest_mismatch" else _too_late(conflict.request)
    except DomainError as error:
        return refusal(error.detail)
    if request.status == Status.PENDING:
        return "Your approval is counted. The call waits for others."
    return "Your decision is recorded." if request.person else safe(outcomes.in_a_sentence(request))


def _voter(channel: Channel, user: int | str, request: ApprovalRequest) -> Member:
    if not (member := chat_links.member_of(channel, user)):
        raise Forbidden("This chat account is not linked. Link it in the portal, under your account.")
    if reason := sign_in_rules.why_lapsed(member, channel.workspace):
        raise Forbidden(reason)
    access.require_own_or_role(member, request, Role.REVIEWER)
    if request.person and not access.requests_for(member).filter(pk=request.pk).exists():
        raise Forbidden("This is one person's call, and policy does not ask you about it.")
    return member


def _find(channels: Sequence[Channel], data: str) -> tuple[tickets.Ticket, ApprovalRequest, list[Channel]]:
    ticket = tickets.read(data)
    request = ApprovalRequest.objects.filter(pk=ticket.request_id).first() if ticket else None
    theirs = [each for each in channels if request and each.workspace_id == request.workspace_id]
    if not ticket or not request or not theirs:
        raise NotFound("This chat has no such request.")
    return ticket, request, theirs


def _too_late(request: ApprovalRequest) -> str:
    if request.person:  # the whole room may read the answer, and only the card knows how much that room may see
        return "Too late: it is no longer waiting."
    return f"Too late: it is {request.status}. {safe(outcomes.in_a_sentence(request))}"
