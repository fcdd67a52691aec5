"""The pauses that a page shows as a banner."""

from collections.abc import Sequence

from django.http import HttpRequest

from secondkey.web.membership import current_member, has_entered
from workspaces.models import Pause
from workspaces.policy import snapshot

TEMPLATE = "portal/pauses/banner.html"


def pauses_for(request: HttpRequest) -> Sequence[Pause]:
    """None on a page that belongs to no workspace, such as the sign-in."""
    member = current_member(request) if has_entered(request) else None
    return snapshot.at(member.workspace_id, member.workspace.revision).pauses if member else []
