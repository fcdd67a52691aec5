"""The second factor: allauth's pages, with secrets encrypted and each change audited in its transaction."""

import base64
from typing import Any

from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.base import views as base_views
from allauth.mfa.models import Authenticator
from allauth.mfa.recovery_codes.views import GenerateRecoveryCodesView, ViewRecoveryCodesView
from allauth.mfa.totp.internal.auth import SECRET_SESSION_KEY
from allauth.mfa.totp.views import ActivateTOTPView, DeactivateTOTPView
from django.db import transaction
from django.http import HttpRequest, QueryDict
from django.shortcuts import redirect

from audit.events import Actor
from audit.names import EventName
from core import crypto
from secondkey.accounts import sessions
from secondkey.forms import pages
from workspaces import accounts, sign_in_rules
from workspaces.models import User, Workspace
from workspaces.passkeys import webauthn

_PURPOSE = b"second factor"
_CODES_MADE = "recovery_codes_made"
_SECOND_FACTORS = (Authenticator.Type.TOTP, Authenticator.Type.RECOVERY_CODES)


def required_by(user: User) -> list[str]:
    demanding = Workspace.objects.filter(require_totp=True, members__user=user, members__active=True)
    return list(demanding.values_list("name", flat=True))


@transaction.atomic
def reset(user: User, *, by: Actor) -> bool:
    """Remove the authenticator and its recovery codes, which signs the person out everywhere."""
    removed, _ = Authenticator.objects.filter(user=user, type__in=_SECOND_FACTORS).delete()
    if removed:
        accounts.record(user, EventName.TOTP_RESET, by=by)
    return bool(removed)


class MfaAdapter(DefaultMFAAdapter):  # type: ignore[misc]
    error_messages = {
        **DefaultMFAAdapter.error_messages,
        "cannot_delete_authenticator": "One of your workspaces requires an authenticator app.",
    }

    def encrypt(self, text: str) -> str:
        """`KEY_ID:BASE64`, as `secret` or `seed` in an Authenticator's `data`."""
        key_id, ciphertext = crypto.encrypt(text.encode(), bound_to=_PURPOSE)
        return f"{key_id}:{base64.b64encode(ciphertext).decode()}"

    def decrypt(self, encrypted_text: str) -> str:
        key_id, _, ciphertext = encrypted_text.partition(":")
        return crypto.decrypt(key_id, base64.b64decode(ciphertext), bound_to=_PURPOSE).decode()

    def can_delete_authenticator(self, authenticator: Authenticator) -> bool:
        return not required_by(authenticator.user)

    def is_mfa_enabled(self, user: User, types: Any = None) -> bool:
        """A passkey is another way to sign in. It never follows a password, so losing it locks nobody out."""
        return bool(super().is_mfa_enabled(user, [each for each in _SECOND_FACTORS if each in (types or [each])]))

    def get_public_key_credential_rp_entity(self) -> dict[str, str]:
        return webauthn.relying_party()


class Activate(ActivateTOTPView):  # type: ignore[misc]
    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        # allauth would answer Back, or a second tab, with the page that turns the app off.
        if sessions.totp_shown(request):
            return redirect("mfa_view_recovery_codes" if request.method == "POST" else "account")
        return super().dispatch(request, *args, **kwargs)

    def get_form(self, form_class: Any = None) -> Any:
        """allauth draws a new key for each GET, so a reload would void the one that was just scanned."""
        scanned = self.request.session.get(SECRET_SESSION_KEY)
        form = super().get_form(form_class)
        if scanned:
            form.secret = self.request.session[SECRET_SESSION_KEY] = scanned
        return form

    def get_context_data(self, **given: Any) -> dict[str, Any]:
        return {**super().get_context_data(**given), "required_by": required_by(self.request.user)}

    @transaction.atomic
    def form_valid(self, form: Any) -> Any:
        if sign_in_rules.totp_id(accounts.lock(self.request.user)):  # another tab was quicker
            return redirect("mfa_view_recovery_codes")
        sessions.mark_fresh(self.request)  # so that the recovery codes follow without a second code
        return _made_codes(self.request, EventName.TOTP_ENABLED, super().form_valid(form))


class Deactivate(DeactivateTOTPView):  # type: ignore[misc]
    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if request.user.is_authenticated and not sessions.totp_shown(request):  # Back, after turning it off
            return redirect("account")
        return super().dispatch(request, *args, **kwargs)

    @transaction.atomic
    def form_valid(self, form: Any) -> Any:
        # allauth would keep the recovery codes of someone who has a passkey.
        Authenticator.objects.filter(user=self.request.user, type=Authenticator.Type.RECOVERY_CODES).delete()
        return _changed(self.request, EventName.TOTP_DISABLED, super().form_valid(form))


class ReplaceRecoveryCodes(GenerateRecoveryCodesView):  # type: ignore[misc]
    @transaction.atomic
    def form_valid(self, form: Any) -> Any:
        if not sessions.totp_shown(self.request):  # allauth would also make codes for a passkey
            return redirect("account")
        return _made_codes(self.request, EventName.RECOVERY_CODES_REPLACED, super().form_valid(form))


class RecoveryCodes(ViewRecoveryCodesView):  # type: ignore[misc]
    """Shown only to the browser that made them: on its first visit, and at the address that its form led to.

    allauth shows them to the first GET alone, and a double click discards that very page.
    """

    def get_context_data(self, **given: Any) -> dict[str, Any]:
        page: dict[str, Any] = super().get_context_data(**given)
        codes = _recovery_codes(self.request)
        is_first_visit = page["can_view_codes"] and self.request.session.get(_CODES_MADE) == codes.pk
        page["can_view_codes"] = is_first_visit or pages.kept(self.request).get("codes") == codes.pk
        return page | {"unused_codes": codes.wrap().get_unused_codes()} if page["can_view_codes"] else page


class Authenticate(base_views.AuthenticateView):  # type: ignore[misc]
    def setup(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        # allauth would take a form without this field for a security key's.
        if request.method == "POST" and "code" not in request.POST:
            request.POST = QueryDict("code=")
        super().setup(request, *args, **kwargs)


def _recovery_codes(request: HttpRequest) -> Authenticator:
    return Authenticator.objects.get(user=request.user, type=Authenticator.Type.RECOVERY_CODES)


def _made_codes(request: HttpRequest, event: EventName, response: Any) -> Any:
    request.session[_CODES_MADE] = made = _recovery_codes(request).pk
    pages.keep(request, codes=made)
    return _changed(request, event, response)


def _changed(request: HttpRequest, event: EventName, response: Any) -> Any:
    user = sessions.person(request)
    accounts.record(user, event, by=sessions.actor(user))
    sessions.note_totp(request, user)
    return response
