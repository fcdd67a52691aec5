"""Only the routes listed here exist, so nobody can sign up or change an address. allauth looks its own up by name."""

from allauth.account import views as allauth
from allauth.mfa.base.views import reauthenticate
from django.urls import path, re_path
from django.views.decorators.cache import never_cache
from django.views.generic import RedirectView

from secondkey.accounts import chats, joining, operator_links, passkeys, passwords, sso, totp, views

urlpatterns = [
    path("", views.account, name="account"),
    path("login/", views.SignIn.as_view(), name="account_login"),
    path("login/link/<str:secret>/", operator_links.use, name="account_link"),
    path("logout/", allauth.logout, name="account_logout"),
    path("reauthenticate/", allauth.reauthenticate, name="account_reauthenticate"),
    path("invitations/", joining.own_invitations, name="account_invitations"),
    path("invitations/<str:secret>/", joining.invitation, name="invitation"),
    path("password/change/", allauth.password_change, name="account_change_password"),
    path("password/set/", RedirectView.as_view(pattern_name="account_reset_password"), name="account_set_password"),
    path("password/reset/", passwords.AskForReset.as_view(), name="account_reset_password"),
    path("password/reset/done/", allauth.password_reset_done, name="account_reset_password_done"),
    re_path(
        r"^password/reset/key/(?P<uidb36>[0-9A-Za-z]+)-(?P<key>.+)/$",
        never_cache(passwords.ChoosePassword.as_view()),
        name="account_reset_password_from_key",
    ),
    path("2fa/", RedirectView.as_view(pattern_name="account"), name="mfa_index"),
    path("2fa/authenticate/", totp.Authenticate.as_view(), name="mfa_authenticate"),
    path("2fa/reauthenticate/", reauthenticate, name="mfa_reauthenticate"),
    path("2fa/totp/activate/", never_cache(totp.Activate.as_view()), name="mfa_activate_totp"),
    path("2fa/totp/deactivate/", totp.Deactivate.as_view(), name="mfa_deactivate_totp"),
    path("2fa/recovery-codes/", totp.RecoveryCodes.as_view(), name="mfa_view_recovery_codes"),
    path("2fa/recovery-codes/generate/", totp.ReplaceRecoveryCodes.as_view(), name="mfa_generate_recovery_codes"),
    path("passkeys/", passkeys.own_passkeys, name="account_passkeys"),
    path("passkeys/options/", passkeys.options_to_add, name="account_passkey_options"),
    path("passkeys/login/", never_cache(passkeys.SignIn.as_view()), name="mfa_login_webauthn"),
    path("passkeys/<int:id>/confirm/", passkeys.vouch, name="account_vouch_passkey"),
    path("passkeys/<int:id>/confirm/options/", passkeys.options_to_vouch, name="account_vouch_options"),
    path("passkeys/<int:id>/remove/", passkeys.remove, name="account_remove_passkey"),
    path("sso/", sso.start, name="sso"),
    path("sso/callback/", sso.callback, name="sso_callback"),
    path("sso/confirm/", sso.confirm, name="sso_confirm"),
    path("chat/", chats.own_chats, name="account_chats"),
    path("tokens/", views.own_tokens, name="account_tokens"),
    path("tokens/<uuid:id>/revoke/", views.revoke_token, name="account_revoke_token"),
]
