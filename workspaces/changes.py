"""The one way to change a workspace and its members, runners, tools, rules, channels and examples."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, TypeAlias
from uuid import UUID, uuid4

from django.db import transaction
from django.db.models import QuerySet

from audit import events
from audit.events import Actor
from audit.names import EventName
from core import clock, crypto, strict_json
from core.django_internals import is_stored
from core.errors import Conflict, Forbidden, NotFound
from workspaces import grants, leaving, listing, tokens
from workspaces.models import Channel, Example, Invitation, Member, Role, Rule, Runner, Token, Tool, User, Workspace

Removable: TypeAlias = Member | Runner | Tool | Rule | Channel | Example
Creatable: TypeAlias = Member | Tool | Rule | Example
Part: TypeAlias = Workspace | Removable
Fields: TypeAlias = dict[str, Any]

LAST_ADMIN = "This is the workspace's last admin. Make someone else an admin first."
_UNDESCRIBED = {"id", "workspace", "user", "revision", "key_id", "ciphertext", "grants"}


@dataclass(frozen=True)
class Change:
    kind: str
    name: str
    action: Literal["created", "changed", "removed"]
    before: Fields | None
    after: Fields | None


def save(part: Part, *, by: Actor, settle: bool = True, is_checked: bool = False) -> Change | None:
    """Validate, store and audit one part. Returns None if it is stored like this already.

    Without `settle`, the caller runs `leaving.settle` after its last change. A team can then be renamed in a member
    and in a runner, without the member leaving the runner in between. With `is_checked`, its values have passed
    `check`, and the caller knows that no other part has its name.
    """
    with _locked(part):
        _normalise(part)
        if not is_checked:
            part.full_clean()
        before, after = _stored(part), describe(part)
        if before is not None and strict_json.canonical(before) == strict_json.canonical(after):
            return None
        if isinstance(part, Member):
            _save_member(part, before, after, by)
        else:
            part.save()
        if isinstance(part, Runner) and before and before["owner"] not in ("", part.owner):
            for former_owner in part.workspace.members.filter(user__email=before["owner"]):
                grants.add(former_owner, {grants.independence(part.pk)})
        change = _record(part, before, after, by)
        if settle and may_shut_out(change):
            leaving.settle(_workspace_of(part), by=by)
        return change


def check(part: Part) -> None:
    """Validate a part by itself. That needs no lock, and leaves out conflicts with other rows."""
    _normalise(part)
    part.full_clean(exclude={"workspace", "user"}, validate_unique=False, validate_constraints=False)


def create(parts: Sequence[Creatable], *, by: Actor) -> list[Change]:
    """Store and audit new parts of one kind and workspace, much faster than `save`. They have passed `check`."""
    model: Any = type(parts[0])
    with _locked(parts[0]):
        for part in parts:
            _normalise(part)
        model.objects.bulk_create(parts)
        for part in parts:
            if isinstance(part, Member):
                _end_what_was_taken(part, None, describe(part), by)
        new_revision(parts[0].workspace_id)
        return [_audit(part, None, describe(part), by) for part in parts]


def may_shut_out(change: Change) -> bool:
    """Whether someone may have lost a personal runner by this change."""
    if change.kind not in ("member", "runner") or not change.before or not change.after:
        return False
    return change.action == "removed" or change.before["teams"] != change.after["teams"]


def remove(part: Removable, *, by: Actor, settle: bool = True) -> Change | None:
    """Delete a part, or switch off one that history points to."""
    with _locked(part):
        before = _stored(part)
        if before is None:
            return None
        if isinstance(part, Member | Runner):
            part.refresh_from_db()
            setattr(part, "active" if isinstance(part, Member) else "enabled", False)
            return save(part, by=by, settle=settle)
        part.delete()
        return _record(part, before, None, by)


def lock(workspace: Workspace) -> None:
    """Keep other changes to this workspace out until the transaction ends. Calls go on meanwhile."""
    list(Workspace.objects.select_for_update(no_key=True).filter(pk=workspace.pk).values_list("pk"))


def new_revision(workspace_id: UUID) -> None:
    """Make every process load the workspace's policy snapshot again."""
    # Not through an instance: it may be a snapshot's, which would then pass for current.
    Workspace.objects.filter(pk=workspace_id).update(revision=uuid4())


@contextmanager
def as_admin(user: User, workspace_id: UUID) -> Iterator[Member]:
    """Hold the workspace's lock for someone who is its admin now, not merely when their request began."""
    with transaction.atomic():
        lock(Workspace(pk=workspace_id))
        member = Member.objects.select_related("user").filter(workspace_id=workspace_id, user=user).first()
        if not member or not member.has(Role.ADMIN):
            raise Forbidden("This takes the role admin.")
        yield member


def admins(workspace: Workspace) -> list[Member]:
    """Ask under the lock, or two admins can each remove the other."""
    return [member for member in listing.members(workspace) if member.active and member.has(Role.ADMIN)]


def is_last_admin(member: Member) -> bool:
    return admins(member.workspace) == [member]


def require_another_admin(member: Member) -> None:
    """Before an admin removes a member. The workspace file may remove the last admin, and only warns."""
    if is_last_admin(member):
        raise Conflict("last_admin", LAST_ADMIN)


@transaction.atomic
def create_own_token(member: Member, *, name: str, days: int, runner: Runner | None = None) -> tuple[Token, str]:
    """A token that a signed-in member makes for themselves, or for their agents on a personal runner."""
    # Removing a member or proving their address revokes their tokens. The lock keeps either from missing this one.
    lock(member.workspace)
    if not (current := Member.objects.filter(pk=member.pk, active=True, user__password=member.user.password).first()):
        raise NotFound("Your account changed a moment ago. Sign in again.")
    holder = Runner.objects.get(pk=runner.pk).acting_for(current) if runner else member
    return tokens.create(holder, by=member.actor, name=name, days=days)


def describe(part: Part) -> Fields:
    """A part as the audit log shows it: credentials appear only as keyed digests."""
    fields = {
        field.name: field.value_from_object(part) for field in part._meta.fields if field.name not in _UNDESCRIBED
    }
    if isinstance(part, Member):
        return {"email": part.email, **fields}
    if isinstance(part, Channel):
        if url := part.options.get("url"):
            fields["options"] = {**part.options, "url": f"{part.origin} ({_stand_in(url)})"}
        return {**fields, "secrets": {name: _stand_in(value) for name, value in part.secrets.items()}}
    return fields


def differences(before: Fields | None, after: Fields | None) -> list[tuple[str, str, str]]:
    """(key, before, after) for each key that differs between two descriptions, with its values as JSON."""
    before, after = before or {}, after or {}

    def shown(fields: Fields, key: str) -> str:
        text = json.dumps(fields[key], ensure_ascii=False) if key in fields else ""
        return text if text.isprintable() else json.dumps(fields[key])

    return [
        (key, shown(before, key), shown(after, key))
        for key in before | after
        if strict_json.canonical(before.get(key)) != strict_json.canonical(after.get(key))
    ]


def _save_member(member: Member, before: Fields | None, after: Fields, by: Actor) -> None:
    if before:
        grants.add(member, grants.held_by(after) - grants.held_by(before))
    member.save()
    _end_what_was_taken(member, before, after, by)


def _end_what_was_taken(member: Member, before: Fields | None, after: Fields, by: Actor) -> None:
    held, holds = grants.held_by(before), grants.held_by(after)
    if not member.active:
        # Otherwise adding the person again would revive tokens that everyone took for dead.
        for token in member.tokens.filter(revoked_at=None):
            tokens.revoke(token, by=by)
    # Otherwise an open link would give back what was just taken away.
    if held - holds or (before and before["active"] and not member.active):
        for invitation in _open_invitations(member).filter(email=member.email):
            invitation.revoke(by=by, cause="the member was removed, or lost a role or a team")
    # Also on regaining the role, which would revive a link that is merely void.
    if grants.role(Role.ADMIN) in held ^ holds:
        for invitation in _open_invitations(member).filter(invited_by=member.user):
            invitation.revoke(by=by, cause="its maker stopped being an admin")


def _open_invitations(member: Member) -> QuerySet[Invitation]:
    return Invitation.objects.filter(workspace=member.workspace, expires_at__gt=clock.now())


def _stand_in(secret: str) -> str:
    return crypto.digest("channel", secret.encode(errors="replace"))[:12]


@contextmanager
def _locked(part: Part) -> Iterator[None]:
    with transaction.atomic():
        lock(_workspace_of(part))
        yield


def _normalise(part: Part) -> None:
    """Make spellings that mean the same thing equal, so that they are no change."""
    if isinstance(part, Runner):
        part.owner = part.owner.lower()
    if isinstance(part, Member):
        if not part.active:
            part.follow([], {})
        part.roles, part.teams = sorted(set(part.roles)), sorted(set(part.teams))
    if isinstance(part, Tool):
        part.schema = _exact(part.schema)
    if isinstance(part, Example):
        part.arguments = _exact(part.arguments)


def _exact(value: Any) -> Any:
    """PostgreSQL gives 1e23 back as an integer that the float does not equal, which would be a change every time."""

    def number(text: str) -> int | float:
        return int(Decimal(text)) if "e+" in text else float(text)

    return json.loads(json.dumps(value), parse_float=number)


def _stored(part: Part) -> Fields | None:
    model: Any = type(part)
    row = model.objects.filter(pk=part.pk).first() if is_stored(part) else None
    return describe(row) if row else None


def _record(part: Part, before: Fields | None, after: Fields | None, by: Actor) -> Change:
    new_revision(_workspace_of(part).pk)
    return _audit(part, before, after, by)


def _audit(part: Part, before: Fields | None, after: Fields | None, by: Actor) -> Change:
    was, now = (fields is not None and fields.get("active", True) for fields in (before, after))
    change = Change(
        str(part._meta.model_name),
        str(part),
        "changed" if was == now else "created" if now else "removed",
        before,
        after,
    )
    data = {"name": change.name, "before": before, "after": after}
    events.record(EventName(f"{change.kind}.{change.action}"), data, workspace_id=_workspace_of(part).id, by=by)
    return change


def _workspace_of(part: Part) -> Workspace:
    return part if isinstance(part, Workspace) else part.workspace
