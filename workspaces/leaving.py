"""Ending a person's use of a personal runner, once they are no longer a member or no longer in one of its teams."""

from django.dispatch import Signal

from audit.events import Actor
from workspaces import tokens
from workspaces.models import Token, Workspace

#: Sent inside the change's transaction, with `workspace_id`, `leavers` and `by`. `leavers` holds pairs of a runner's id
#: and an email. The layer above closes what they had open.
left = Signal()


def settle(workspace: Workspace, *, by: Actor) -> None:
    """Call under the workspace's lock, after a change that may have shut someone out."""
    personal = Token.objects.filter(workspace=workspace, runner__isnull=False, member__isnull=False)
    leavers = set()
    for token in personal.select_related("runner", "member__user").order_by("created_at"):
        if token.runner and token.member and not token.runner.admits(token.member):
            leavers.add((token.runner.pk, token.member.email))
            if not token.ended:
                tokens.revoke(token, by=by)
    if leavers:
        left.send(Workspace, workspace_id=workspace.pk, leavers=leavers, by=by)
