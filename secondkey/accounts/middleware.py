"""What every signed-in request must satisfy, whichever page it is for: the portal's, admin's or the account's."""

from typing import Any

from django.contrib import auth
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.deprecation import MiddlewareMixin

from core.errors import DomainError
from secondkey.accounts import joining, probe, sessions
from secondkey.forms import once
from secondkey.web.http import is_htmx
from secondkey.web.membership import memberships
from workspaces import accounts, sign_in_rules
from workspaces.models import User

# Enough to set an authenticator up, to recover the password that this asks for, or to leave.
_OPEN_WITHOUT_TOTP = {
    "mfa_activate_totp",
    "account_reauthenticate",
    "account_logout",
    "account_reset_password",
    "account_reset_password_done",
    "account_reset_password_from_key",
}
_WORKSPACE_PAGES = {"account_tokens", "account_chats"}


class AccountGuard(MiddlewareMixin):
    def process_view(self, request: HttpRequest, *_: Any) -> HttpResponse | None:
        probe.watch(request)  # it must cover whatever is checked here
        user = request.user
        if not isinstance(user, User):
            return None
        members, totp, home = memberships(request), sign_in_rules.totp_id(user), accounts.only_workspace(user)
        is_outdated = totp != sessions.totp_shown(request) or sessions.lost_its_passkey(request, user)
        lacks_sso = any(each.workspace.require_sso for each in members) and not sessions.meets_require_sso(request)
        if is_outdated or lacks_sso or (home and any(each.workspace_id != home for each in members)):
            auth.logout(request)
            members.clear()
            return None
        page = request.resolver_match and request.resolver_match.view_name
        if not totp and page not in _OPEN_WITHOUT_TOTP and any(each.workspace.require_totp for each in members):
            once.refused(request)
            # As for a sign-in that expired, a page that is open keeps what was typed into it.
            return HttpResponse(status=401) if is_htmx(request) else redirect("mfa_activate_totp")
        needs_workspace = page in _WORKSPACE_PAGES or not request.path.startswith("/accounts/")
        if not members and needs_workspace and request.method == "GET" and joining.offered(user):
            return redirect("account_invitations")
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, DomainError) and request.path.startswith("/accounts/"):
            return render(request, "accounts/problem.html", {"detail": error.detail}, status=error.status)
        return None
