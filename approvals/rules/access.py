"""What a principal may see. Every door finds runs, requests and resume commands here."""

from typing import TypeVar
from uuid import UUID

from django.db.models import Model, QuerySet

from approvals.models import ApprovalRequest, ResumeCommand, StandingApproval
from approvals.transaction import prepared_queries
from core.errors import Forbidden, NotFound
from runs.models import Run
from workspaces.models import Member, Principal, Role, Runner

M = TypeVar("M", bound=Model)


def requests_for(principal: Principal) -> QuerySet[ApprovalRequest]:
    return _visible(ApprovalRequest.objects.all(), principal)


def runs_for(principal: Principal) -> QuerySet[Run]:
    return _visible(Run.objects.all(), principal)


def standing_for(member: Member) -> QuerySet[StandingApproval]:
    return _visible(StandingApproval.objects.all(), member)


def resumes_for(principal: Principal) -> QuerySet[ResumeCommand]:
    if isinstance(principal, Runner):
        return ResumeCommand.objects.filter(runner=principal)
    return ResumeCommand.objects.filter(request__in=requests_for(principal))


def find(visible: QuerySet[M], pk: UUID) -> M:
    """Another tenant's row is as absent as one that never was."""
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


def require_role(principal: Principal, *roles: Role) -> Member:
    if isinstance(principal, Runner):
        raise Forbidden("This takes a person's token, not a runner's.")
    if not principal.has(*roles):
        raise Forbidden(f"This takes the role {' or '.join(roles)}.")
    return principal


def require_runner(principal: Principal) -> Runner:
    if isinstance(principal, Member):
        raise Forbidden("This takes a runner's token, not a person's.")
    return principal


def _scope(principal: Principal) -> dict[str, object]:
    """What a row must have for the principal to see it."""
    if isinstance(principal, Runner):
        return {"workspace_id": principal.workspace_id, "runner_id": principal.pk}
    return {"workspace_id": require_role(principal, *Role).workspace_id}


def _visible(rows: QuerySet[M], principal: Principal) -> QuerySet[M]:
    return rows.filter(**_scope(principal))


def _one(rows: list[M], principal: Principal, model: type[M]) -> M:
    scope = _scope(principal).items()
    if rows and all(getattr(rows[0], name) == value for name, value in scope):
        return rows[0]
    raise _absent(model)


def _absent(model: type[Model]) -> NotFound:
    return NotFound(f"There is no such {model._meta.verbose_name}.")
