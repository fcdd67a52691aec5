"""How allauth's passwords, sign-ins and mail fit Secondkey."""

import logging
from typing import Any
from urllib.parse import urlsplit

from allauth.account.adapter import DefaultAccountAdapter
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from audit.names import EventName
from core import clock
from core.errors import Forbidden
from secondkey.accounts import sessions
from workspaces import accounts, sign_in_rules
from workspaces.models import User

log = logging.getLogger(__name__)

# The next page says these already.
_UNSAID = {
    "account/messages/logged_in.txt",
    "account/messages/logged_out.txt",
    "mfa/messages/recovery_codes_generated.txt",
}


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def pre_login(self, request: HttpRequest, user: User, **details: Any) -> HttpResponse | None:
        if _method(details) not in sessions.MEETS_REQUIRE_SSO and sign_in_rules.requiring_sso(user):
            sessions.record_failure(request, user, "single sign-on required")
            return render(request, "accounts/sso_required.html", {"back": details["redirect_url"]}, status=403)
        if accounts.needs_proof(user):
            sessions.record_failure(request, user, "unproven address")
            return ask_for_proof(request, user)
        return None

    def post_login(self, request: HttpRequest, user: User, **details: Any) -> Any:
        sessions.note_method(request, method := _method(details))
        if method == "sso":
            User.objects.filter(pk=user.pk).update(sso_at=clock.now())
        accounts.record(
            user, EventName.ACCOUNT_SIGNED_IN, by=sessions.actor(user), method=method, **sessions.origin(request)
        )
        return super().post_login(request, user, **details)

    def logout(self, request: HttpRequest) -> None:
        if isinstance(request.user, User):
            accounts.record(request.user, EventName.ACCOUNT_SIGNED_OUT, by=sessions.actor(request.user))
        super().logout(request)

    def authentication_failed(self, request: HttpRequest, **credentials: Any) -> None:
        if user := User.objects.filter(email=User.objects.normalize_email(credentials.get("email"))).first():
            sessions.record_failure(request, user, "wrong password")

    def _get_login_attempts_cache_key(self, request: HttpRequest, **credentials: Any) -> str:
        # allauth's own key holds the Host header, so each name of this server would get its own count.
        return User.objects.normalize_email(credentials.get("email"))

    def is_reauthentication_required(self, **details: Any) -> bool:
        # Someone who only ever uses single sign-on has nothing to be asked for.
        return not sessions.is_fresh(self.request) and bool(self.get_reauthentication_methods(self.request.user))

    def get_reauthentication_methods(self, user: User) -> list[dict[str, Any]]:
        methods: list[dict[str, Any]] = super().get_reauthentication_methods(user)
        if user.is_authenticated and sign_in_rules.requiring_sso(user):
            return [each for each in methods if each["id"] != "reauthenticate"]  # the one that asks for the password
        return methods

    def is_ajax(self, request: HttpRequest) -> bool:
        return False

    def set_password(self, user: User, password: str) -> None:
        require_passwords_on(user)
        accounts.change_password(user, password, by=sessions.actor(user))

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return reverse("account")

    def get_reset_password_from_key_url(self, key: str) -> str:
        return f"{settings.PUBLIC_URL}{urlsplit(str(super().get_reset_password_from_key_url(key))).path}"

    def send_mail(self, template_prefix: str, email: str, context: dict[str, Any]) -> None:
        try:
            super().send_mail(template_prefix, email, context)
        except OSError as error:
            # Saying so on the page would tell a stranger that the address has an account.
            log.error("The mail server refused a password reset: %s", error)

    def add_message(self, request: HttpRequest, level: int, template: str = "", *rest: Any, **more: Any) -> None:
        if template not in _UNSAID:
            super().add_message(request, level, more.pop("message_template", template), *rest, **more)


def require_passwords_on(user: User) -> None:
    if sign_in_rules.requiring_sso(user):
        raise Forbidden("One of your workspaces requires single sign-on, so you have no use for a password.")


def _method(details: dict[str, Any]) -> str:
    return str((details["signal_kwargs"] or {}).get("method", "password"))


def ask_for_proof(request: HttpRequest, user: User) -> HttpResponse:
    return render(request, "accounts/unproven.html", {"email": user.email}, status=403)
