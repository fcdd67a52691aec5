import jwt
import pytest
import requests
from oidc_provider_mock import User, run_server_in_thread

from secondkey.accounts.configuration import Oidc
from tests.support.smtp import smtp  # noqa: F401

IDENTITIES = {
    "bo": {"email": "Bo@example.com", "email_verified": True},
    "new": {"email": "new@example.com", "email_verified": True},
    "unverified": {"email": "bo@example.com", "email_verified": False},
    "unsaid": {"email": "bo@example.com"},
    "nameless": {},
    "ana": {"email": "ana@example.com", "email_verified": True},
    "dee": {"email": "dee@example.com", "email_verified": True},
    "new in eng": {"email": "new@example.com", "email_verified": True, "groups": ["platform-eng", "staff"]},
    "new in both": {"email": "new@example.com", "email_verified": True, "groups": ["platform-eng", "/audit/EU"]},
    "new in audit": {"email": "new@example.com", "email_verified": True, "groups": "/audit/EU"},
    "bo in eng": {"email": "bo@example.com", "email_verified": True, "groups": ["platform-eng"]},
}


@pytest.fixture(scope="session")
def issuer():
    with run_server_in_thread(
        user_claims=[User(sub=sub, claims=claims) for sub, claims in IDENTITIES.items()]
    ) as server:
        yield f"http://127.0.0.1:{server.server_port}"


@pytest.fixture
def sso(issuer, settings, monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    settings.OIDC = Oidc(issuer, "secondkey", "a client secret")


@pytest.fixture
def id_token_claims(sso, monkeypatch):
    """Claims to put in the provider's ID token, and not in its userinfo, as Entra ID does."""
    claims, send = {}, requests.Session.send

    def rewrite(session, request, **options):
        response = send(session, request, **options)
        if "id_token" in (body := response.json()):
            issued = jwt.decode(body["id_token"], options={"verify_signature": False})
            token = jwt.encode(issued | claims, "k" * 32)
            response._content = response.content.replace(body["id_token"].encode(), token.encode())
        return response

    monkeypatch.setattr(requests.Session, "send", rewrite)
    return claims
