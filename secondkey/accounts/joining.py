"""The pages that accept an invitation. Opening one changes nothing, as mail scanners and chat previews open links."""

from typing import Any

from allauth.account.utils import perform_login
from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import urlencode
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from core.errors import InvalidRequest, NotFound
from secondkey.accounts import sessions
from secondkey.web.decorators import signed_in
from workspaces import accounts, invitations
from workspaces.models import Invitation, Member, User

_JOINED = "joined"


def _new_password(label: str) -> forms.CharField:
    return forms.CharField(label=label, strip=False, widget=forms.PasswordInput({"autocomplete": "new-password"}))


class _PasswordForm(forms.Form):
    password1 = _new_password("Choose a password")
    password2 = _new_password("The same password again")

    def clean_password2(self) -> None:
        if self.cleaned_data["password2"] != self.data.get("password1"):
            raise forms.ValidationError("The two passwords differ.")


@never_cache
@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def invitation(request: HttpRequest, secret: str) -> Any:
    if request.method == "GET" and (joined := request.session.get(_JOINED)) and joined["secret"] == secret:
        # Back, after joining: "this invitation has been used" would read as a failure.
        return redirect(joined["inbox"])
    found, user = invitations.find(secret), request.user
    form = _PasswordForm(request.POST if request.method == "POST" else None)
    if isinstance(user, User):
        if user.email != found.email:
            step = "switch"
        else:
            step = "join" if accounts.only_workspace(user) in (None, found.workspace_id) else "prove"
        if request.method == "POST":
            return redirect(_note_joined(request, secret, invitations.accept(secret, user=user)))
    else:
        step = "password" if invitations.may_choose_password(found.email, found.workspace) else "sign in"
        if step == "password" and form.is_valid() and (signed_in_now := _join(request, secret, form)):
            return signed_in_now
    page = {"invitation": found, "step": step, "form": form, "sso": bool(settings.OIDC)}
    return render(request, "accounts/invitation.html", page)


@signed_in
@require_http_methods(["GET", "HEAD", "POST"])
def own_invitations(request: HttpRequest) -> HttpResponse:
    """For someone who signed in without their link, as by single sign-on."""
    user = sessions.person(request)
    found = offered(user)
    if request.method != "POST":
        return render(request, "accounts/invitations.html", {"invitations": found})
    if not (chosen := next((each for each in found if str(each.pk) == request.POST.get("join")), None)):
        raise NotFound("This invitation is no longer open. If you have not joined yet, ask an admin for a new one.")
    return redirect(_inbox(invitations.accept_without_link(chosen.pk, user=user)))


def offered(user: User) -> list[Invitation]:
    """Whoever holds an unproven account may not own its address, and so is not shown who else invited it."""
    return [] if accounts.only_workspace(user) else invitations.offered_to(user.email)


def _join(request: HttpRequest, secret: str, form: _PasswordForm) -> HttpResponse | None:
    try:
        member = invitations.accept_with_password(secret, form.cleaned_data["password1"])
    except InvalidRequest as error:
        form.add_error("password1", error.problem)
        return None
    response: HttpResponse = perform_login(
        request, member.user, redirect_url=_note_joined(request, secret, member), signal_kwargs={"method": "invitation"}
    )
    return response


def _note_joined(request: HttpRequest, secret: str, member: Member) -> str:
    """Returns the new workspace's inbox."""
    request.session[_JOINED] = {"secret": secret, "inbox": _inbox(member)}
    return _inbox(member)


def _inbox(member: Member) -> str:
    return "/?" + urlencode({"workspace": member.workspace.name})
