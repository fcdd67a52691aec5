"""A new call beside the one that a reviewer sent back for changes."""

from dataclasses import dataclass

from approvals.models import ApprovalRequest
from approvals.queries import display, history, revisions
from approvals.rules import access
from core.errors import Unavailable
from secondkey.portal.differences import Difference, differences
from secondkey.portal.rows import Row, rows
from workspaces.models import Member
from workspaces.policy.snapshot import Policy


@dataclass(frozen=True)
class Revision:
    #: The earlier call.
    row: Row
    differences: list[Difference]
    hides_a_change: bool

    @property
    def rows(self) -> list[Row]:
        return [self.row]


def revision_of(approval: ApprovalRequest, member: Member, policy: Policy) -> Revision | None:
    try:
        earlier = revisions.revised_by(approval, history.listed(access.requests_for(member)))
        if not earlier or earlier.erased_at:
            return None
        compared = display.compare(earlier, approval, policy)
    except Unavailable:  # damage to an earlier call must not keep this one from being decided
        return None
    return Revision(rows([earlier])[0], differences(compared.before, compared.after), compared.hides_a_change)
