from argparse import Namespace

import pytest

from secondkey.cli import sign_in_link
from secondkey.cli.totp import reset_totp
from tests.support.accounts import (
    CHOSEN,
    CODE,
    LOGIN,
    RESET,
    TOKENS,
    code,
    enrol,
    invite,
    is_signed_in,
    through_provider,
    try_password,
)
from tests.support.admin import Admin, errors_of
from tests.support.personal import DEE, KEYS, agent_of
from tests.support.portal import Visitor
from tests.support.workspace import PASSWORD
from workspaces import sign_in_rules
from workspaces.models import User

DAY = 86_400


@pytest.fixture
def acme_keys():
    return KEYS


@pytest.fixture
def operators_link(capsys):
    def make(email):
        sign_in_link.create(Namespace(email=email))
        return capsys.readouterr().out.strip()

    return make


def test_require_sso_ends_password_sessions_and_sign_ins_of_its_members_alone(acme, globex, sso):
    by_password, by_sso, gil = Visitor(acme, "bo"), through_provider(acme)[0], Visitor(globex, "gil")
    acme.apply(require_sso=True)
    assert [is_signed_in(each) for each in (by_password, by_sso, gil)] == [False, True, True]
    again, page = try_password(acme, "bo@example.com", PASSWORD)
    assert (page.status_code, "/accounts/sso/" in page.text, is_signed_in(again)) == (403, True, False)
    assert acme.events()[-1]["data"]["cause"] == "single sign-on required"
    changing = by_sso.post("/accounts/password/change/", oldpassword=PASSWORD, password1=CHOSEN, password2=CHOSEN)
    assert changing.status_code == 403
    assert by_sso.post("/accounts/reauthenticate/", password=PASSWORD).status_code == 403

    link, stranger = invite(acme), Visitor(acme)
    assert "password1" not in stranger.post(link, password1=CHOSEN, password2=CHOSEN).text
    assert not User.objects.filter(email="new@example.com").exists()
    assert through_provider(acme, "new")[0].post(link).url.params["workspace"] == "acme"
    acme.apply(require_sso=False)
    assert is_signed_in(Visitor(acme, "bo"))


@pytest.mark.once
def test_under_require_sso_a_reset_link_sets_no_password_even_if_it_was_opened_before(acme, smtp):
    (email, password), bo = acme.credentials("bo"), Visitor(acme)
    bo.post(RESET, email=email)
    form = bo.get(smtp.link()).url.path
    acme.apply(require_sso=True)
    for page in (bo.post(form, password1=CHOSEN, password2=CHOSEN), Visitor(acme).get(smtp.link())):
        assert (page.status_code, "requires single sign-on" in page.text) == (403, True)
    assert User.objects.get(email=email).check_password(password)


def test_tokens_and_sessions_lapse_a_week_after_a_single_sign_on_and_the_next_revives_the_tokens(acme, sso, clock):
    tokens = [agent_of(acme, "dee"), acme.dee, acme.agent]

    def answers():
        return [each.get("/approvals").http for each in tokens]

    assert f"The tokens of {DEE} are suspended" in str(acme.apply(require_sso=True).warnings)
    assert (answers(), f"{acme.url}/accounts/sso/" in tokens[0].open_run().detail) == ([401, 401, 200], True)
    dee, _ = through_provider(acme, "dee")
    clock.advance(6 * DAY)
    assert (answers(), is_signed_in(dee)) == ([200, 200, 200], True)
    clock.advance(DAY + 1)
    assert (answers(), is_signed_in(dee)) == ([401, 401, 200], False)
    through_provider(acme, "dee")
    assert answers() == [200, 200, 200]


def test_require_totp_suspends_a_members_tokens_while_they_have_no_app(acme):
    tokens = [agent_of(acme, "dee"), acme.dee, acme.agent]
    acme.apply(require_totp=True)
    assert [each.get("/approvals").http for each in tokens] == [401, 401, 200]
    assert "authenticator app" in tokens[0].open_run().detail
    enrol(try_password(acme, *acme.credentials("dee"))[0])
    assert [each.get("/approvals").http for each in tokens] == [200, 200, 200]
    reset_totp(Namespace(email=DEE))
    assert [each.get("/approvals").http for each in tokens] == [401, 401, 200]


@pytest.mark.once
def test_the_token_list_checks_the_sign_in_rules_once(acme, monkeypatch):
    dee, checks, why_unmet = Visitor(acme, "dee"), [], sign_in_rules.why_unmet
    for _ in range(3):
        agent_of(acme, "dee")
    monkeypatch.setattr(sign_in_rules, "why_unmet", lambda *given: checks.append(1) or why_unmet(*given))
    assert (dee.get(TOKENS).text.count(">Active<"), len(checks)) == (3, 1)


def test_the_operators_link_lets_one_member_in_once_for_a_while(acme, clock, operators_link):
    assert "Nobody can sign in" in str(acme.apply(require_sso=True).warnings)
    late, ana, other = operators_link("ana@example.com"), Visitor(acme), Visitor(acme)
    clock.advance(901)
    link = operators_link("Ana@example.com")
    assert [other.post(each).status_code for each in (late, link[:-3] + "/")] == [404, 404]
    assert (ana.get(link).status_code, is_signed_in(ana), acme.event_names()[-1]) == (
        200,
        False,
        "sign_in_link.created",
    )
    assert (ana.post(link).url.path, acme.events()[-1]["data"]["method"]) == ("/", "link")
    assert (ana.get("/admin/").url.path, ana.get(link).url.path, other.post(link).status_code) == ("/admin/", "/", 404)
    assert (acme.ana.get("/approvals").http, "Suspended" in ana.get(TOKENS).text) == (401, True)
    clock.advance(8 * 3600)
    assert ana.get("/admin/").url.path == LOGIN


@pytest.mark.once
def test_the_operators_link_is_no_way_around_the_second_factor(acme, operators_link):
    key, _ = enrol(Visitor(acme, "ana"))
    acme.apply(require_sso=True)
    link, ana = operators_link("ana@example.com"), Visitor(acme)
    assert (ana.post(link).url.path, Visitor(acme).post(link).status_code) == (CODE, 404)
    assert ana.post(CODE, code=code(key, 1)).url.path == "/"


@pytest.mark.once
def test_admin_requires_sso_only_once_it_has_worked_for_an_admin(acme, sso):
    ana = Admin(acme, "ana")
    assert "lock every admin out" in errors_of(ana.change(acme.workspace, require_sso="on"))["require_sso"]
    through_provider(acme, "ana")
    assert ana.change(acme.workspace, require_sso="on").url.path == LOGIN
