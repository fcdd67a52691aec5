"""Text stays with what it was typed for, and a reviewer whose keys were ignored is told so."""

import pytest
from playwright.sync_api import expect

from tests.portal.clumsy import button, expect_status
from tests.support.gate import statuses

pytestmark = pytest.mark.once


def stop_the_clock(page):
    page.clock.install(time=0)
    page.clock.pause_at(60)


@pytest.mark.parametrize("begun", ["dThis is a bad ide", "what a bad ide"], ids=["in the field", "beside it"])
def test_a_sentence_that_runs_on_into_the_next_page_decides_nothing_there(acme, visit, begun):
    first, following = acme.agent.ask("refund"), acme.agent.ask("send_email")
    page = visit("bo", first.url)
    stop_the_clock(page)
    page.keyboard.type(begun)
    page.goto(following.url)  # as when a link that was clicked earlier opens at last
    page.clock.run_for(600)
    page.keyboard.type("a\n")
    expect(page.locator("#refused")).to_contain_text("not in a field", timeout=5000)
    assert statuses(acme.agent, first, following) == ["pending", "pending"]

    page.clock.run_for(1600)
    page.keyboard.type("a\n")
    expect_status(page, "approved")


def test_shortcuts_work_at_once_after_a_denial_by_keyboard(acme, visit):
    first, following = acme.agent.ask("refund"), acme.agent.ask("send_email")
    page = visit("bo", first.url)
    stop_the_clock(page)
    page.reload()
    page.clock.run_for(600)
    page.keyboard.type("dToo much.")
    with page.expect_navigation():
        page.keyboard.press("Control+Enter")
    page.keyboard.press("n")
    page.wait_for_url(following.url)


@pytest.mark.parametrize("meanwhile", ["cancelled", "unticked"])
def test_a_reason_does_not_outlast_the_rows_that_it_was_typed_for(acme, visit, meanwhile):
    first, second = acme.agent.ask("first"), acme.agent.ask("second")
    page = visit("bo")
    page.get_by_label("Select first").check()
    page.get_by_label("Reason").fill("Wrong account.")
    if meanwhile == "cancelled":
        acme.agent.act(first, "cancel")
        expect(page.locator("#partial")).to_have_text("1 no longer waiting here")
        expect(page.get_by_label("Reason")).to_have_value("Wrong account.")
    page.get_by_label("Select second").check()
    if meanwhile == "unticked":
        page.get_by_label("Select first").uncheck()
    button(page, "Approve selected").click()
    expect(page.locator("h1")).to_contain_text("recorded")
    decision = acme.agent.read(second).decision
    assert not decision["reason"]


def test_a_reason_that_was_begun_as_a_denial_does_not_go_with_an_approval(acme, visit):
    request = acme.agent.ask()
    page = visit("bo", request.url)
    stop_the_clock(page)
    page.reload()
    page.clock.run_for(600)
    page.keyboard.type("dToo much.")
    page.keyboard.press("Escape")
    page.keyboard.type("a\n")
    expect_status(page, "approved")
    assert acme.agent.read(request).decision["reason"] is None
