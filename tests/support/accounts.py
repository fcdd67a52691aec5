"""People setting up and getting into their accounts, over plain HTTP."""

import base64
import re
import time
from importlib import import_module

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.conf import settings

from tests.support.portal import Visitor
from workspaces import invitations

CHOSEN, OTHER = "a chosen passphrase", "another good passphrase"
LOGIN, ACTIVATE, CODE = "/accounts/login/", "/accounts/2fa/totp/activate/", "/accounts/2fa/authenticate/"
RESET, TOKENS = "/accounts/password/reset/", "/accounts/tokens/"


def invite(tenant, email="new@example.com", *, by="ana", roles=("reviewer",), **more):
    return invitations.create(tenant.workspace, email, roles=roles, by=tenant.member(by).actor, **more)[1]


def join(tenant, link):
    visitor = Visitor(tenant)
    assert visitor.post(link, password1=CHOSEN, password2=CHOSEN).url.path in ("/", ACTIVATE)
    return visitor


def try_password(tenant, email, password, **options):
    visitor = Visitor(tenant)
    return visitor, visitor.post(LOGIN, login=email, password=password, **options)


def is_signed_in(visitor):
    return visitor.get("/accounts/").url.path == "/accounts/"


def shown(page, id):
    return re.search(rf'id="{id}">([^<]*)<', page.text)[1]


def code(key, step=0):
    """What an authenticator app shows. A code works once, so a second sign-in takes the next step's."""
    return TOTP(base64.b32decode(key), 6, SHA1(), 30).generate(int(time.time()) + 30 * step).decode()


def enrol(visitor):
    """Returns the app's key and the recovery codes."""
    key = shown(visitor.get(ACTIVATE), "key")
    return key, shown(visitor.post(ACTIVATE, code=code(key)), "codes").split()


def reset_by_mail(tenant, smtp, email, **fields):
    visitor = Visitor(tenant)
    visitor.post(RESET, email=email)
    done = visitor.post(visitor.get(smtp.link()).url.path, password1=OTHER, password2=OTHER, **fields)
    assert done.url.path == LOGIN


def new_token(visitor, workspace="acme", name="laptop", days=30):
    return shown(visitor.post(f"{TOKENS}?workspace={workspace}", name=name, days=days), "token")


def session_of(visitor):
    """What the server remembers of this browser."""
    store = import_module(settings.SESSION_ENGINE).SessionStore
    return store(visitor.http.cookies[settings.SESSION_COOKIE_NAME]).load()


def through_provider(tenant, sub="bo", back="/", **form):
    visitor = Visitor(tenant)
    consent = visitor.get("/accounts/sso/", params={"next": back})
    assert consent.url.params["redirect_uri"] == f"{tenant.url}/accounts/sso/callback/"
    assert consent.url.params["code_challenge_method"] == "S256"
    return visitor, visitor.http.post(consent.url, data={"sub": sub, **form})
