import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.accounts import TOKENS, new_token
from tests.support.api import Api
from tests.support.personal import CODING, agent_of
from tests.support.portal import Visitor
from tests.support.workspace import MEMBERS, RUNNERS
from workspaces.models import Token


def test_a_token_is_shown_once_acts_as_its_maker_and_ends_when_revoked(acme):
    bo = Visitor(acme, "bo")
    text = new_token(bo, name="<b>laptop")
    api, listing = Api(acme.url, text), bo.get(TOKENS)
    assert (text in listing.text, "&lt;b&gt;laptop" in listing.text) == (False, True)
    assert "no-store" in listing.headers["Cache-Control"]
    assert api.approve(acme.agent.ask())["decision"]["by"] == ["bo@example.com"]
    bo.post(f"{TOKENS}{acme.member('bo').tokens.get().id}/revoke/")
    assert api.get("/approvals").problem == (401, "unauthenticated")
    assert (acme.events()[-1]["event"], acme.events()[-1]["actor"]["name"]) == ("token.revoked", "bo@example.com")


def test_a_token_expires_when_asked_to(acme, clock):
    bo = Visitor(acme, "bo")
    week, lasting = (Api(acme.url, new_token(bo, days=days)) for days in (7, 0))
    clock.advance(7 * 86_400)
    assert week.get("/approvals").problem == (401, "unauthenticated")
    assert lasting.get("/approvals")["results"] == []


def test_people_see_and_revoke_only_their_own_in_one_workspace(acme, globex):
    globex.apply(members=MEMBERS[:1])
    ana, bo = Visitor(acme, "ana"), Visitor(acme, "bo")
    new_token(ana, "globex", name="for-globex")
    new_token(bo, name="of-bo")
    listing = ana.get(f"{TOKENS}?workspace=acme").text
    assert ("for-globex" in listing, "of-bo" in listing) == (False, False)
    assert ana.post(f"{TOKENS}{Token.objects.get(name='of-bo').id}/revoke/").status_code == 404
    assert bo.post(f"{TOKENS}?workspace=globex", name="x", days=7).status_code == 404
    assert Token.objects.get(name="for-globex").workspace == globex.workspace


@pytest.mark.parametrize("bad", [{"name": ""}, {"name": "x" * 101}, {"name": "a\x1b[2J"}, {"days": "-1"}])
def test_a_bad_form_makes_no_token(acme, bad):
    assert Visitor(acme, "bo").post(TOKENS, **{"name": "laptop", "days": 7} | bad).status_code == 400
    assert not Token.objects.exists()


def test_the_list_takes_as_many_queries_for_many_tokens_as_for_one(acme, client):
    def queries():
        with CaptureQueriesContext(connection) as made:
            assert "laptop" in client.get(TOKENS).text
        return len(made)

    acme.apply(runners=[*RUNNERS, CODING | {"teams": []}])
    bo = Visitor(acme, "bo")
    client.cookies["secondkey_session"] = bo.http.cookies["secondkey_session"]
    new_token(bo)
    few = queries()
    for _ in range(5):
        new_token(bo)
        agent_of(acme, "bo")
    assert queries() == few
