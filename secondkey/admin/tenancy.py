"""The tenancy rule, on which every admin page is built."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from secondkey.web import membership
from workspaces import changes
from workspaces.models import Member, Role, User, Workspace


def memberships(request: HttpRequest) -> dict[UUID, Member]:
    """The person's admin memberships by workspace. Nothing else gives access: being a superuser does not."""
    return {each.workspace_id: each for each in membership.memberships(request) if each.has(Role.ADMIN)}


def workspaces(request: HttpRequest) -> QuerySet[Workspace]:
    return Workspace.objects.filter(pk__in=list(memberships(request)))


def workspace_field(request: HttpRequest) -> forms.Field:
    """With one workspace there is nothing to choose. With several none is preselected, so none is chosen by mistake."""
    if len(held := list(memberships(request))) == 1:
        return forms.ModelChoiceField(workspaces(request), initial=held[0], empty_label=None)
    return forms.ModelChoiceField(workspaces(request))


def acting_in(request: HttpRequest, workspace_id: UUID) -> AbstractContextManager[Member]:
    """Every write happens inside this."""
    assert isinstance(request.user, User)
    return changes.as_admin(request.user, workspace_id)


def workspace_id_of(row: Any) -> UUID:
    workspace_id: UUID = row.pk if isinstance(row, Workspace) else row.workspace_id
    return workspace_id


class WorkspaceFilter(admin.SimpleListFilter):
    title = parameter_name = "workspace"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        self.path = model_admin.workspace_path
        return [(member.workspace.name,) * 2 for member in memberships(request).values()]

    def has_output(self) -> bool:
        return len(self.lookup_choices) > 1

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if not self.value():
            return queryset
        chosen = [pk for pk, member in memberships(request).items() if member.workspace.name == self.value()]
        return queryset.filter(**{f"{self.path}__in": chosen})


class TenantAdmin(admin.ModelAdmin[Any]):
    """Read-only until a subclass says otherwise. The site takes no other kind of ModelAdmin."""

    workspace_path = "workspace_id"
    blurb = ""
    # What admins may do besides look: "add", "change" or "delete".
    allowed: tuple[str, ...] = ()
    list_per_page = 50
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False
    view_on_site = False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).filter(**{f"{self.workspace_path}__in": list(memberships(request))})

    def get_list_filter(self, request: HttpRequest) -> list[Any]:
        return [*([] if self.model is Workspace else [WorkspaceFilter]), *self.list_filter]

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        if len(memberships(request)) == 1 or self.model is Workspace:
            return list(self.list_display)
        return [*self.list_display, self._workspace_column(request)]

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Django would filter on any column, and so spell out a hidden one letter by letter."""
        filters = [WorkspaceFilter, *self.list_filter]
        return lookup in {getattr(each, "parameter_name", f"{each}__exact") for each in filters}

    def has_module_permission(self, request: HttpRequest) -> bool:
        return bool(memberships(request))

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(memberships(request))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return "add" in self.allowed and self.has_view_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return "change" in self.allowed and self.has_view_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return "delete" in self.allowed and self.has_view_permission(request)

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        title = str(self.opts.verbose_name_plural).capitalize()
        return super().changelist_view(request, {"title": title, "blurb": self.blurb, **(extra_context or {})})

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        return redirect("admin:audit_event_changelist")

    # The audit log is the record. Django's own would be a second one, which knows nothing of workspaces.
    def log_addition(self, *arguments: Any, **options: Any) -> Any:
        return None

    log_change = log_deletions = log_addition

    def _workspace_column(self, request: HttpRequest) -> Callable[[Any], str]:
        def workspace(row: Any) -> str:
            for step in self.workspace_path.split("__"):
                row = getattr(row, step)
            return memberships(request)[row].workspace.name

        return workspace
