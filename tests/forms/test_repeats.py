"""Who gets the first answer again, and what counts as a new form."""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from django.conf import settings
from django.db import OperationalError

from secondkey.forms import once, store
from secondkey.forms.models import Answer
from tests.support.accounts import ACTIVATE, CODE, LOGIN, TOKENS, code, enrol, is_signed_in, session_of, shown
from tests.support.admin import address, text_of
from tests.support.api import Api
from tests.support.forms import NAVIGATION, Filled
from tests.support.portal import Visitor
from tests.support.ports import free_port
from tests.support.workspace import MEMBERS, PASSWORD
from workspaces import tokens
from workspaces.models import Invitation, Runner, Token

SESSION = settings.SESSION_COOKIE_NAME


def token_form(visitor, page=TOKENS):
    return Filled(visitor, page, TOKENS, name="laptop", days=30)


def runner_token_form(ana):
    return Filled(ana, address(Token, "add"), holder=f"runner-{Runner.objects.first().pk}")


def code_form(acme, typed):
    visitor = Visitor(acme)
    visitor.post(LOGIN, login="bo@example.com", password=PASSWORD)
    return Filled(visitor, CODE, code=typed)


def test_eight_sends_at_once_make_one_token(acme):
    answers = token_form(Visitor(acme, "bo")).race([None] * 8)
    (text,) = {shown(each, "token") for each in answers}
    assert (Token.objects.count(), Api(acme.url, text).get("/approvals").http) == (1, 200)


@pytest.mark.once
def test_sends_that_race_in_two_web_processes_sign_in_once_and_make_one_token(migrated, installation):
    installation.apply()
    installation.run("password", "bo@example.com", input=f"{PASSWORD}\n")
    ports = [installation.port, free_port()]
    for port in ports:
        installation.serve(port=port)
    servers = [f"http://127.0.0.1:{port}" for port in ports]
    bo = Visitor(SimpleNamespace(url=servers[0]))

    answers = Filled(bo, LOGIN, LOGIN, login="bo@example.com", password=PASSWORD).race(servers)
    assert [each.url.path for each in answers] == ["/", "/"]
    assert len({each.history[0].cookies[SESSION] for each in answers}) == 1
    assert len({shown(each, "token") for each in token_form(bo).race(servers)}) == 1
    assert bo.get(TOKENS).text.count("<strong>laptop</strong>") == 1


@pytest.mark.once
def test_the_same_form_from_a_fresh_page_is_a_new_one(acme):
    bo = Visitor(acme, "bo")
    first = token_form(bo).send()
    texts = {shown(each, "token") for each in (first, token_form(bo).send(), token_form(bo, first.url).send())}
    assert (len(texts), Token.objects.count()) == (3, 3)


@pytest.mark.once
def test_a_program_gets_its_page_with_no_redirect_and_the_same_one_again(acme):
    form = token_form(Visitor(acme, "bo"))
    first = form.send(headers={}, follow_redirects=False)
    assert (first.status_code, shown(first, "token")) == (200, shown(form.send(headers={}), "token"))


@pytest.mark.once
def test_a_wrong_code_can_be_corrected_on_the_same_page(acme):
    codes = enrol(Visitor(acme, "bo"))[1]
    form = code_form(acme, "000000")
    assert "Incorrect code" in form.send().text
    form.fields["code"] = codes[0]
    assert form.send().url.path == "/"


def test_each_later_try_of_a_wrong_password_counts(acme, clock):
    form = Filled(Visitor(acme), LOGIN, login=acme.credentials("bo")[0], password="a guess")
    for _ in range(3):
        form.send()
        clock.advance(3)
    assert acme.event_names().count("account.sign_in_failed") == 3


@pytest.mark.once
def test_a_refused_form_works_once_the_person_has_the_role(acme):
    asked = acme.agent.ask()
    form = Filled(Visitor(acme, "vi"), asked.url, f"{asked.url}decide/", decision="approve", digest=asked.digest)
    assert form.send().status_code == 403
    acme.apply(members=[each | {"roles": [*{*each["roles"], "reviewer"}]} for each in MEMBERS])
    assert "Your approval is recorded" in form.send().text


@contextmanager
def outage(*functions):
    def fail(*_, **__):
        raise OperationalError("the database is down")

    with pytest.MonkeyPatch.context() as patch:
        for module, name in functions:
            patch.setattr(module, name, fail)
        yield


@pytest.mark.parametrize("down", [[(store, "claim")], [(tokens, "create")], [(tokens, "create"), (store, "release")]])
@pytest.mark.once
def test_a_form_that_met_an_outage_can_be_sent_again(acme, down):
    form = token_form(Visitor(acme, "bo"))
    with outage(*down):
        assert form.send().status_code == 503
    assert shown(form.send(), "token")
    assert Token.objects.count() == 1


@pytest.mark.once
def test_a_token_is_still_shown_if_its_page_cannot_be_kept(acme, monkeypatch):
    monkeypatch.setattr(once, "WAIT_SECONDS", 0)
    form = token_form(Visitor(acme, "bo"))
    with outage((store, "save")):
        assert shown(form.send(), "token")
    assert "not known yet" in form.send().text
    assert Token.objects.count() == 1


@pytest.mark.once
def test_a_late_resend_says_so_and_signs_nobody_in(acme, clock):
    form = code_form(acme, enrol(Visitor(acme, "bo"))[1][0])
    form.send()
    clock.advance(61)
    late = form.send_unanswered()
    assert ("already sent that form" in late.text, is_signed_in(form.visitor)) == (True, False)


@pytest.mark.once
def test_a_resend_does_not_undo_signing_out(acme):
    form = Filled(Visitor(acme), LOGIN, login=acme.credentials("bo")[0], password=PASSWORD)
    form.send()
    form.visitor.post("/accounts/logout/")
    form.send_unanswered()
    assert not is_signed_in(form.visitor)


@pytest.mark.once
def test_no_other_browser_gets_the_secret_from_the_form_or_its_address(acme):
    form = runner_token_form(ana := Visitor(acme, "ana"))
    first = form.send()
    others = [Visitor(acme, "ana"), Visitor(acme, "ad"), Visitor(acme), ana]
    ana.post("/accounts/logout/")
    for form.visitor in others:
        for answer in (form.send(), form.visitor.get(first.url)):
            assert shown(first, "secret") not in answer.text
    assert Token.objects.count() == 1


@pytest.mark.once
def test_someone_who_lost_the_role_is_refused_the_page_and_the_repeat(acme):
    form = runner_token_form(ana := Visitor(acme, "ana"))
    first = form.send()
    acme.apply(members=[{"email": "ana@example.com", "roles": ["reviewer"]}, *MEMBERS[1:]])
    assert [each.status_code for each in (form.send(), ana.get(first.url))] == [403, 403]


def test_a_secret_is_shown_for_ten_minutes_and_a_resend_after_that_makes_no_other(acme, clock):
    form = runner_token_form(ana := Visitor(acme, "ana"))
    first = form.send()
    clock.advance(601)
    for answer in (ana.get(first.url), form.send()):
        assert (shown(first, "secret") in answer.text, "was not sent again" in answer.text) == (False, True)
    assert Token.objects.count() == 1

    clock.advance(2 * 86400)
    Filled(ana, "/", "/accounts/logout/").send()
    assert Answer.objects.count() == 1


@pytest.mark.once
def test_a_revoked_token_is_not_offered_for_copying(acme):
    first = token_form(bo := Visitor(acme, "bo")).send()
    bo.post(f"{TOKENS}{Token.objects.get().pk}/revoke/")
    again = bo.get(first.url).text
    assert (shown(first, "token") in again, "Revoked" in again) == (False, True)


@pytest.mark.once
@pytest.mark.parametrize("model", [Token, Invitation])
def test_admin_does_not_offer_a_revoked_token_or_invitation_for_copying(acme, model):
    ana = Visitor(acme, "ana")
    invitation = {"email": "di@example.com", "roles": "viewer", "prefilled": True}
    form = runner_token_form(ana) if model is Token else Filled(ana, address(model, "add"), **invitation)
    first = form.send()
    assert shown(ana.get(first.url), "secret") == shown(first, "secret")
    ana.post(address(model), action="revoke", _selected_action=model.objects.get().pk)
    for again in (ana.get(first.url), form.send()):
        assert shown(first, "secret") not in again.text
        assert f"This {model.__name__.lower()} is revoked, so it is no longer shown." in text_of(again)
    assert model.objects.count() == 1


@pytest.mark.once
def test_neither_a_secret_nor_a_cookie_is_stored_in_the_clear(acme):
    ana = Visitor(acme)
    Filled(ana, LOGIN, login=acme.credentials("ana")[0], password=PASSWORD).send()
    secrets = [shown(runner_token_form(ana).send(), "secret"), shown(token_form(ana).send(), "token"), PASSWORD]
    stored = str([list(Answer.objects.values()), session_of(ana)])
    assert Answer.objects.count() == 5
    assert [each for each in [*secrets, *ana.http.cookies.values()] if each in stored] == []


@pytest.mark.once
def test_reloading_the_authenticator_setup_keeps_the_key_that_was_scanned(acme):
    bo = Visitor(acme, "bo")
    key = shown(bo.get(ACTIVATE), "key")
    assert shown(bo.get(ACTIVATE), "key") == key
    assert shown(bo.post(ACTIVATE, code=code(key)), "codes")


@pytest.mark.once
def test_recovery_codes_go_only_to_the_browser_that_made_them(acme):
    bo = Visitor(acme, "bo")
    other = code_form(acme, enrol(bo)[1][0])
    other.send()
    made = Filled(bo, "/accounts/2fa/recovery-codes/generate/").send(follow_redirects=False).headers["Location"]
    assert 'id="codes"' not in other.visitor.get(made).text
    assert len(shown(bo.get(made), "codes").split()) == 10


@pytest.mark.once
def test_an_address_that_only_takes_forms_leads_to_the_page_above_it(acme):
    asked = acme.agent.ask()
    assert Visitor(acme, "bo").get(f"{asked.url}reveal/?sent=gone", headers=NAVIGATION).url == asked.url


@pytest.mark.once
def test_a_form_sent_to_admin_while_signed_out_is_said_to_be_lost(acme):
    form = runner_token_form(ana := Visitor(acme, "ana"))
    ana.post("/accounts/logout/")
    assert "That was not recorded, because you were signed out" in form.send().text
