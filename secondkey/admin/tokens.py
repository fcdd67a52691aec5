"""Pages for API tokens. An admin can revoke anyone's, but makes them only for runners and for themselves."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse

from audit.events import Actor
from secondkey.admin import tenancy
from secondkey.admin.cells import column
from secondkey.admin.issued import IssuedAdmin
from secondkey.admin.site import site
from workspaces import tokens
from workspaces.models import Principal, Runner, Token


class TokenForm(forms.Form):
    holder = forms.ChoiceField(help_text="Whoever has the token acts as this runner, or as you.")
    name = forms.CharField(required=False, max_length=100, help_text="A note on where it is used.")
    days = forms.IntegerField(
        label="Expires after", required=False, min_value=1, max_value=3650, initial=90, help_text="Days. Empty: never."
    )

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.POST if request.method == "POST" else None)
        self.holders: dict[str, Principal] = {}
        choices: list[Any] = [("", "Choose")]
        for member in tenancy.memberships(request).values():
            runners = Runner.objects.filter(workspace=member.workspace, enabled=True).order_by("name")
            own: dict[str, Principal] = {f"runner-{runner.pk}": runner for runner in runners}
            own[f"member-{member.pk}"] = member
            self.holders |= own
            choices.append((member.workspace.name, [(key, _label(holder)) for key, holder in own.items()]))
        holder: Any = self.fields["holder"]
        holder.choices = choices


def _label(holder: Principal) -> str:
    return holder.label if isinstance(holder, Runner) else str(holder)


@admin.register(Token, site=site)
class TokenAdmin(IssuedAdmin):
    blurb = "What runners and people present to the API. Each is shown once, when it is made."
    list_display = ("its_holder", "name", "condition", "created_at", "last_used_at", "expires_at")
    fields = ("id", "workspace", *list_display, "revoked_at")
    list_select_related = ("workspace", "runner", "member__user")
    its_holder = column("holder", str, "holder_label")
    search_fields = ("name", "runner__name", "member__user__email")

    def issue_view(self, request: HttpRequest) -> HttpResponse:
        form = TokenForm(request)
        if not form.is_valid():
            return site.page(request, "plain_form", "Add token", form=form, button="Make the token")
        holder, days = form.holders[form.cleaned_data["holder"]], form.cleaned_data["days"]
        with tenancy.acting_in(request, holder.workspace_id) as acting:
            name = " ".join(form.cleaned_data["name"].split())
            token, text = tokens.create(holder, by=acting.actor, name=name, days=days)
        return self.show_once(
            request, token, f"Token for {_label(holder)}", text, "The client reads it from SECONDKEY_TOKEN."
        )

    def revoke_one(self, row: Token, by: Actor) -> None:
        tokens.revoke(row, by=by)
