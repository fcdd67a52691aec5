"""Who may pause and lift, and which calls a pause refuses."""

from approvals.transaction.lock import Locked
from core.errors import Paused
from workspaces.models import Member, Pause, Role

ROLES = (Role.REVIEWER, Role.ADMIN)


def may_lift(member: Member, pause: Pause) -> bool:
    return member.has(Role.ADMIN) or (member.active and member.pk == pause.maker_id)


def require_unpaused(tx: Locked, tool: str) -> None:
    """For a new submission or a first claim. The transaction must hold the shared lock of `pause_lock`."""
    for pause in tx.policy.pauses:
        if pause.covers(tx.run.runner_id, tool):
            # The reason comes last, as clients cut a long message.
            raise Paused(
                f"Secondkey is paused for {pause}, by {pause.who}. Tell the user, and do not work around it. "
                f"The same call can be made again once the pause is lifted. The reason: {pause.reason}"
            )
