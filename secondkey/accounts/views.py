"""A person's own pages: their account, and their API tokens."""

from typing import Any
from uuid import UUID

from allauth.account.views import LoginView
from allauth.mfa.models import Authenticator
from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import urlencode
from django.views.decorators.http import require_POST

from core.errors import NotFound
from secondkey.accounts import joining, sessions, totp
from secondkey.forms import pages
from secondkey.web.decorators import in_workspace, member_required, signed_in
from secondkey.web.passkeys import Place
from workspaces import accounts, changes, sign_in_rules, tokens
from workspaces.models import Member, Workspace


class SignIn(LoginView):  # type: ignore[misc]
    def get_context_data(self, **given: Any) -> dict[str, Any]:
        ways = {"sso": bool(settings.OIDC), "has_passkeys": Place.of(self.request).is_here}
        ways["sso_first"] = ways["sso"] and Workspace.objects.filter(require_sso=True).exists()
        return {**super().get_context_data(**given), **ways}


@in_workspace
@signed_in
def account(request: HttpRequest) -> HttpResponse:
    user = sessions.person(request)
    codes = Authenticator.objects.filter(user=user, type=Authenticator.Type.RECOVERY_CODES).first()
    page = {
        "unproven": bool(accounts.only_workspace(user)),
        "invitations": joining.offered(user),
        "has_totp": bool(sessions.totp_shown(request)),
        "required_by": totp.required_by(user),
        "sso_required_by": sign_in_rules.requiring_sso(user),
        "codes_left": len(codes.wrap().get_unused_codes()) if codes else 0,
    }
    return render(request, "accounts/account.html", page)


class _TokenForm(forms.Form):
    name = forms.CharField(label="Where it will be used", max_length=100)
    days = forms.TypedChoiceField(
        label="Expires",
        choices=[(7, "In 7 days"), (30, "In 30 days"), (90, "In 90 days"), (365, "In a year"), (0, "Never")],
        coerce=int,
        initial=90,
    )

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if not name.isprintable():
            raise forms.ValidationError("Use one line, with no invisible characters.")
        return name


@member_required()
def own_tokens(request: HttpRequest, member: Member) -> HttpResponse:
    form, made = _TokenForm(request.POST if request.method == "POST" else None), pages.kept(request)
    if form.is_valid():
        token, text = changes.create_own_token(member, **form.cleaned_data)
        form, made = _TokenForm(), pages.keep(request, id=str(token.pk), text=text)
    own = member.tokens.select_related("workspace", "runner").order_by("-created_at")
    unmet = sign_in_rules.why_unmet(member, member.workspace)
    for each in own:
        each.unmet_sign_in_rule = unmet
    is_usable = any(str(each.pk) == made.get("id") and not each.ended for each in own)
    page = {"form": form, "text": made["text"] if is_usable else None, "tokens": own}
    return render(request, "accounts/tokens.html", page, status=400 if form.errors else 200)


@require_POST
@member_required()
def revoke_token(request: HttpRequest, member: Member, id: UUID) -> HttpResponse:
    if not (token := member.tokens.filter(pk=id).first()):
        raise NotFound("You have no such token in this workspace.")
    tokens.revoke(token, by=member.actor)
    messages.success(request, "The token is revoked.")
    return redirect(f"{reverse('account_tokens')}?{urlencode({'workspace': member.workspace.name})}")


def too_many_attempts(request: HttpRequest) -> HttpResponse:
    return render(request, "accounts/too_many.html", status=429)
