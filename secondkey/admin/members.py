"""Pages for members. They change a membership, and never the person's account or chat ids."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import escape

from secondkey.admin import tenancy
from secondkey.admin.cells import column, listed
from secondkey.admin.parts import PartAdmin, PartForm
from secondkey.admin.site import site
from secondkey.web import membership
from workspaces import changes
from workspaces.file import keys
from workspaces.models import Member, Role


def _unless_stepped_down(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    membership.forget(request)
    return response if tenancy.memberships(request) else redirect("/")


def _left_behind(member: Member) -> list[str]:
    """What removing this member will not end."""
    owned = member.workspace.runners.filter(owner=member.email, enabled=True).order_by("name")
    notes = [
        f"They own the runner {runner}, whose shared tokens keep working. Replace any that they know."
        for runner in owned
    ]
    if member.groups:
        notes.append(
            f"Their next single sign-on adds them again, unless they leave the group {', '.join(member.groups)}."
        )
    return notes


class MemberForm(PartForm):
    def clean(self) -> dict[str, Any]:
        cleaned = super().clean()
        if Role.ADMIN not in cleaned.get("roles", [Role.ADMIN]) and changes.is_last_admin(self.instance):
            self.add_error("roles", changes.LAST_ADMIN)
        return cleaned


@admin.register(Member, site=site)
class MemberAdmin(PartAdmin):
    section = keys.MEMBERS
    form = MemberForm
    blurb = "People, with their roles and teams. New ones join by invitation."
    removal = (
        "Their tokens are revoked, their runs on personal runners are cancelled, "
        "and their approvals of calls that have not started no longer count."
    )
    fixed = ("email",)
    groups = {"Chat ids, which people link themselves": keys.CHAT_IDS}
    readonly_fields = keys.CHAT_IDS
    list_display = ("email", "role_names", "in_teams", "joined_by")
    ordering = search_fields = ("user__email",)
    role_names = column("roles", ", ".join)
    in_teams = column("teams", listed)

    def get_form(self, request: HttpRequest, obj: Member | None = None, change: bool = False, **options: Any) -> Any:
        form = super().get_form(request, obj, change, **options)
        for kind, given in obj.from_groups.items() if obj else ():
            form.base_fields[kind].help_text += f" Their groups give them {escape(', '.join(given))} at each sign-in."
        return form

    def get_queryset(self, request: HttpRequest) -> QuerySet[Member]:
        return super().get_queryset(request).filter(active=True).select_related("user")

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        # Joining takes the person's consent: a membership puts their sign-ins on this workspace's record, and
        # holds them to its rules wherever else they work.
        if object_id is None or "_saveasnew" in request.POST:
            return redirect("admin:workspaces_invitation_add")
        return super().changeform_view(request, object_id, form_url, extra_context)

    def render_delete_form(self, request: HttpRequest, context: dict[str, Any]) -> Any:
        refusal = changes.is_last_admin(context["object"]) and changes.LAST_ADMIN
        notes = _left_behind(context["object"])
        return super().render_delete_form(request, context | {"refusal": refusal, "notes": notes})

    def delete_model(self, request: HttpRequest, obj: Member) -> None:
        changes.require_another_admin(obj)
        super().delete_model(request, obj)

    def response_change(self, request: HttpRequest, obj: Member) -> HttpResponse:
        return _unless_stepped_down(request, super().response_change(request, obj))

    def response_delete(self, request: HttpRequest, obj_display: str, obj_id: int) -> HttpResponse:
        return _unless_stepped_down(request, super().response_delete(request, obj_display, obj_id))

    def joined_by(self, member: Member) -> str:
        if member.by_groups:
            return f"the group {', '.join(member.groups)}"
        return "invitation" if member.invited else "the file"
