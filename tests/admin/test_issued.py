"""Tokens and invitations."""

import json
import re

import pytest

from tests.support.accounts import session_of
from tests.support.admin import address, errors_of, text_of
from tests.support.api import Api
from workspaces import invitations
from workspaces.models import Invitation, Token


def secret_in(response):
    assert "no-store" in response.headers["Cache-Control"]
    return re.search(r'<pre id="secret">(.*)</pre>', response.text)[1]


def test_a_token_is_shown_once_then_expires(acme, ana, clock):
    runner = acme.workspace.runners.get(name="agent")
    text = secret_in(ana.add(Token, holder=f"runner-{runner.pk}", name="billing host", days=2))
    agent, token = Api(acme.url, text), Token.objects.get()
    assert agent.ask().status == "pending"
    page = ana.get(address(Token, token.pk, "change"))
    assert re.search(r"Last used at: \w+", text_of(page))
    kept = [acme.events(), session_of(ana), dict(ana.http.cookies)]
    assert text not in page.text + ana.get(address(Token)).text + json.dumps(kept)

    clock.advance(2 * 86400 + 1)
    assert agent.open_run().http == 401
    assert "billing host expired" in text_of(ana.get(address(Token)))


@pytest.mark.once
def test_an_admin_makes_a_token_for_themselves_but_not_for_another_person(acme, ana):
    assert list(errors_of(ana.add(Token, holder=f"member-{acme.member('bo').pk}"))) == ["holder"]
    assert not Token.objects.exists()
    ana.add(Token, holder=f"member-{acme.member('ana').pk}", days="")
    assert list(Token.objects.values_list("member__user__email", "expires_at")) == [("ana@example.com", None)]


def test_an_admin_revokes_anyones_token(acme, ana):
    bo, agent = acme.bo, acme.agent
    done = ana.post(address(Token), action="revoke", _selected_action=acme.member("bo").tokens.get().pk)
    assert "Revoked 1 token." in text_of(done)
    assert (acme.events()[-1]["event"], acme.events()[-1]["actor"]["name"]) == ("token.revoked", "ana@example.com")
    assert (bo.get("/approvals").http, agent.get("/approvals").http) == (401, 200)


def test_an_invitation_is_shown_once_and_gives_what_was_ticked(acme, ana):
    link = secret_in(ana.add(Invitation, email="Di@Example.com", roles=["reviewer", "viewer"], teams="ops\r\nfinance"))
    secret = link.rstrip("/").rpartition("/")[2]
    assert secret not in ana.get(address(Invitation, Invitation.objects.get().pk, "change")).text
    member = invitations.accept_with_password(secret, "a long enough phrase")
    assert (member.email, member.roles, member.teams) == ("di@example.com", ["reviewer", "viewer"], ["finance", "ops"])


def test_an_invitation_is_checked_at_its_fields_and_can_be_revoked(acme, ana):
    assert set(errors_of(ana.add(Invitation, email="di", teams="a/b"))) == {"email", "roles", "teams"}
    assert "member already" in errors_of(ana.add(Invitation, email="ana@example.com", roles="viewer"))["email"]
    ana.add(Invitation, email="di@example.com", roles="viewer")
    ana.post(address(Invitation), action="revoke", _selected_action=Invitation.objects.get().pk)
    assert Invitation.objects.get().state == "revoked"
