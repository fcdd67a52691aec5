"""The roles and teams that a member has been given, in order.

A vote stores how long that list was when it was cast. Whatever was added later cannot support the vote, so removing
someone and adding them again ends their votes, without a sweep or a read in between, and whatever the clock does.
"""

from typing import Any

from workspaces.models import Member

#: Given on rejoining. It is all that a requester's vote rests on.
MEMBERSHIP = "membership"
#: Added when a confirmed passkey is removed or revoked, which ends the member's signed votes.
PASSKEYS = "passkeys"


def role(name: str) -> str:
    return f"role:{name}"


def team(name: str) -> str:
    return f"team:{name}"


def independence(runner_id: int) -> str:
    """Given to someone who stops owning this runner, which `separate_duties` had barred them for."""
    return f"independence:{runner_id}"


def held_by(member: dict[str, Any] | None) -> set[str]:
    """The membership, roles and teams in a member's description (see `changes.describe`)."""
    if not member or not member["active"]:
        return set()
    return {MEMBERSHIP, *map(role, member["roles"]), *map(team, member["teams"])}


def add(member: Member, given: set[str]) -> None:
    """Call under the workspace's lock. It reads the stored list, as the instance's may be out of date."""
    row = Member.objects.filter(pk=member.pk)
    member.grants = [*row.values_list("grants", flat=True).get(), *sorted(given)]
    row.update(grants=member.grants)
