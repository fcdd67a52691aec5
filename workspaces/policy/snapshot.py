"""One consistent view of a workspace's policy, shared by every thread until the policy changes."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from uuid import UUID

from django.db.models import QuerySet

from core.errors import Unavailable
from core.statements import prepared
from workspaces import listing
from workspaces.models import Channel, FormerSecret, Member, Pause, Rule, Runner, Tool, Workspace
from workspaces.models.policy import Results
from workspaces.policy import patterns

_latest: dict[UUID, "Policy"] = {}
_MOST_ALIKE_REVISIONS = 100
_RULE_VALUES = attrgetter(*(field.attname for field in Rule._meta.fields))


@dataclass(frozen=True)
class Policy:
    """Its rows are shared: read them, never change or save them."""

    workspace: Workspace
    members: Mapping[int, Member]
    runners: Mapping[int, Runner]
    tools: Sequence[Tool]
    rules: Sequence[Rule]
    has_channels: bool
    former_secrets: Sequence[FormerSecret]
    #: Those in force, oldest first.
    pauses: Sequence[Pause]
    #: Earlier revisions with the same `judging_key`, as far as this process has seen them.
    alike_revisions: tuple[UUID, ...] = ()

    @cached_property
    def judging_key(self) -> bytes:
        """Equal for policies that judge and mask every call alike. A pause or a member's change leaves it as it is."""
        parts = [
            self.workspace.default,
            list(map(_RULE_VALUES, self.rules)),
            [(tool.name, tool.schema, tool.secrets, tool.public, tool.formats) for tool in self.tools],
            sorted((pk, runner.name, runner.observe) for pk, runner in self.runners.items()),
            sorted((each.tool, each.path, each.dropped_at) for each in self.former_secrets),
        ]
        return hashlib.sha256(repr(parts).encode()).digest()

    @cached_property
    def remembering(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.remembers]

    def tools_for(self, name: str) -> list[Tool]:
        return [tool for tool in self.tools if patterns.matches(tool.name, name)]

    def is_idempotent(self, name: str) -> bool:
        """Some matching entry says so, and none says otherwise. The gateway's reads are, unless an entry says not."""
        stated = {tool.idempotent for tool in self.tools_for(name)} - {None}
        return stated == {True} if stated else name in ("resources/read", "prompts/get")

    def shares_results(self, name: str) -> bool:
        """Some matching entry says `results: reviewers`, and none says `runner`."""
        return {tool.results for tool in self.tools_for(name)} - {""} == {Results.REVIEWERS}

    def secret_paths(self, name: str) -> list[str]:
        return [path for tool in self.tools_for(name) for path in tool.secrets]

    def secret_paths_since(self, name: str, moment: datetime) -> list[str]:
        """Those declared today, and those that were declared at any time since `moment`."""
        dropped = (each for each in self.former_secrets if each.dropped_at >= moment)
        return [*self.secret_paths(name), *(each.path for each in dropped if patterns.matches(each.tool, name))]

    def formats(self, name: str) -> dict[str, str]:
        """Each declared argument's format, by its path. Where entries disagree, the one with the exact name wins."""
        tools = sorted(self.tools_for(name), key=lambda tool: tool.name == name)
        return {path: format for tool in tools for path, format in tool.formats.items()}

    def public_paths(self, name: str) -> list[str]:
        return [path for tool in self.tools_for(name) for path in tool.public]


def current(workspace_id: UUID) -> Policy:
    return at(workspace_id, _revision(workspace_id)[0])


def at(workspace_id: UUID, revision: UUID) -> Policy:
    """For a caller that has just read the revision along with something else. The policy is that one, or later."""
    if not (policy := loaded(workspace_id, revision)):
        earlier, policy = _latest.get(workspace_id), _load(workspace_id)
        if earlier and earlier.judging_key == policy.judging_key:
            alike = (earlier.workspace.revision, *earlier.alike_revisions[:_MOST_ALIKE_REVISIONS])
            policy = replace(policy, alike_revisions=alike)
        _latest[workspace_id] = policy
    return policy


def loaded(workspace_id: UUID, revision: UUID) -> Policy | None:
    """That revision's policy, if this process has it at hand."""
    policy = _latest.get(workspace_id)
    return policy if policy and policy.workspace.revision == revision else None


@prepared
def _revision(workspace_id: UUID) -> QuerySet[Workspace, UUID]:
    return Workspace.objects.filter(pk=workspace_id).order_by().values_list("revision", flat=True)


@prepared
def _workspace(workspace_id: UUID) -> QuerySet[Workspace]:
    return Workspace.objects.filter(pk=workspace_id)


@prepared
def _former_secrets(workspace_id: UUID) -> QuerySet[FormerSecret]:
    return FormerSecret.objects.filter(workspace_id=workspace_id)


@prepared
def _pause_ids(workspace_id: UUID) -> QuerySet[Pause, UUID]:
    return Pause.objects.filter(workspace_id=workspace_id, lifted_at=None).values_list("pk", flat=True)


def _pauses(workspace: Workspace) -> list[Pause]:
    if not (ids := _pause_ids(workspace.id)):  # as usual, and the query below is costly to build
        return []
    pauses = workspace.pauses.filter(pk__in=ids).select_related("runner", "maker__user")
    return list(pauses.order_by("created_at", "id"))


def _load(workspace_id: UUID) -> Policy:
    # Each query sees the latest commit, so a change that lands between two of them would give half of
    # the old policy and half of the new. An unchanged revision shows that none did.
    for _ in range(10):
        [workspace] = _workspace(workspace_id)
        policy = Policy(
            workspace=workspace,
            members={member.pk: member for member in listing.members(workspace)},
            runners={runner.pk: runner for runner in listing.by_name(Runner, workspace)},
            tools=listing.by_name(Tool, workspace),
            rules=listing.by_name(Rule, workspace),
            has_channels=bool(listing.by_name(Channel, workspace)),
            former_secrets=_former_secrets(workspace_id),
            pauses=_pauses(workspace),
        )
        if _revision(workspace_id) == [workspace.revision]:
            return policy
    raise Unavailable("The workspace's policy kept changing while it was read.")
