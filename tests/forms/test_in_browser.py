"""Double clicks, reload and Back in Chromium, where the server alone must cope: scripts are off."""

import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from secondkey.forms import pages, store
from secondkey.forms.models import Answer
from tests.support.accounts import ACTIVATE, CHOSEN, LOGIN, RESET, TOKENS, code, enrol, invite
from tests.support.admin import address
from tests.support.portal import Visitor, fill_sign_in, sign_in
from tests.support.workspace import PASSWORD
from workspaces import invitations
from workspaces.models import Invitation, Token

pytestmark = pytest.mark.once


@pytest.fixture
def page(new_page):
    return new_page(java_script_enabled=False)


@contextmanager
def answer_held_until_the_second_send(method):
    """Yields an event that is set once the server has made its first answer to `method`, and is holding it."""
    holding, second, sends = threading.Event(), threading.Event(), []
    answer, claim = pages.KeptPages.__call__, store.claim

    def held(self, request):
        response = answer(self, request)
        if sends and request.method == method and "HX-Request" not in request.headers and not holding.is_set():
            holding.set()
            second.wait(30)
        return response

    def counted(*given):
        sends.append(given)
        if len(sends) > 1:
            second.set()
        return claim(*given)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pages.KeptPages, "__call__", held)
        patch.setattr(store, "claim", counted)
        yield holding
        assert second.is_set(), "the browser sent the form only once"


@pytest.fixture(params=["POST", "GET"], ids=["before the answer", "after the redirect"])
def double_click(request):
    def click(page, name, **fields):
        for field, value in fields.items():
            page.locator(f"[name={field}]").fill(value)
        button = page.get_by_role("main").get_by_role("button", name=name, exact=True)
        button.hover()
        with answer_held_until_the_second_send(request.param) as holding, page.expect_event("load"):
            page.mouse.down()
            page.mouse.up()
            assert holding.wait(30)
            page.mouse.down()
            page.mouse.up()

    return click


def heading(page):
    return page.get_by_role("heading", level=1)


def test_a_double_click_on_sign_in_spends_one_recovery_code(acme, page, double_click):
    codes = enrol(Visitor(acme, "bo"))[1]
    page.goto(acme.url + LOGIN)
    fill_sign_in(page, "bo@example.com", PASSWORD)
    page.wait_for_url("**/authenticate/")
    double_click(page, "Sign in", code=codes[0])
    assert (page.url, acme.event_names()[-2:]) == (f"{acme.url}/", ["recovery_code.used", "account.signed_in"])


def test_a_double_click_on_turn_on_shows_the_recovery_codes(acme, page, double_click):
    sign_in(page, acme, "bo", acme.url + ACTIVATE)
    double_click(page, "Turn on", code=code(page.inner_text("#key")))
    assert len(page.inner_text("#codes").split()) == 10
    page.go_back()
    expect(heading(page)).to_have_text("Your account")


def test_a_double_click_on_join_signs_the_person_in(acme, page, double_click):
    page.goto(invite(acme))
    double_click(page, "Join", password1=CHOSEN, password2=CHOSEN)
    assert page.url == f"{acme.url}/?workspace=acme"
    page.go_back()
    assert page.url == f"{acme.url}/?workspace=acme"


def test_a_double_click_on_set_password_reports_success(acme, page, smtp, double_click):
    Visitor(acme).post(RESET, email="bo@example.com")
    page.goto(smtp.link())
    double_click(page, "Set password", password1=CHOSEN, password2=CHOSEN)
    expect(page.get_by_role("status")).to_contain_text("Password successfully changed")


def test_a_double_click_on_save_and_approve_reports_success(acme, page, double_click):
    acme.apply(rules=[{"name": "all", "level": "review", "editable": True}])
    asked = acme.agent.ask()
    sign_in(page, acme, "bo", f"{asked.url}edit/")
    page.locator("[name=arguments]").fill('{"amount": 7}')
    with page.expect_navigation():
        page.locator("[name=step][value=compare]").click()
    double_click(page, "Save and approve")
    expect(page.locator(".messages")).to_have_text("Your edit is saved. Your approval is recorded.")
    assert acme.event_names(asked).count("call.edited") == 1


def reload_and_come_back(page, secret):
    text = page.inner_text(secret)
    page.reload()
    assert page.inner_text(secret) == text
    with page.expect_navigation():
        page.get_by_role("link", name="Inbox").click()
    page.go_back()
    assert page.inner_text(secret) == text
    return text


def test_reload_and_back_on_a_new_tokens_page_make_no_second_token(acme, page):
    sign_in(page, acme, "bo", acme.url + TOKENS)
    page.locator("[name=name]").fill("laptop")
    page.get_by_role("button", name="Create token").click()
    reload_and_come_back(page, "#token")
    assert Token.objects.count() == 1


def test_reload_and_back_on_a_new_invitations_page_leave_its_link_alive(acme, page):
    sign_in(page, acme, "ana", acme.url + address(Invitation, "add"))
    page.locator("[name=email]").fill("di@example.com")
    page.locator("[name=roles][value=viewer]").check()
    page.get_by_role("button", name="Make the link").click()
    link = reload_and_come_back(page, "#secret")
    assert invitations.find(link.split("/")[-2]) == Invitation.objects.get()


def test_reload_and_back_show_a_form_with_its_errors(acme, page):
    sign_in(page, acme, "ana", acme.url + address(Invitation, "add"))
    page.locator("[name=email]").fill("di@example.com")
    page.get_by_role("button", name="Make the link").click()
    assert reload_and_come_back(page, ".errorlist") == (
        "Choose a role. Without a personal runner, a member who has none can see nothing."
    )
    expect(page.locator("[name=email]")).to_have_value("di@example.com")


def test_a_page_from_before_another_tabs_sign_in_can_send_its_form_and_is_still_guarded(acme, new_page):
    page = sign_in(new_page(), acme, "ana", f"{acme.url}/runs/{acme.agent.open_run().id}/")
    page.context.clear_cookies()
    sign_in(page.context.new_page(), acme, "ana")
    page.bring_to_front()
    page.locator(".menu summary").last.click()
    with page.expect_navigation():
        page.get_by_role("button", name="Sign out").click()
    assert (acme.event_names()[-1], Answer.objects.count()) == ("account.signed_out", 1)
