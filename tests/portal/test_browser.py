"""The portal in Chromium."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from tests.portal import scene
from tests.portal.clumsy import button, expect_status, wait_until_still
from tests.support.accessibility import PHONE, assert_usable
from tests.support.portal import fill_sign_in

pytestmark = pytest.mark.once


def test_on_a_phone_an_approval_is_followed_live_to_a_loud_failure(acme, visit):
    asked = acme.agent.ask()
    page = visit("bo", viewport=PHONE, has_touch=True, timezone_id="Asia/Kathmandu", locale="en-GB")
    page.get_by_role("link", name="refund").tap()
    deadline = datetime.fromisoformat(asked.expires_at).astimezone(ZoneInfo("Asia/Kathmandu"))
    expect(page.locator(".verdict time")).to_contain_text(re.compile(rf"\b0?{deadline.hour}:{deadline:%M}$"))
    button(page, "Approve").tap()
    expect(page.locator("#outcome h2")).to_have_text("Approved, not run yet")
    expect(page.locator(".success")).to_have_count(0)
    acme.agent.claim(asked)
    expect_status(page, "running")
    acme.agent.receipt(asked, "failed")
    expect(page.locator("#outcome h2")).to_have_text("Failed")
    expect(page.get_by_text("Your approval is recorded")).to_have_count(0)
    expect(page.locator(".track time").last).not_to_contain_text("UTC")


def test_a_reviewer_denies_lifts_the_hold_cancels_and_stops_the_run(acme, visit):
    run = acme.agent.open_run()
    asked = acme.agent.submit(run)
    page = visit("bo", asked.url)
    page.get_by_label("Reason").fill("Wrong order.")
    button(page, "Deny").click()
    expect_status(page, "denied")
    assert "Wrong order." in acme.agent.read(asked).message
    button(page, "Lift the hold").click()
    expect(page.get_by_text("The hold is lifted")).to_be_visible()
    again, last = acme.agent.submit(run), acme.agent.submit(run, "other")
    page.keyboard.press("n")
    page.wait_for_url(again.url)
    expect(page.get_by_text("An identical call was denied")).to_be_visible()
    button(page, "Cancel request").click()
    button(page, "Cancel it for good").click()
    expect_status(page, "cancelled")
    page.get_by_role("link", name="See the whole run").click()
    page.get_by_text("Cancel this run").click()
    button(page, "Stop the run for good").click()
    expect(page.locator("#run-status")).to_have_text("Cancelled")
    assert acme.agent.read(last).status == "cancelled"


def test_a_reviewer_reveals_edits_approves_and_reconciles(acme, visit):
    asked = acme.agent.ask(arguments={"amount": 120, "password": "hunter2"})
    page = visit("bo", asked.url)
    page.get_by_role("button", name="masked password").click()
    expect(page.locator(".revealed")).to_have_text("hunter2")
    button(page, "Hide").click()
    assert "hunter2" not in page.content()
    page.get_by_role("link", name="Edit arguments").click()
    editor = page.get_by_label("Arguments, as JSON")
    editor.fill(editor.input_value().replace("120", "12"))
    button(page, "Review the changes").click()
    expect(page.locator("del, ins")).to_have_text(["Was 120", "Now 12"])
    button(page, "Save and approve").click()
    expect_status(page, "approved")
    assert acme.agent.claim(asked).grant["arguments"] == {"amount": 12, "password": "hunter2"}
    acme.agent.receipt(asked, "unknown")
    page.get_by_label("How you know").fill("It is in the ledger.")
    button(page, "It succeeded").click()
    expect_status(page, "succeeded")
    assert "It is in the ledger." in acme.agent.read(asked).message


def test_two_reviewers_see_each_other_s_votes_without_losing_what_they_type(acme, visit):
    asked = acme.agent.ask(arguments={"amount": 5000})
    bo, cy = visit("bo", asked.url), visit("cy", asked.url)
    cy.get_by_label("Reason").press_sequentially("Too ")
    button(bo, "Approve").click()
    expect(cy.locator("#votes")).to_contain_text("bo@example.com approved")
    cy.keyboard.type("much.")
    wait_until_still(cy)
    cy.keyboard.press("Control+Enter")
    expect(bo.locator("#outcome")).to_contain_text("Denied by cy@example.com")
    assert acme.agent.read(asked).decision["reason"] == "Too much."


def test_an_edit_never_slips_in_under_an_approval(acme, visit):
    asked = acme.agent.ask()
    live, inbox, frozen = visit("bo", asked.url), visit("bo"), visit("bo")
    frozen.route("**/*shown=*", lambda route: route.abort())
    frozen.goto(asked.url)
    inbox.get_by_label("Select refund").check()
    acme.cy.edit(asked, {"amount": 999})

    expect(live.get_by_text("This call was edited after you opened it")).to_be_visible()
    expect(button(live, "Approve")).to_have_count(0)
    expect(live.locator("#arguments")).to_contain_text("120")
    expect(inbox.locator(".row")).to_contain_text(re.compile("120.*Edited since", re.DOTALL))
    expect(frozen.get_by_text("This page has stopped updating")).to_be_visible()
    for page, name in ((inbox, "Approve selected"), (frozen, "Approve")):
        button(page, name).click()
        expect(page.get_by_text("This is not the call that you reviewed")).to_be_visible()
    assert "vote.cast" not in acme.event_names(asked)


def test_the_inbox_updates_around_a_reviewer_who_works_by_keyboard(acme, visit):
    page = visit("bo")
    expect(page.get_by_text("Connect an agent")).to_be_visible()
    first, second, third = (acme.agent.ask(name) for name in ("first", "second", "third"))
    expect(page).to_have_title("(3) Inbox · Secondkey")
    page.keyboard.type("jxjjxdNot ")
    acme.cy.deny(second)
    fourth, fifth = acme.agent.ask("fourth"), acme.agent.ask("fifth")
    expect(page).to_have_title("(4) Inbox · Secondkey")
    expect(page.locator(".row:not(.gone) .tool")).to_have_count(4)
    page.keyboard.type("today.")
    wait_until_still(page)
    page.keyboard.press("Control+Enter")
    expect(page.locator("h1")).to_have_text("2 of 2 denials recorded")
    assert {acme.agent.read(each).decision["reason"] for each in (first, third)} == {"Not today."}
    page.get_by_role("link", name="Back to the inbox").click()
    page.wait_for_url(f"{acme.url}/?workspace=acme")
    wait_until_still(page)
    page.keyboard.type("ja")
    expect(page.get_by_label("Reason")).to_have_value("")
    assert acme.agent.read(fourth).status == "pending"
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("1 of 1 approval recorded")
    assert [acme.agent.read(each).status for each in (fourth, fifth)] == ["approved", "pending"]


@pytest.mark.parametrize("found_by", ["the page", "the click"])
def test_a_half_typed_reason_survives_a_sign_in_that_expired(acme, visit, found_by):
    asked = acme.agent.ask()
    page = visit("bo", asked.url)
    page.get_by_label("Reason").fill("Half a thou")
    Session.objects.all().delete()
    (page.get_by_role("link", name="Sign in again") if found_by == "the page" else button(page, "Deny")).click()
    fill_sign_in(page, *acme.credentials("bo"))
    expect(page.get_by_label("Reason")).to_have_value("Half a thou")
    assert acme.agent.read(asked).status == "pending"
    button(page, "Deny").click()
    expect(page.locator("#outcome")).to_contain_text("Half a thou")


def test_the_admin_and_the_api_s_page_work_under_the_policy(acme, visit):
    page = visit("ana", f"{acme.url}/api/docs")
    expect(page.get_by_text("Approve, deny or ask for changes")).to_be_visible()
    page.goto(f"{acme.url}/admin/workspaces/rule/add/")
    expect(page.get_by_label("Quorum")).to_be_visible()


def test_every_page_fits_a_phone_and_passes_axe_in_light_and_dark(acme, visit):
    page = visit("bo")
    assert_usable(page)
    run, made = scene.build(acme)
    requests = [made[name].url for name in ("refund", "ugly", "failed", "unknown", "denied", "edited", "file")]
    lists = [acme.url + path for path in ("/history/", "/unknown/", "/insights/", f"/runs/{run.id}/", "/nowhere")]
    for url in [*requests, *lists, f"{made['refund'].url}edit/", acme.url]:
        page.goto(url)
        if url == acme.url:
            page.get_by_label("Select all in Waiting for me").check()
        if url == made["file"].url:
            assert_usable(page)
            page.get_by_label("Side by side").check()
        assert_usable(page)
    button(page, "Approve selected").click()
    expect(page.locator("h1")).to_contain_text("recorded")
    assert_usable(page)
