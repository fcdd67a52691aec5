"""Asking for changes, giving more time and approving in stages, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.portal.clumsy import button, expect_status, wait_until_still
from tests.support.accessibility import PHONE, assert_usable
from tests.support.gate import later, seconds_between
from tests.support.stages import FIRST, SECOND, staff

pytestmark = pytest.mark.once


def test_a_reviewer_asks_for_changes_and_sees_the_new_call_beside_the_old(acme, visit):
    run = acme.agent.open_run(on_deny="fail")
    asked = acme.agent.submit(run, arguments={"order": "A-1", "amount": 120})
    page = visit("bo", asked.url)
    button(page, "Ask for changes").click()
    expect(page.get_by_text("Under Reason, tell the agent what to change.")).to_be_visible()
    page.get_by_label("Reason").fill("Only the duplicate, 40.")
    button(page, "Ask for changes").click()
    expect(page.locator("#outcome h2")).to_have_text("Sent back")
    expect(page.locator("#lifting")).to_contain_text("needs the same review")
    assert "Only the duplicate, 40." in acme.agent.read(asked).message
    page.goto(acme.agent.submit(run, arguments={"order": "A-1", "amount": 40}).url)
    expect(page.locator("#revision del, #revision ins")).to_have_text(["Was 120", "Now 40"])
    assert_usable(page)
    button(page, "Approve").click()
    expect_status(page, "approved")


def test_on_a_phone_more_time_is_given_once_and_up_to_its_limit(acme, visit, clock):
    deadline = later(clock, 3000)
    asked = acme.agent.submit(acme.agent.open_run(deadline=deadline))
    page = visit("bo", asked.url, viewport=PHONE, has_touch=True)
    button(page, "More time").tap()
    expect(page.locator("#extending")).to_contain_text("because its run ends")
    button(page, "10 minutes more").dblclick()
    expect(page.get_by_text("The deadline is moved")).to_be_visible()
    assert seconds_between(asked.expires_at, acme.agent.read(asked).expires_at) == 600
    acme.cy.act(asked, "extend", expires_at=deadline)
    expect(page.locator("#outcome .left")).to_contain_text("4")
    page.reload()
    button(page, "More time").tap()
    expect(page.locator("#extending")).to_contain_text("That cannot be moved")
    assert_usable(page)
    page.goto(acme.agent.ask(host_seconds=700).url)
    button(page, "More time").tap()
    expect(page.locator("#extending")).to_contain_text(re.compile("cannot wait much longer, .* the hook's --timeout"))
    expect(page.locator("#extending .choice button")).to_have_text([re.compile(r"^\d+ seconds more$")])


def test_approve_appears_when_the_reviewers_stage_opens(acme, visit):
    acme.apply(members=staff(), rules=[FIRST, SECOND])
    asked = acme.agent.ask()
    page = visit("bo", asked.url)
    expect(page.locator("#deciding")).to_contain_text("It is not your turn")
    expect(page.locator("#votes strong")).to_have_text(["Stage 1: Team managers", "Stage 2: Team finance"])
    expect(button(page, "Approve")).to_have_count(0)
    acme.mo.approve(asked)
    expect(page.locator("#votes")).to_contain_text("Needs 1 more from bo@example.com, cy@example.com")
    wait_until_still(page)
    button(page, "Approve").click()
    expect_status(page, "approved")
