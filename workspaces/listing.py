"""Reading all of a workspace's members, runners, tools, rules, channels or examples. `changes` writes them."""

from functools import cache
from typing import TypeVar
from uuid import UUID

from django.db.models import QuerySet

from core.statements import prepared
from workspaces.models import Channel, Example, Member, Rule, Runner, Tool, User, Workspace

Named = TypeVar("Named", Runner, Tool, Rule, Channel, Example)


def by_name(model: type[Named], workspace: Workspace) -> list[Named]:
    found = _query_of(model)(workspace.id)
    for part in found:
        part.workspace = workspace
    return found


def members(workspace: Workspace) -> list[Member]:
    """Oldest first, with their accounts. Removed members are among them."""
    found = _members(workspace.id)
    users = {user.pk: user for user in _users(workspace.id)}  # second, so that a member who joins meanwhile has one
    for member in found:
        member.workspace, member.user = workspace, users[member.user_id]
    return found


@cache
def _query_of(model: type[Named]) -> prepared[[UUID], Named]:
    return prepared(lambda workspace_id: model.objects.filter(workspace_id=workspace_id).order_by("name"))


@prepared
def _members(workspace_id: UUID) -> QuerySet[Member]:
    return Member.objects.filter(workspace_id=workspace_id).order_by("pk")


@prepared
def _users(workspace_id: UUID) -> QuerySet[User]:
    return User.objects.filter(memberships__workspace_id=workspace_id)
