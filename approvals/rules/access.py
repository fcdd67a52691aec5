"""What a principal may see. Every door finds runs, requests and resume commands here."""

from typing import TypeVar
from uuid import UUID

from django.db.models import Exists, Model, OuterRef, QuerySet

from approvals.models import ApprovalRequest, ResumeCommand, StandingApproval
from approvals.rules import visibility
from approvals.transaction import prepared_queries
from core.errors import Forbidden, NotFound
from runs.models import Run
from workspaces.models import Member, Principal, Role, Runner
from workspaces.policy import snapshot

M = TypeVar("M", bound=Model)
Row = TypeVar("Row", ApprovalRequest, Run)


def requests_for(principal: Principal) -> QuerySet[ApprovalRequest]:
    return _visible(ApprovalRequest, principal)


def runs_for(principal: Principal) -> QuerySet[Run]:
    return _visible(Run, principal)


def standing_for(member: Member) -> QuerySet[StandingApproval]:
    """Those who see the call that it was made from see a standing approval."""
    source = requests_for(member).filter(pk=OuterRef("source_id"))
    return StandingApproval.objects.filter(Exists(source), workspace_id=member.workspace_id)


def resumes_for(principal: Principal) -> QuerySet[ResumeCommand]:
    if isinstance(principal, Runner):
        return ResumeCommand.objects.filter(runner=principal, request__person=principal.person)
    return ResumeCommand.objects.filter(request__in=requests_for(principal))


def find(visible: QuerySet[M], pk: UUID) -> M:
    """Another tenant's row, or another person's, is as absent as one that never was."""
    if found := list(visible.filter(pk=pk)):
        return found[0]
    raise _absent(visible.model)


def request_for(principal: Principal, pk: UUID) -> ApprovalRequest:
    return _one(prepared_queries.request_by_id(pk), principal, ApprovalRequest)


def request_to_change(principal: Principal, pk: UUID) -> ApprovalRequest:
    """Loads only what a transition needs before its lock, under which it reads the request anyway."""
    return _one(prepared_queries.request_keys(pk), principal, ApprovalRequest)


def run_for(principal: Principal, pk: UUID) -> Run:
    return _one(prepared_queries.run_by_id(pk), principal, Run)


def require_entry(member: Member) -> Member:
    """Where a runner is personal, a member needs no role to follow and decide their own calls."""
    return member if not member.has(*Role) and may_have_calls(member) else require_role(member, *Role)


def may_have_calls(member: Member) -> bool:
    """Whether the workspace has a personal runner. Someone who has left its team still sees their own past calls."""
    runners = snapshot.at(member.workspace_id, member.workspace.revision).runners.values()
    return member.active and any(runner.personal for runner in runners)


def may_decide_any(member: Member) -> bool:
    """Whether a list of requests should offer them decisions."""
    return member.has(Role.REVIEWER) or may_have_calls(member)


def require_role(principal: Principal, *roles: Role) -> Member:
    if isinstance(principal, Runner):
        raise Forbidden("This takes a person's token, not a runner's.")
    if not principal.has(*roles):
        raise Forbidden(f"This takes the role {' or '.join(roles)}.")
    return principal


def is_own(member: Member, row: ApprovalRequest | Run) -> bool:
    return member.active and member.email == row.person


def require_own_or_role(principal: Principal, row: ApprovalRequest | Run, *roles: Role) -> Member:
    """The row's own person needs no role. `permissions.py` says what exactly they may do."""
    if isinstance(principal, Member) and is_own(principal, row):
        return principal
    return require_role(principal, *roles)


def require_runner(principal: Principal) -> Runner:
    if isinstance(principal, Member):
        raise Forbidden("This takes a runner's token, not a person's.")
    return principal


def _visible(model: type[Row], principal: Principal) -> QuerySet[Row]:
    rows = model.objects.filter(workspace_id=principal.workspace_id)
    if isinstance(principal, Runner):
        return rows.filter(runner_id=principal.pk, person=principal.person)
    if visibility.sees_everything(require_entry(principal)):
        return rows
    return rows.filter(visibility.runs_seen_by(principal) if model is Run else visibility.requests_seen_by(principal))


def _one(rows: list[Row], principal: Principal, model: type[Row]) -> Row:
    if isinstance(principal, Member):
        require_entry(principal)
    if rows and rows[0].workspace_id == principal.workspace_id and _sees(principal, rows[0]):
        return rows[0]
    raise _absent(model)


def _sees(principal: Principal, row: Row) -> bool:
    if isinstance(principal, Runner):
        return (row.runner_id, row.person) == (principal.pk, principal.person)
    return visibility.plainly_sees(principal, row.person) or _visible(type(row), principal).filter(pk=row.pk).exists()


def _absent(model: type[Model]) -> NotFound:
    return NotFound(f"There is no such {model._meta.verbose_name}.")
