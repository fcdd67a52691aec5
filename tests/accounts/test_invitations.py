from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.exceptions import ValidationError

from audit.events import COMMAND_LINE
from tests.support.accounts import (
    CHOSEN,
    CODE,
    LOGIN,
    OTHER,
    code,
    enrol,
    invite,
    is_signed_in,
    join,
    new_token,
    reset_by_mail,
    try_password,
)
from tests.support.api import Api
from tests.support.portal import Visitor
from tests.support.workspace import MEMBERS, PASSWORD
from workspaces import accounts, invitations
from workspaces.models import Invitation, User

NEW = "new@example.com"


def add_to_globex(globex):
    globex.apply(members=[{"email": each, "roles": ["admin", "reviewer"]} for each in ("gil@example.com", NEW)])


def test_a_link_makes_an_invited_member_once(acme):
    link = invite(acme, "New@Example.com", teams=["finance"])
    assert is_signed_in(join(acme, link))
    acme.apply()
    member = acme.member("new")
    assert (member.active, member.invited, member.roles, member.teams) == (True, True, ["reviewer"], ["finance"])
    assert acme.event_names()[-5:] == [
        "invitation.created",
        "invitation.accepted",
        "member.created",
        "password.set",
        "account.signed_in",
    ]
    again = Visitor(acme).post(link, password1=OTHER, password2=OTHER)
    assert (again.status_code, "has been used" in again.text) == (404, True)
    assert link.split("/")[-2] not in f"{list(Invitation.objects.values())}{acme.events()}"


@pytest.mark.once
def test_opening_a_link_changes_nothing(acme):
    cy, links = Visitor(acme, "cy"), [invite(acme), invite(acme, "cy@example.com", roles=["admin"])]
    before = acme.events()
    assert [Visitor(acme).get(links[0]).status_code, cy.get(links[1]).status_code] == [200, 200]
    assert acme.events() == before
    assert not User.objects.filter(email=NEW).exists()


@pytest.mark.once
@pytest.mark.parametrize(
    ("first", "second", "problem"),
    [("password", "password", "too common"), (CHOSEN, OTHER, "differ"), ("", "", "required"), ("a\0" * 9, "", "Null")],
)
def test_a_refused_password_leaves_the_link_usable(acme, first, second, problem):
    link = invite(acme)
    assert problem in Visitor(acme).post(link, password1=first, password2=second).text
    assert not User.objects.filter(email=NEW).exists()
    join(acme, link)


@pytest.mark.parametrize("end", ["expired", "withdrawn", "replaced", "maker removed", "mistyped"])
def test_a_link_that_has_ended_admits_nobody(acme, clock, end):
    link = invite(acme)
    if end == "expired":
        clock.advance(7 * 86_400)
    elif end == "withdrawn":
        invitations.revoke(Invitation.objects.get(), by=COMMAND_LINE)
        assert acme.event_names()[-1] == "invitation.revoked"
    elif end == "replaced":
        invite(acme)
    elif end == "maker removed":
        acme.apply(members=MEMBERS[1:])
    else:
        link = link[:-2] + "%00/"
    assert Visitor(acme).post(link, password1=CHOSEN, password2=CHOSEN).status_code == 404
    assert not User.objects.filter(email=NEW).exists()


@pytest.mark.parametrize("bad", [{"email": "nobody"}, {"email": "a\0@example.com"}, {"roles": ["owner"]}])
def test_a_bad_invitation_is_not_made(acme, bad):
    with pytest.raises(ValidationError):
        invite(acme, **bad)


@pytest.mark.once
@pytest.mark.parametrize("has_password", [True, False])
def test_a_link_never_sets_the_password_of_another_workspaces_member(acme, globex, has_password):
    if has_password:
        globex.credentials("gil")
    before, visitor = globex.member("gil").user.password, Visitor(acme)
    page = visitor.post(invite(acme, "gil@example.com"), password1=CHOSEN, password2=CHOSEN)
    assert "Sign in to it to accept" in page.text
    assert globex.member("gil").user.password == before
    assert not is_signed_in(visitor)


def test_an_existing_account_accepts_by_signing_in_and_nobody_else_can(acme, globex):
    link = invite(acme, "gil@example.com")
    assert Visitor(acme, "bo").post(link).status_code == 403
    assert Visitor(globex, "gil").post(link).url.params["workspace"] == "acme"
    assert acme.member("gil").roles == ["reviewer"]


def test_someone_who_comes_back_gets_only_what_the_invitation_says(acme):
    bo = Visitor(acme, "bo")
    acme.apply(members=MEMBERS[:1])
    bo.post(invite(acme, "bo@example.com", roles=["viewer"]))
    assert (acme.member("bo").roles, acme.member("bo").teams) == (["viewer"], [])


def test_whoever_opened_a_link_is_shut_out_when_another_workspace_lists_the_address(acme, globex, smtp):
    holder = join(acme, invite(acme))
    token = Api(acme.url, new_token(holder))
    add_to_globex(globex)
    assert holder.get("/?workspace=globex").url.path == LOGIN
    holder, page = try_password(acme, NEW, CHOSEN)
    assert (page.status_code, "Prove your address" in page.text, is_signed_in(holder)) == (403, True, False)

    reset_by_mail(acme, smtp, NEW)
    owner, _ = try_password(acme, NEW, OTHER)
    assert owner.get("/?workspace=globex").url.path == "/"
    assert not is_signed_in(try_password(acme, NEW, CHOSEN)[0])
    assert token.get("/approvals").problem == (401, "unauthenticated")
    assert "address.proven" in globex.event_names()


@pytest.mark.once
def test_an_unproven_account_cannot_accept_a_second_workspaces_link(acme, globex):
    holder, link = join(acme, invite(acme)), invite(globex, by="gil")
    assert "prove that this address is yours" in holder.get(link).text
    assert holder.post(link).status_code == 403
    assert not globex.workspace.members.filter(user__email=NEW).exists()


@pytest.mark.once
def test_changing_the_password_proves_nothing_but_the_operator_can(acme, globex):
    holder = join(acme, invite(acme))
    holder.post("/accounts/password/change/", oldpassword=CHOSEN, password1=OTHER, password2=OTHER)
    add_to_globex(globex)
    assert try_password(acme, NEW, OTHER)[1].status_code == 403
    member = acme.member("new")
    member.telegram_id, member.linked = 4711, ["telegram_id"]
    member.save()
    accounts.set_password(member.user, PASSWORD, by=COMMAND_LINE)
    assert is_signed_in(try_password(acme, NEW, PASSWORD)[0])
    assert (acme.member("new").telegram_id, acme.member("new").linked) == (None, [])


def test_the_owner_can_shed_a_second_factor_that_someone_else_set_but_not_keep_what_it_guarded(acme, globex, smtp):
    key, _ = enrol(join(acme, invite(acme)))
    halfway, _ = try_password(acme, NEW, CHOSEN)
    reset_by_mail(acme, smtp, NEW, disown="on")
    halfway.post(CODE, code=code(key, 1))
    assert not is_signed_in(halfway)
    owner, _ = try_password(acme, NEW, OTHER)
    assert owner.post(invite(globex, by="gil")).url.params["workspace"] == "globex"
    assert not acme.member("new").active


@pytest.mark.once
def test_a_sign_in_that_waits_for_its_code_dies_with_the_password(acme, smtp):
    key, _ = enrol(join(acme, invite(acme)))
    halfway, _ = try_password(acme, NEW, CHOSEN)
    reset_by_mail(acme, smtp, NEW)
    halfway.post(CODE, code=code(key, 1))
    assert not is_signed_in(halfway)
    assert try_password(acme, NEW, OTHER)[1].url.path == CODE


@pytest.mark.postgresql
def test_of_several_links_opened_at_once_only_one_sets_the_password(acme, globex):
    links = [invite(acme), invite(globex, by="gil")] * 3
    with ThreadPoolExecutor(6) as pool:
        pages = list(pool.map(lambda link: Visitor(acme).post(link, password1=CHOSEN, password2=CHOSEN), links))
    assert [page.url.path for page in pages].count("/") == 1
    assert max(page.status_code for page in pages) < 500
    assert User.objects.get(email=NEW).memberships.count() == 1


@pytest.mark.once
@pytest.mark.parametrize("path", ["signup/", "email/", "3rdparty/signup/", "login/code/"])
def test_nobody_can_sign_up_or_change_an_address(acme, path):
    assert Visitor(acme, "bo").get(f"/accounts/{path}").status_code == 404
