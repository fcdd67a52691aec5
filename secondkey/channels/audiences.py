"""Which channels carry news of a request, and which people it concerns."""

from collections.abc import Sequence

from approvals.models import ApprovalRequest, Vote
from approvals.rules import pausing, visibility
from approvals.rules.permissions import Permissions
from approvals.rules.quorum import Panel
from secondkey.channels.models import ASKING, Purpose
from secondkey.channels.transport import Audience, transport_of
from workspaces.models import Channel, Member
from workspaces.policy import patterns
from workspaces.policy.snapshot import Policy


def carries(channel: Channel, request: ApprovalRequest, panel: Panel) -> bool:
    """A request that any reviewer may decide concerns every team."""
    if channel.tools and not patterns.any_matches(channel.tools, request.tool):
        return False
    if request.person and (transport := transport_of(channel.kind)):
        if transport.audience == Audience.PEOPLE:
            return True  # `people` chooses among the channel's teams, and the requester may be in one
        if transport.audience == Audience.ROOM and not panel.teams:
            return False
    return not channel.teams or _is_asked(channel, panel)


def has_turn(room: Channel, panel: Panel) -> bool:
    """Whether the room is asked in the stage that the request has reached."""
    teams = panel.teams_in_turn
    return bool(teams) and (not room.teams or not {"", *room.teams}.isdisjoint(teams))


def may_show(room: Channel, request: ApprovalRequest, panel: Panel) -> bool:
    """A person's call is shown only in a room that policy asks, and only if its other teams' members may see it too.

    A room with no teams is taken to hold the workspace's reviewers.
    """
    if not request.person:
        return True
    other_teams = set(room.teams) - set(panel.teams)
    return _is_asked(room, panel) and all(
        panel.asks(member) or visibility.plainly_sees(member, request.person)
        for member in panel.policy.members.values()
        if member.active and not other_teams.isdisjoint(member.teams)
    )


def people(
    channel: Channel, purpose: Purpose, request: ApprovalRequest, panel: Panel, votes: Sequence[Vote]
) -> list[Member]:
    approvers = panel.approvers(votes)
    return [
        member
        for member in panel.policy.members.values()
        if _reaches(channel, member) and concerns(purpose, Permissions(member, request, panel, approvers))
    ]


def told_of_pauses(channel: Channel, policy: Policy) -> list[Member]:
    return [member for member in policy.members.values() if member.has(*pausing.ROLES) and _reaches(channel, member)]


def concerns(purpose: Purpose, may: Permissions) -> bool:
    return may.is_needed if purpose in ASKING else not may.why_not_stop()


def _is_asked(channel: Channel, panel: Panel) -> bool:
    return not {"", *channel.teams}.isdisjoint(panel.teams)


def _reaches(channel: Channel, member: Member) -> bool:
    return not channel.teams or not set(channel.teams).isdisjoint(member.teams)
