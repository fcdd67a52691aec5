import pytest

from secondkey.accounts.configuration import Oidc
from tests.support.accounts import (
    ACTIVATE,
    CHOSEN,
    CODE,
    LOGIN,
    TOKENS,
    code,
    enrol,
    invite,
    is_signed_in,
    join,
    new_token,
    through_provider,
    try_password,
)
from tests.support.api import Api
from tests.support.portal import Html, Visitor
from tests.support.ports import free_port
from tests.support.workspace import MEMBERS
from workspaces.models import Invitation, User


def test_a_member_signs_in_by_their_verified_address(acme, sso):
    visitor, page = through_provider(acme, back=TOKENS)
    assert (page.url.path, is_signed_in(visitor)) == (TOKENS, True)
    assert (acme.events()[-1]["actor"]["name"], acme.events()[-1]["data"]["method"]) == ("bo@example.com", "sso")


@pytest.mark.once
def test_the_way_back_stays_on_this_site(acme, sso):
    assert str(through_provider(acme, back=f"http://127.0.0.2:{free_port()}/")[1].url) == f"{acme.url}/"


@pytest.mark.once
@pytest.mark.parametrize("sub", ["unverified", "unsaid", "nameless", "new"])
def test_an_unverified_address_or_a_stranger_is_refused(acme, sso, sub):
    visitor, page = through_provider(acme, sub)
    assert (page.status_code, is_signed_in(visitor), User.objects.count()) == (403, False, len(MEMBERS))


@pytest.mark.once
def test_a_removed_member_is_refused(acme, sso):
    acme.apply(members=MEMBERS[:1])
    assert through_provider(acme)[1].status_code == 403


def test_an_invitee_needs_no_password_and_can_join_several_workspaces(acme, globex, sso):
    links = [invite(acme), invite(globex, by="gil")]
    visitor, _ = through_provider(acme, "new")
    assert [visitor.post(link).url.params["workspace"] for link in links] == ["acme", "globex"]


def test_it_takes_an_unproven_account_from_whoever_opened_the_link(acme, sso):
    holder = join(acme, invite(acme))
    owner, _ = through_provider(acme, "new")
    assert (is_signed_in(owner), is_signed_in(holder)) == (True, False)
    assert not is_signed_in(try_password(acme, "new@example.com", CHOSEN)[0])


@pytest.mark.once
def test_it_is_no_way_around_the_second_factor(acme, sso, clock):
    acme.apply(require_totp=True)
    first, page = through_provider(acme)
    assert page.url.path == ACTIVATE
    clock.advance(600)
    key, _ = enrol(first)
    second, page = through_provider(acme)
    assert (page.url.path, is_signed_in(second)) == (CODE, False)
    assert second.post(CODE, code=code(key, 1)).url.path == "/"
    assert acme.events()[-1]["data"]["method"] == "sso"


@pytest.mark.once
def test_a_refusal_or_an_answer_meant_for_another_browser_signs_nobody_in(acme, sso):
    assert through_provider(acme, action="deny")[1].status_code == 401
    starter, other = Visitor(acme), Visitor(acme)
    answer = starter.http.post(starter.get("/accounts/sso/").url, data={"sub": "bo"}, follow_redirects=False)
    assert (other.get(answer.headers["Location"]).status_code, is_signed_in(other)) == (401, False)


@pytest.mark.once
def test_a_provider_that_is_absent_down_or_something_else_is_no_fault(acme, sso, settings):
    settings.OIDC = None
    assert "single sign-on" not in Visitor(acme).get(LOGIN).text
    assert Visitor(acme).get("/accounts/sso/").status_code == 404
    for issuer in (f"http://127.0.0.1:{free_port()}", acme.url):
        settings.OIDC = Oidc(issuer, "id", "secret")
        assert "no usable answer" in Visitor(acme).get("/accounts/sso/").text


@pytest.mark.once
def test_entra_id_signs_in_only_the_address_that_its_id_token_calls_verified(acme, id_token_claims):
    def signed_in_as(sub="unsaid", **claims):
        id_token_claims.clear()
        id_token_claims.update(claims)
        visitor, page = through_provider(acme, sub)
        return acme.events()[-1]["actor"]["name"] if is_signed_in(visitor) else page.status_code

    assert [signed_in_as(xms_edov=yes) for yes in (True, "1")] == ["bo@example.com"] * 2
    assert [signed_in_as(xms_edov=no) for no in (False, "false", "0", None)] == [403] * 4
    assert signed_in_as(xms_edov=True, email="cy@example.com") == "cy@example.com"
    assert signed_in_as(xms_edov=True, email=None, preferred_username="bo@example.com") == 403
    assert signed_in_as(xms_edov=True, email=["bo@example.com"]) == 403
    assert signed_in_as(xms_edov=True, sub="someone else") == 403
    assert signed_in_as("unverified", xms_edov=True) == 403


def test_an_invitee_who_signs_in_without_the_link_is_offered_the_invitation(acme, globex, sso):
    invite(acme)
    invite(globex, "other@example.com", by="gil")
    theirs = Invitation.objects.get(email="other@example.com")
    visitor, page = through_provider(acme, "new")
    assert (page.status_code, "globex" in page.text) == (200, False)
    assert visitor.get("/").url == visitor.get(TOKENS).url == page.url
    assert [visitor.post(page.url.path, join=each).status_code for each in (theirs.pk, "nonsense")] == [404, 404]

    mine = Invitation.objects.get(email="new@example.com")
    assert str(mine.pk) in Html(page).values("value")
    inbox = visitor.post(page.url.path, join=mine.pk)
    assert (inbox.status_code, inbox.url.params["workspace"], acme.member("new").roles) == (200, "acme", ["reviewer"])
    assert Invitation.objects.get(pk=mine.pk).state == "accepted"


@pytest.mark.once
def test_an_unproven_account_is_offered_no_invitation_without_its_link(acme, globex):
    holder = join(acme, invite(acme))
    invite(globex, by="gil")
    assert "globex" not in holder.get("/accounts/invitations/").text
    assert (
        holder.post("/accounts/invitations/", join=Invitation.objects.get(workspace=globex.workspace).pk).status_code
        == 404
    )


@pytest.mark.once
def test_an_invitation_whose_maker_is_no_longer_an_admin_signs_nobody_in(acme, sso):
    invite(acme)
    acme.apply(members=[MEMBERS[0] | {"roles": ["viewer"]}, *MEMBERS[1:]])
    visitor, page = through_provider(acme, "new")
    assert (page.status_code, is_signed_in(visitor)) == (403, False)


@pytest.mark.once
def test_it_asks_before_it_revokes_an_unproven_accounts_tokens(acme, sso, clock):
    holder = join(acme, invite(acme))
    token = new_token(holder)

    def token_works():
        return Api._http.get(f"{acme.url}/api/v1/approvals", headers={"Authorization": f"Bearer {token}"}).is_success

    late, page = through_provider(acme, "new")
    assert ("1 API token" in page.text, token_works(), is_signed_in(late)) == (True, True, False)
    assert Visitor(acme).post(page.url.path).status_code == 401
    clock.advance(601)
    assert (late.post(page.url.path).status_code, token_works()) == (401, True)

    owner, page = through_provider(acme, "new", back=TOKENS)
    assert owner.post(page.url.path).url.path == TOKENS
    assert (token_works(), is_signed_in(holder)) == (False, False)
