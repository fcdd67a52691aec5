"""Signing in with a passkey, and the page where a person adds and removes theirs."""

from typing import Any

from allauth.account.adapter import get_adapter as get_account_adapter
from allauth.account.internal.flows.reauthentication import did_recently_reauthenticate
from allauth.account.utils import get_next_redirect_url, perform_login
from allauth.mfa.adapter import get_adapter
from allauth.mfa.webauthn.forms import LoginWebAuthnForm
from allauth.mfa.webauthn.internal.auth import begin_authentication
from allauth.mfa.webauthn.views import LoginWebAuthnView
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from core.errors import Forbidden, InvalidRequest, NotFound
from secondkey.accounts import sessions
from secondkey.forms import once
from secondkey.web import passkeys as browser
from secondkey.web.decorators import in_workspace, signed_in
from secondkey.web.membership import memberships
from workspaces.models import Passkey
from workspaces.passkeys import enrolment, webauthn

_REGISTRATION = "passkey_registration"
_NAME_CHARS = 100


class _SignInForm(LoginWebAuthnForm):  # type: ignore[misc]
    def clean_credential(self) -> Any:
        # allauth would also take a subdomain or another port, and fails on some malformed answers.
        assertion = webauthn.read_assertion(self.data["credential"])
        if not assertion.response.user_handle:
            raise InvalidRequest("passkey", "does not say whose it is.")
        return super().clean_credential()


class SignIn(LoginWebAuthnView):  # type: ignore[misc]
    form_class = _SignInForm

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return JsonResponse(begin_authentication())

    def get_form_kwargs(self) -> dict[str, Any]:
        return {"data": {"credential": self.request.POST.get("passkey", "")}}

    def form_valid(self, form: Any) -> Any:
        authenticator = form.cleaned_data["credential"]
        form.save()
        back = get_next_redirect_url(self.request)
        response = perform_login(
            self.request, authenticator.user, redirect_url=back, signal_kwargs={"method": "passkey"}
        )
        if self.request.user.is_authenticated:
            sessions.note_passkey(self.request, authenticator.passkey)
        return response

    def form_invalid(self, form: Any) -> HttpResponse:
        once.refused(self.request)
        messages.error(self.request, "That passkey did not sign you in. It may have been removed from your account.")
        back = get_next_redirect_url(self.request)
        return redirect(reverse("account_login", query={"next": back} if back else None))


@in_workspace
@require_http_methods(["GET", "HEAD", "POST"])
@signed_in
def own_passkeys(request: HttpRequest) -> HttpResponse:
    user = sessions.person(request)
    if request.method == "POST":
        return _add(request)
    listed = [
        {
            "passkey": each,
            "workspaces": [(one.workspace, one in each.confirmed_for.all()) for one in memberships(request)],
            "can_vouch": bool(enrolment.can_vouch_in(each)),
        }
        for each in user.passkeys.select_related("authenticator").prefetch_related("confirmed_for")
    ]
    methods = get_account_adapter().get_reauthentication_methods(user)
    page = {
        "passkeys": listed,
        "place": browser.Place.of(request),
        "is_fresh": _is_fresh(request),
        "prove_url": methods[0]["url"] if methods else reverse("sso") if settings.OIDC else None,
    }
    return render(request, "accounts/passkeys.html", page)


@require_GET
@signed_in
@browser.options
def options_to_add(request: HttpRequest) -> dict[str, Any]:
    _require_fresh(request)
    user = sessions.person(request)
    entity = get_adapter().get_public_key_credential_user_entity(user)
    options, request.session[_REGISTRATION] = webauthn.begin_registration(entity, user.passkeys.all())
    return options


@require_GET
@signed_in
@browser.options
def options_to_vouch(request: HttpRequest, id: int) -> dict[str, Any]:
    return enrolment.ask_to_vouch(_own(request, id))


@require_POST
@signed_in
def vouch(request: HttpRequest, id: int) -> HttpResponse:
    passkey = _own(request, id)
    if not (signature := browser.signature(request)):
        raise InvalidRequest("passkey", browser.NO_ANSWER)
    enrolment.vouch(passkey, signature)
    messages.success(request, "The passkey is confirmed.")
    return redirect("account_passkeys")


@require_POST
@signed_in
def remove(request: HttpRequest, id: int) -> HttpResponse:
    passkey = _own(request, id)
    _require_fresh(request)
    if sessions.passkey_used(request) == passkey.fingerprint:
        sessions.note_passkey(request, None)
    enrolment.remove(passkey, by=sessions.actor(passkey.user))
    messages.success(request, "The passkey is removed. Delete it from your device too.")
    return redirect("account_passkeys")


def _add(request: HttpRequest) -> HttpResponse:
    _require_fresh(request)
    user, state = sessions.person(request), request.session.pop(_REGISTRATION, None)
    if not state or not request.POST.get("passkey"):
        raise InvalidRequest("passkey", browser.NO_ANSWER)
    registration = webauthn.complete_registration(state, request.POST["passkey"])
    # The device has made the passkey by now, so a poor name is mended instead of refused.
    name = "".join(filter(str.isprintable, request.POST.get("name", ""))).strip()[:_NAME_CHARS] or "Passkey"
    enrolment.enrol(user, registration, name=name, by=sessions.actor(user), **sessions.origin(request))
    messages.success(request, "The passkey is added, and can sign you in.")
    return redirect("account_passkeys")


def _own(request: HttpRequest, id: int) -> Passkey:
    if passkey := sessions.person(request).passkeys.filter(pk=id).first():
        return passkey
    raise NotFound("You have no such passkey.")


def _is_fresh(request: HttpRequest) -> bool:
    """Unlike allauth's own check, this makes no exception for someone who has no password to be asked for."""
    return sessions.is_fresh(request) or did_recently_reauthenticate(request)


def _require_fresh(request: HttpRequest) -> None:
    if not _is_fresh(request):
        raise Forbidden("This takes a sign-in from the last five minutes. Reload the page, and confirm that it is you.")
