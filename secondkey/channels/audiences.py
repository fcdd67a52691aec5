"""Which channels carry news of a request, and which people it concerns."""

from collections.abc import Sequence

from approvals.models import ApprovalRequest, Vote
from approvals.rules.permissions import Permissions
from approvals.rules.quorum import Panel
from secondkey.channels.models import ASKING, Purpose
from workspaces.models import Channel, Member
from workspaces.policy import patterns


def carries(channel: Channel, request: ApprovalRequest, panel: Panel) -> bool:
    """A request that any reviewer may decide concerns every team."""
    if channel.tools and not patterns.any_matches(channel.tools, request.tool):
        return False
    return not channel.teams or not {"", *channel.teams}.isdisjoint(panel.teams)


def people(
    channel: Channel, purpose: Purpose, request: ApprovalRequest, panel: Panel, votes: Sequence[Vote]
) -> list[Member]:
    approvers = panel.approvers(votes)
    return [
        member
        for member in panel.policy.members.values()
        if (not channel.teams or not set(channel.teams).isdisjoint(member.teams))
        and concerns(purpose, Permissions(member, request, panel, approvers))
    ]


def concerns(purpose: Purpose, may: Permissions) -> bool:
    return may.is_needed if purpose in ASKING else not may.why_no_say()
