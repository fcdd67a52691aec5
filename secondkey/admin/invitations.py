"""Pages for invitations."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse

from audit.events import Actor
from secondkey.admin import tenancy
from secondkey.admin.fields import following
from secondkey.admin.issued import IssuedAdmin
from secondkey.admin.site import site
from workspaces import invitations
from workspaces.file import keys
from workspaces.models import Invitation


class InvitationForm(forms.ModelForm[Invitation]):
    class Meta:
        model = Invitation
        fields = ("email", "roles", "teams")
        formfield_callback = following(keys.MEMBERS)

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.POST if request.method == "POST" else None)
        self.fields = {"workspace": tenancy.workspace_field(request), **self.fields}

    def clean(self) -> dict[str, Any]:
        workspace, email = self.cleaned_data.get("workspace"), self.cleaned_data.get("email", "").lower()
        if workspace and self.cleaned_data.get("roles") == [] and not workspace.runners.filter(personal=True).exists():
            self.add_error("roles", "Choose a role. Without a personal runner, a member who has none can see nothing.")
        # A member who has never had a password is what the file leaves behind, and a link is how they get one.
        member = workspace and workspace.members.filter(user__email=email, active=True).first()
        if member and member.user.has_usable_password():
            self.add_error("email", "This person is a member already. Change their roles under Members.")
        return self.cleaned_data


@admin.register(Invitation, site=site)
class InvitationAdmin(IssuedAdmin):
    blurb = "One-time links that make a person a member."
    list_display = ("email", "condition", "gives", "invited_by", "created_at", "expires_at")
    fields = ("workspace", *list_display, "accepted_at", "revoked_at")
    list_select_related = ("invited_by",)
    search_fields = ("email",)

    def issue_view(self, request: HttpRequest) -> HttpResponse:
        form = InvitationForm(request)
        if not form.is_valid():
            return site.page(request, "plain_form", "Invite someone", form=form, button="Make the link")
        asked = form.cleaned_data
        with tenancy.acting_in(request, asked["workspace"].pk) as acting:
            invitation, link = invitations.create(
                asked["workspace"], asked["email"], roles=asked["roles"], teams=asked["teams"], by=acting.actor
            )
        advice = f"Send it to them yourself. It works once, for {invitations.LIFE.days} days."
        return self.show_once(request, invitation, f"Invitation for {invitation.email}", link, advice)

    def revoke_one(self, row: Invitation, by: Actor) -> None:
        invitations.revoke(row, by=by)

    def gives(self, invitation: Invitation) -> str:
        return ", ".join([*invitation.roles, *(f"team {team}" for team in invitation.teams)])
