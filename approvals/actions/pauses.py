"""Pausing a workspace, a runner or a tool, and lifting a pause. `by` is None for the command line."""

from uuid import UUID

from django.db import transaction

from approvals.rules import access, pausing
from approvals.transaction import outbox, pause_lock
from audit import events
from audit.events import COMMAND_LINE
from audit.names import EventName
from core import clock
from core.errors import Forbidden, InvalidRequest
from core.text import storable
from workspaces import changes, tokens
from workspaces.models import Member, Pause, Runner, Workspace
from workspaces.policy import patterns, snapshot
from workspaces.policy.snapshot import Policy


@transaction.atomic(durable=True)
def pause(workspace_id: UUID, *, by: Member | None, reason: str, runner: str | None, tool: str | None) -> Pause:
    """Returns once the claims in flight have committed. From then on, no call that it covers is released."""
    policy, maker = _lock(workspace_id, by)
    if maker:
        access.require_role(maker, *pausing.ROLES)
    if not (reason := storable(reason)):
        raise InvalidRequest("reason", "must say why.")
    if tool is not None and not patterns.PATTERN.match(tool):
        raise InvalidRequest("tool", f"must be {patterns.ALPHABET}, with * as a wildcard.")
    paused_runner = None if runner is None else _runner_named(runner, policy)
    # So that a request can be repeated after a lost reply, without leaving a pause that nobody knows of.
    for each in policy.pauses:
        if (each.maker, each.runner, each.tool or None, each.reason) == (maker, paused_runner, tool, reason):
            return each
    pause_lock.wait_for_claims(workspace_id)
    made = Pause.objects.create(
        workspace_id=workspace_id,
        runner=paused_runner,
        tool=tool or "",
        reason=reason,
        maker=maker,
        created_at=clock.now(),
    )
    _record(EventName.PAUSE_CREATED, made, policy, by, reason=reason)
    return made


@transaction.atomic(durable=True)
def lift(pause: Pause, *, by: Member | None) -> Pause:
    """Lifting it again changes nothing."""
    policy, member = _lock(pause.workspace_id, by)
    if member and not pausing.may_lift(member, pause):
        raise Forbidden("Only an admin, or whoever made a pause, can lift it.")
    pause = Pause.objects.select_related("runner", "maker__user").get(pk=pause.pk)
    if pause.lifted_at is None:
        pause.lifted_at = clock.now()
        pause.save(update_fields=["lifted_at"])
        _record(EventName.PAUSE_LIFTED, pause, policy, by)
    return pause


def _lock(workspace_id: UUID, by: Member | None) -> tuple[Policy, Member | None]:
    """The policy and the member as they are under the workspace's lock."""
    changes.lock(Workspace(pk=workspace_id))
    policy = snapshot.current(workspace_id)
    if by is None:
        return policy, None
    tokens.require_active(member := policy.members[by.pk])
    return policy, member


def _runner_named(name: str, policy: Policy) -> Runner:
    by_name = {runner.name: runner for runner in policy.runners.values()}
    if name not in by_name:
        raise InvalidRequest("runner", f"must be one of the workspace's runners: {', '.join(sorted(by_name))}.")
    return by_name[name]


def _record(name: EventName, pause: Pause, policy: Policy, by: Member | None, **more: str) -> None:
    # Pauses travel in the policy snapshot, so each process learns of this at its next transaction.
    changes.new_revision(pause.workspace_id)
    data = {
        "pause": str(pause.id),
        "runner": pause.runner.name if pause.runner else None,
        "tool": pause.tool or None,
        "covers": str(pause),
        **more,
    }
    event = events.build(name, data, workspace_id=pause.workspace_id, by=by.actor if by else COMMAND_LINE)
    outbox.store([event], policy)
