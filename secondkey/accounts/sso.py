"""Single sign-on through one OpenID Connect provider. A verified address is what names the account."""

import logging
from collections.abc import Callable
from typing import Any

from allauth.account.adapter import get_adapter as get_account_adapter
from allauth.account.utils import perform_login
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.contrib import auth, messages
from django.http import HttpRequest
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_http_methods

from core import clock
from core.errors import Forbidden, NotFound, Unauthenticated, Unavailable
from secondkey.accounts import proof, sessions
from workspaces import accounts, groups, invitations
from workspaces.models import User

_CONFIRMING, _CONFIRM_SECONDS = "sso_confirming", 600

log = logging.getLogger(__name__)


class _Client(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    def get_provider(self) -> "_Provider":
        return _provider(self.request)

    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        return f"{settings.PUBLIC_URL}{reverse('sso_callback')}"


class _Provider(OpenIDConnectProvider):  # type: ignore[misc]
    oauth2_adapter_class = _Client

    def get_scope(self) -> list[str]:
        """Some providers send groups only under one of these scopes, and others refuse a scope that they lack."""
        offered = (
            self.get_oauth2_adapter(self.request).openid_config.get("scopes_supported") if groups.are_used() else []
        )
        return ["openid", "email", *(each for each in ("profile", "groups") if each in (offered or []))]


class SsoAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        """Ends allauth's own flow, which would link and store the identity, or sign a stranger up."""
        email = _verified_address(sociallogin)
        in_groups = _groups(email, sociallogin.account.extra_data)
        user = _account(email, in_groups)
        auth.logout(request)
        back = sociallogin.get_redirect_url(request)
        if not proof.losses_of(user):
            raise ImmediateHttpResponse(_sign_in(request, user, in_groups, back))
        request.session.cycle_key()
        until = clock.now().timestamp() + _CONFIRM_SECONDS
        request.session[_CONFIRMING] = {"email": user.email, "groups": in_groups, "back": back, "until": until}
        raise ImmediateHttpResponse(redirect("sso_confirm"))

    def on_authentication_error(self, request: HttpRequest, provider: Any, **details: Any) -> None:
        if error := details.get("exception"):
            log.error("Single sign-on failed: %r", error)
        raise Unauthenticated("Single sign-on was cancelled or did not finish. Start again from the sign-in page.")


# A link, not a form: a policy that keeps forms on this site also stops their redirect to the provider.
@never_cache
@require_GET
def start(request: HttpRequest) -> Any:
    back = request.GET.get("next")
    safe = back if back and get_account_adapter().is_safe_url(back) else None
    return _asking_the_provider(lambda: _provider(request).redirect(request, "login", next_url=safe, auth_params={}))


@never_cache
@require_GET
def callback(request: HttpRequest) -> Any:
    view = OAuth2CallbackView.adapter_view(_provider(request).get_oauth2_adapter(request))
    return _asking_the_provider(lambda: view(request))


@never_cache
@require_http_methods(["GET", "POST"])
def confirm(request: HttpRequest) -> Any:
    """Between the provider's answer and a sign-in that will revoke an unproven account's tokens."""
    waiting = request.session.get(_CONFIRMING)
    if not waiting and request.user.is_authenticated:  # Back, after continuing
        return redirect("/")
    if not waiting or waiting["until"] < clock.now().timestamp():
        raise Unauthenticated("This single sign-on is no longer open. Start again from the sign-in page.")
    user = _account(waiting["email"], waiting["groups"])
    if request.method == "GET":
        return render(request, "accounts/sso_confirm.html", {"email": user.email, "losses": proof.losses_of(user)})
    del request.session[_CONFIRMING]
    return _sign_in(request, user, waiting["groups"], waiting["back"])


def _asking_the_provider(step: Callable[[], Any]) -> Any:
    try:
        return step()
    except (OSError, KeyError, ValueError) as error:  # no answer, or one that is not OpenID Connect
        log.error("Cannot use the provider at SECONDKEY_OIDC_ISSUER: %r", error)
        raise Unavailable("The single sign-on provider gave no usable answer. Try again in a moment.") from None


def _provider(request: HttpRequest) -> _Provider:
    if not (oidc := settings.OIDC):
        raise NotFound("Single sign-on is not set up on this server.")
    app = SocialApp(
        provider=_Provider.id,
        provider_id="sso",
        client_id=oidc.client_id,
        secret=oidc.client_secret,
        settings={"server_url": oidc.issuer, "oauth_pkce_enabled": True},
    )
    return _Provider(request, app=app)


def _sign_in(request: HttpRequest, user: User, in_groups: list[str], back: str | None) -> Any:
    if accounts.only_workspace(user):
        accounts.prove_address(user, by=sessions.actor(user))
        messages.info(request, "Your address is now proven. Your earlier password and tokens no longer work.")
    # Only now: whoever held an unproven account must not get its owner's roles.
    groups.follow(user, in_groups)
    if not _belongs(user.email):
        raise Forbidden(f"{user.email} is no longer in a group that has access here. Ask an admin.")
    return perform_login(request, user, redirect_url=back, signal_kwargs={"method": "sso"})


def _verified_address(sociallogin: SocialLogin) -> str:
    address = next((each.email for each in sociallogin.email_addresses if each.verified), None)
    address = address or _verified_by_entra(sociallogin.account.extra_data)
    # Lowering the case of other letters can turn one address into another: the Kelvin sign becomes k.
    if not address or not isinstance(address, str) or not address.isascii() or not address.isprintable():
        raise Forbidden(
            "The provider did not confirm your email address, so it cannot sign you in here. "
            "With Microsoft Entra ID, its admin must add the optional claims email and xms_edov to the ID token."
        )
    return User.objects.normalize_email(address)


def _verified_by_entra(answers: dict[str, Any]) -> object:
    """Entra ID sends no `email_verified`, and a tenant's admin can give a user any `email`.

    `xms_edov` says that the owner of the domain vouches for the `email` beside it, in the ID token.
    """
    token, userinfo = answers.get("id_token", {}), answers.get("userinfo", {})
    if token.get("sub") != userinfo.get("sub") or "email_verified" in userinfo:
        return None
    return token.get("email") if token.get("xms_edov") in (True, "true", "True", "1") else None


def _groups(email: str, answers: dict[str, Any]) -> list[str]:
    """The claim `groups`, from userinfo or else the ID token. Providers leave it out for someone who is in none."""
    token, userinfo = answers.get("id_token", {}), answers.get("userinfo", {})
    claims = (token if token.get("sub") == userinfo.get("sub") else {}) | userinfo
    # Past 200 groups, Entra ID sends only a pointer to them. Taking that for none would end the person's work.
    is_withheld = "groups" not in claims and (claims.get("hasgroups") or "groups" in claims.get("_claim_names", {}))
    if is_withheld and groups.are_used() and (groups.are_held_by(email) or not _belongs(email)):
        raise Forbidden(
            "You are in too many groups for the provider to list them, so it cannot sign you in here. "
            "Its admin must send only the groups that are assigned to this application."
        )
    found = claims.get("groups")
    return [each for each in (found if isinstance(found, list) else [found]) if isinstance(each, str)]


def _belongs(email: str) -> bool:
    return User.objects.filter(email=email, memberships__active=True).exists() or bool(invitations.offered_to(email))


def _account(email: str, in_groups: list[str]) -> User:
    if not (_belongs(email) or groups.mapping(in_groups)):
        raise Forbidden(f"{email} is not a member of any workspace here. Ask an admin for an invitation.")
    return User.objects.for_email(email)
