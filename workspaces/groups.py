"""Memberships, roles and teams that follow the identity provider's groups."""

from collections.abc import Collection

from django.db import transaction

from audit.events import Actor
from workspaces import changes
from workspaces.models import Member, User, Workspace

PROVIDER = Actor("system", "single sign-on")


def are_used() -> bool:
    return Workspace.objects.exclude(groups={}).exists()


def are_held_by(email: str) -> bool:
    return Member.objects.filter(user__email=email).exclude(groups=[]).exists()


def mapping(groups: Collection[str]) -> list[Workspace]:
    """The workspaces that map any of these groups."""
    return [each for each in Workspace.objects.exclude(groups={}) if not each.groups.keys().isdisjoint(groups)]


def follow(user: User, groups: Collection[str]) -> None:
    """At a sign-in: give what these groups map to in each workspace, and take away what other groups gave."""
    held = Workspace.objects.filter(pk__in=user.memberships.exclude(groups=[]).values("workspace"))
    for workspace in {*mapping(groups), *held}:
        _follow_in(workspace, user, groups)


@transaction.atomic
def _follow_in(workspace: Workspace, user: User, groups: Collection[str]) -> None:
    changes.lock(workspace)
    workspace.refresh_from_db()
    member = workspace.members.filter(user=user).first() or Member(workspace=workspace, user=user, active=False)
    if not member.active:
        if workspace.groups.keys().isdisjoint(groups):
            return
        member.start_afresh()
        member.by_groups = True
    member.follow(groups, workspace.groups)
    changes.save(member, by=PROVIDER)
