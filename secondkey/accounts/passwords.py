"""Resetting a password by mail, which is also how an address is proven."""

import logging
from typing import Any

from allauth.account import forms as allauth_forms
from allauth.account import views
from django import forms
from django.conf import settings
from django.core import mail
from django.db import transaction
from django.http import HttpRequest
from django.urls import reverse_lazy

from core.errors import Unavailable
from secondkey.accounts import adapter, proof, sessions, totp
from workspaces import accounts, changes, sign_in_rules
from workspaces.models import Member

log = logging.getLogger(__name__)


class _AskForm(allauth_forms.ResetPasswordForm):  # type: ignore[misc]
    def save(self, request: HttpRequest, **options: Any) -> Any:
        # Tried for any address, so that an outage does not show which ones have accounts.
        try:
            with mail.get_connection():
                pass
        except (OSError, UnicodeError) as error:
            log.error("Cannot use the mail server of SECONDKEY_EMAIL_URL: %s", error)
            raise Unavailable(
                "No link was sent, as the mail server cannot be reached. Try again later, or ask whoever runs "
                "this server to set your password with `secondkey password`."
            ) from None
        return super().save(request, **options)


class AskForReset(views.PasswordResetView):  # type: ignore[misc]
    form_class = _AskForm

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if not settings.EMAIL_HOST:
            self.template_name = "account/password_reset_without_mail.html"
            return self.render_to_response({})
        return super().dispatch(request, *args, **kwargs)


class _ChooseForm(allauth_forms.ResetPasswordKeyForm):  # type: ignore[misc]
    """Someone else may have put a second factor on an unproven account, which must not lock its owner out.

    Removing it costs the membership that it guarded, or reading a person's mail would be a way around it.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.user:
            adapter.require_passwords_on(self.user)
        self.losses = proof.losses_of(self.user) if self.user else None
        self.guarded: Member | None = None
        if self.user and (home := accounts.only_workspace(self.user)) and sign_in_rules.totp_id(self.user):
            self.guarded = self.user.memberships.get(workspace_id=home)
            label = f"I did not set this account up. Remove its authenticator app, and leave {self.guarded.workspace}."
            self.fields["disown"] = forms.BooleanField(label=label, required=False)

    @transaction.atomic
    def save(self) -> None:
        by = sessions.actor(self.user)
        accounts.set_password(self.user, self.cleaned_data["password1"], by=by)
        if self.guarded and self.cleaned_data["disown"]:
            totp.reset(self.user, by=by)
            changes.remove(self.guarded, by=by)


class ChoosePassword(views.PasswordResetFromKeyView):  # type: ignore[misc]
    form_class = _ChooseForm
    success_url = reverse_lazy("account_login")
