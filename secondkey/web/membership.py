"""Which member a page is for: the signed-in person, in one of their workspaces."""

from typing import Any, TypeVar
from uuid import UUID

from django.conf import settings
from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from approvals.models import ApprovalRequest
from approvals.rules import access
from core.errors import Forbidden, NotFound
from runs.models import Run
from secondkey.web.http import is_htmx
from workspaces.models import Member, Role, User

Row = TypeVar("Row", ApprovalRequest, Run)

_CHOSEN, _ONLY = "workspace", "only_workspace"


def memberships(request: HttpRequest) -> list[Member]:
    """The signed-in person's active memberships, sorted by workspace name. Cached for the HTTP request."""
    if "_memberships" not in vars(request):
        user, found = getattr(request, "user", None), []
        if isinstance(user, User):
            found = list(user.memberships.filter(active=True).select_related("workspace").order_by("workspace__name"))
        vars(request)["_memberships"] = found
    members: list[Member] = vars(request)["_memberships"]
    return members


def forget(request: HttpRequest) -> None:
    """For a request that may have changed the person's own memberships."""
    vars(request).pop("_memberships", None)


def current_member(request: HttpRequest) -> Member | None:
    """The membership of the workspace that the URL names, or else of the one used last, or else the first."""
    if entered := vars(request).get("_member"):
        assert isinstance(entered, Member)
        return entered
    if not (members := memberships(request)):
        return None
    by_name = {each.workspace.name: each for each in members}
    # Our links omit the workspace only while the person has just one, so such a link still means that one.
    is_own_link = request.headers.get("Referer", "").startswith(f"{settings.PUBLIC_URL}/")
    names = [request.GET.get("workspace"), is_own_link and request.session.get(_ONLY), request.session.get(_CHOSEN)]
    return next((by_name[name] for name in names if name in by_name), members[0])


def has_entered(request: HttpRequest) -> bool:
    return "_member" in vars(request)


def enter(request: HttpRequest, member: Member, *roles: Role) -> Member:
    """Act as this member, who needs one of `roles`, if any are given. Every page of a workspace passes through here."""
    vars(request)["_member"] = member
    # A tab that polls in the background must not switch the workspace of the person's other tabs.
    if not is_htmx(request) and request.session.get(_CHOSEN) != member.workspace.name:
        request.session[_CHOSEN] = member.workspace.name
        if len(memberships(request)) == 1:
            request.session[_ONLY] = member.workspace.name
    return access.require_role(member, *roles) if roles else access.require_entry(member)


def find(request: HttpRequest, model: type[Row], pk: UUID, *roles: Role) -> tuple[Member, Row]:
    """An approval request or a run from any of the person's workspaces, which becomes the current one."""
    workspace_id = model.objects.filter(pk=pk).values_list("workspace_id", flat=True).first()
    member = next((each for each in memberships(request) if each.workspace_id == workspace_id), None)
    if member is None:
        raise NotFound(f"There is no such {model._meta.verbose_name} in your workspaces.")
    enter(request, member, *roles)
    visible: Any = access.runs_for(member) if model is Run else access.requests_for(member)
    return member, access.find(visible, pk)


def find_own_or(request: HttpRequest, model: type[Row], pk: UUID, *roles: Role) -> tuple[Member, Row]:
    """Like `find`, but the row's own person needs none of the roles."""
    member, row = find(request, model, pk)
    return access.require_own_or_role(member, row, *roles), row


def context(request: HttpRequest) -> dict[str, Any]:
    """The template context processor for the navigation bar."""
    return {
        "current_member": SimpleLazyObject(lambda: current_member(request)),
        "memberships": SimpleLazyObject(lambda: memberships(request)),
    }


def requested_member(request: HttpRequest) -> Member:
    """Like `current_member`, but raises if the person has no workspace, or not the one that the URL names."""
    if name := request.GET.get("workspace"):
        if member := next((each for each in memberships(request) if each.workspace.name == name), None):
            return member
        raise NotFound("There is no such workspace among yours.")
    if member := current_member(request):
        return member
    raise Forbidden("You are not a member of any workspace. Ask an admin to add you.")
