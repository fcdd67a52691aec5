"""A busy, clumsy reviewer decides only what they meant to, and the pages say only what is true now."""

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from approvals.models import StandingApproval
from secondkey.portal.diffs import views as diff_views
from tests.portal.clumsy import button, centre, expect_status, wait_until_still
from tests.support.accessibility import PHONE, assert_usable
from tests.support.gate import statuses
from tests.support.portal import Html, Visitor, fill_sign_in
from tests.support.workspace import MEMBERS

pytestmark = pytest.mark.once
STANDING = [{"name": "again", "level": "review", "standing": True}]


def ask_several(acme, *tools):
    return [acme.agent.ask(tool) for tool in tools]


def posts_of(page):
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.url))
    return sent


@pytest.mark.parametrize("meanwhile", ["claimed", "expired"])
def test_a_reason_goes_on_into_its_field_whatever_becomes_of_the_request(acme, visit, clock, meanwhile):
    asked, following = ask_several(acme, "refund", "deploy")
    if meanwhile == "claimed":
        acme.cy.approve(asked)
    page = visit("bo", asked.url)
    sent, field = posts_of(page), page.get_by_label("Reason")
    field.press_sequentially("This is ")
    place = centre(field)
    acme.agent.claim(asked) if meanwhile == "claimed" else clock.advance(601)
    expect_status(page, "running" if meanwhile == "claimed" else "expired")
    page.keyboard.type("not a refund\n")
    page.keyboard.press("Control+Enter")
    expect(field).to_have_value("This is not a refund\n")
    assert centre(field) == pytest.approx(place, abs=1)
    assert (page.url, sent, acme.event_names(following)) == (asked.url, [], ["approval.requested"])


def test_a_sentence_typed_beside_the_field_presses_nothing(acme, visit):
    asked = acme.agent.ask()
    page = visit("bo", asked.url)
    sent = posts_of(page)
    wait_until_still(page)
    page.keyboard.type("a bad plan, and a risk\n")
    expect(page.get_by_label("Reason")).to_have_value("")
    assert (page.url, sent) == (asked.url, [])


@pytest.mark.parametrize("scripts", [True, False])
def test_enter_in_a_field_or_on_a_checkbox_decides_nothing(acme, visit, scripts):
    acme.apply(rules=STANDING)
    asked = ask_several(acme, "first", "second")
    page = visit("bo", java_script_enabled=scripts)
    sent = posts_of(page)
    page.get_by_label("Select first").check()
    page.get_by_label("Select second").check()
    wait_until_still(page)
    page.keyboard.press("Enter")
    page.goto(f"{asked[0].url}standing/?digest={asked[0].digest}")
    approve = button(page, "Approve, and allow again")
    expect(approve).to_be_enabled()
    page.get_by_label("At most").press_sequentially("3\n")
    assert (sent, statuses(acme.agent, *asked)) == ([], ["pending", "pending"])
    approve.click()
    expect_status(page, "approved")
    assert StandingApproval.objects.get().max_uses == 3


def test_a_denial_that_was_abandoned_does_not_stay_selected(acme, visit):
    first, second = ask_several(acme, "first", "second")
    page = visit("bo")
    wait_until_still(page)
    page.keyboard.type("jdToo much.")
    expect(button(page, "Deny first")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.type("ja")
    expect(button(page, "Approve second")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("1 of 1 approval recorded")
    assert statuses(acme.agent, first, second) == ["pending", "approved"]
    assert not acme.agent.read(second).decision["reason"]


def test_a_reason_stays_with_its_selection_and_back_keeps_the_results_and_the_filter(acme, visit):
    first, cancelled, later = ask_several(acme, "first", "second", "third")
    acme.other.ask("filtered_out")
    page = visit("bo", f"{acme.url}/?runner=agent")
    page.get_by_label("Select first").check()
    page.get_by_label("Reason").fill("Wrong account.")
    page.get_by_label("Select second").check()
    acme.agent.act(cancelled, "cancel")
    expect(page.locator("#partial")).to_have_text("1 no longer waiting here")
    button(page, "Deny selected").click()
    expect(page.locator("h1")).to_have_text("1 of 2 denials recorded")
    page.get_by_role("link", name="first").click()
    page.wait_for_url(first.url)
    page.go_back()
    expect(page.locator("h1")).to_have_text("1 of 2 denials recorded")
    page.get_by_role("link", name="Back to the inbox").click()
    expect(page.locator(".row .tool")).to_have_text(["third"])
    page.get_by_label("Select third").check()
    button(page, "Approve selected").click()
    expect(page.locator("h1")).to_have_text("1 of 1 approval recorded")
    assert [acme.agent.read(each).decision["reason"] or "" for each in (first, later)] == ["Wrong account.", ""]


def test_rows_keep_their_places_until_the_inbox_is_left_alone(acme, visit):
    acme.apply(rules=[{"name": "ops", "tools": ["deploy"], "level": "review", "team": "operations"}])
    first, *_ = ask_several(acme, "first", "second", "deploy")
    page = visit("bo", viewport=PHONE, has_touch=True, is_mobile=True)
    page.clock.install()
    page.reload()
    boxes = [page.get_by_label(f"Select {name}") for name in ("second", "deploy")]
    places = [centre(each) for each in boxes]
    acme.cy.deny(first)
    acme.agent.ask("third")
    page.clock.fast_forward(2000)
    expect(button(page, "Update the page")).to_be_visible()
    expect(page.locator(".row").first).to_contain_text("No longer here")
    assert [centre(each) for each in boxes] == places
    assert_usable(page)
    page.clock.fast_forward(12_000)
    expect(page.locator(".row .tool")).to_have_text(["second", "third", "deploy"])


def test_a_colleague_s_denial_puts_no_other_button_under_the_finger(acme, visit):
    asked = acme.agent.ask()
    page = visit("bo", asked.url, viewport=PHONE, has_touch=True)
    sent, places = posts_of(page), [centre(page.locator(each)) for each in ("#approve", "#deny", "#reason")]
    acme.cy.deny(asked, "That order was refunded last week, as the ledger shows. " * 3)
    expect(button(page, "Lift the hold")).to_be_enabled()
    assert centre(page.locator("#approve")) == pytest.approx(places[0], abs=1)
    for place in places:
        page.touchscreen.tap(*place)
    assert_usable(page)
    assert sent == []


def test_a_page_that_has_just_loaded_or_changed_ignores_a_press(acme, visit):
    asked = acme.agent.ask(arguments={"amount": 5000})
    page = visit("bo")
    page.clock.install(time=0)
    page.clock.pause_at(1000)
    page.goto(asked.url)
    sent = posts_of(page)
    page.mouse.click(*centre(page.locator("#approve")))
    expect(page.get_by_text("The page had just changed")).to_be_visible()
    page.clock.run_for(600)
    page.mouse.down()
    acme.cy.approve(asked)
    page.clock.run_for(1000)
    expect(page.locator("#votes")).to_contain_text("cy@example.com approved")
    page.clock.run_for(600)
    page.mouse.up()
    assert sent == []
    page.clock.resume()
    button(page, "Approve").click()
    expect_status(page, "approved")


def test_allow_again_sends_what_its_fields_say_after_back_and_with_no_network(acme, visit):
    acme.apply(rules=STANDING)
    page = visit("bo", acme.agent.ask().url)
    page.get_by_role("link", name="Allow again").click()
    page.wait_for_load_state()
    page.context.set_offline(True)
    page.get_by_label("At most").fill("3")
    expect(page.locator("#reach")).to_contain_text("up to 3 more times")
    page.context.set_offline(False)
    page.go_back()
    page.go_forward()
    expect(page.get_by_label("At most")).to_have_value("3")
    expect(page.locator("#reach")).to_contain_text("up to 3 more times")
    button(page, "Approve, and allow again").click()
    expect(page.locator(".messages")).to_contain_text("for 1 hour, up to 3 more times, with exactly these arguments")
    assert StandingApproval.objects.get().max_uses == 3
    page.go_back()
    expect_status(page, "approved")
    expect(page.locator(".messages")).to_have_count(0)


def test_back_after_an_edit_gives_a_page(acme, visit):
    page = visit("bo", acme.agent.ask().url + "edit/")
    page.get_by_label("Arguments, as JSON").fill('{"amount": 12}')
    button(page, "Review the changes").click()
    expect(button(page, "Save only")).to_be_enabled()
    assert_usable(page)
    button(page, "Save only").click()
    expect(page.get_by_text("Your edit is saved")).to_be_visible()
    page.go_back()
    expect(page.locator("del, ins")).to_have_text(["Was 120", "Now 12"])


def test_identical_calls_that_both_wait_are_marked_and_must_be_opened(acme):
    twins, other, bo = ask_several(acme, "refund", "refund"), acme.agent.ask("deploy"), Visitor(acme, "bo")
    assert bo.get("/").text.count(">Repeat<") == 2
    assert "An identical call is also waiting" in Html(bo.get(twins[0].url)).text
    answer = bo.post("/decide/", decision="approve", pick=[f"{each.id}:{each.digest}" for each in (*twins, other)])
    assert answer.text.count("It is identical to another call") == 2
    assert statuses(acme.agent, *twins, other) == ["pending", "pending", "approved"]


def test_changes_that_did_not_load_or_are_folded_away_are_never_approved_unknowingly(acme, visit, monkeypatch):
    monkeypatch.setattr(diff_views, "LARGE_BYTES", 10)
    acme.apply(rules=STANDING)
    asked = acme.agent.ask("write_file", {}, changes=[{"path": "a.txt", "before": "", "after": "word " * 5000}])
    page = visit("bo")
    page.route("**/changes/", lambda route: route.fulfill(status=502), times=1)
    page.goto(asked.url)
    retry = page.get_by_role("button", name="could not be loaded. Try again")
    expect(retry).to_be_visible()
    assert_usable(page)
    wait_until_still(page)
    page.mouse.click(*centre(page.locator("#approve")))
    expect(page.locator("#refused")).to_contain_text("Part of this call is not shown")
    retry.click()
    expect(page.get_by_role("button", name="This line goes on")).to_be_visible()
    wait_until_still(page)
    expect(button(page, "Approve")).to_be_disabled()
    page.get_by_role("button", name="This line goes on").click()
    expect(button(page, "Approve")).to_be_enabled()
    page.get_by_role("link", name="Allow again").click()
    expect(page.get_by_role("button", name="This line goes on")).to_be_visible()
    assert acme.agent.read(asked).status == "pending"
    page.get_by_label("I accept it unread").check()
    button(page, "Approve, and allow again").click()
    expect_status(page, "approved")


def test_cancelling_is_for_those_who_may_deny_and_asks_first(acme, visit):
    acme.apply(rules=[{"name": "money", "level": "review", "team": "finance"}])
    acme.apply(members=[*MEMBERS, {"email": "di@example.com", "roles": ["reviewer"]}])
    asked = acme.agent.ask()
    assert "Cancel request" not in Visitor(acme, "di").get(asked.url).text
    page = visit("bo", asked.url)
    button(page, "Cancel request").click()
    expect(page.get_by_role("heading", name="Cancel agent's call of refund?")).to_be_visible()
    assert_usable(page)
    button(page, "Keep it").click()
    button(page, "Cancel request").click()
    expect(button(page, "Cancel it for good")).to_be_enabled()
    page.mouse.click(*centre(page.locator("#approve")))  # beside the question, to dismiss it
    expect(button(page, "Keep it")).to_be_hidden()
    assert acme.agent.read(asked).status == "pending"
    button(page, "Cancel request").click()
    button(page, "Cancel it for good").click()
    expect_status(page, "cancelled")
    expect(page.locator("#outcome")).to_contain_text("bo@example.com")


@pytest.mark.parametrize("touch", [False, True])
def test_pressing_beside_the_cancel_question_only_closes_it(acme, visit, touch):
    asked = acme.agent.ask()
    page = visit("bo", asked.url, has_touch=touch)
    sent = posts_of(page)
    button(page, "Cancel request").click()
    expect(button(page, "Cancel it for good")).to_be_enabled()
    wait_until_still(page)
    (page.touchscreen.tap if touch else page.mouse.click)(*centre(button(page, "Approve")))
    expect(button(page, "Keep it")).to_be_hidden()
    button(page, "Deny").click(timeout=10_000)
    expect_status(page, "denied")
    assert len(sent) == 1


def test_a_denial_on_an_expired_sign_in_is_said_not_to_be_recorded(acme, visit):
    page = visit("bo", acme.agent.ask().url)
    Session.objects.all().delete()
    button(page, "Deny").click()
    expect(page.get_by_role("alert")).to_contain_text("not recorded")
    fill_sign_in(page, *acme.credentials("bo"))
    expect_status(page, "pending")
    expect(page.get_by_role("alert")).to_contain_text("not recorded")


def test_the_late_answer_to_a_poll_on_an_expired_sign_in_cannot_end_the_next_one(acme):
    bo = Visitor(acme, "bo")
    Session.objects.all().delete()
    poll = bo.get("/", headers={"HX-Request": "true"})
    assert (poll.status_code, poll.headers.get("Set-Cookie")) == (401, None)


def test_the_need_for_other_votes_is_said_only_while_it_lasts(acme, visit, tool):
    asked = acme.agent.ask(arguments={"amount": 5000})
    page = visit("bo", asked.url)
    button(page, "Approve").click()
    expect(page.get_by_text("It still needs other votes")).to_be_visible()
    acme.agent.execute(acme.cy.approve(asked), tool)
    expect_status(page, "succeeded")
    expect(page.get_by_text("It still needs other votes")).to_have_count(0)


def test_after_a_revocation_no_page_says_that_calls_are_allowed_or_approved(acme):
    acme.apply(rules=STANDING)
    source, bo = acme.agent.ask(), Visitor(acme, "bo")
    assert "Calls like it are allowed" in bo.post(f"{source.url}standing/", digest=source.digest, seconds=3600).text
    covered = acme.agent.ask(arguments={"amount": 1})
    assert covered.status == "approved"
    bo.post(f"/standing/{StandingApproval.objects.get().id}/revoke/")
    assert Html(bo.get(covered.url)).values("data-status") == ["stale"]
    assert "for calls like it has ended: bo@example.com revoked it" in bo.get(source.url).text


def test_a_finding_is_asked_for_only_once_it_can_be_recorded(acme, clock):
    asked, bo = acme.cy.approve(acme.agent.ask()), Visitor(acme, "bo")
    acme.agent.claim(asked)
    page = Html(bo.post(f"{asked.url}cancel/"))
    assert ("The tool may still be running" in page.text, "note" in page.values("id")) == (True, False)
    clock.advance(241)
    assert "note" in Html(bo.get(page.values("hx-get")[0], headers={"HX-Request": "true"})).values("id")


def test_a_phone_cuts_off_no_menu_or_email_and_the_empty_inbox_leads_to_runners(acme, visit):
    name = "a.rather.long.name.from.accounts.payable"
    acme.apply(members=[*MEMBERS, {"email": f"{name}@example.com", "roles": ["reviewer", "auditor", "admin"]}])
    page = visit(name, viewport={"width": 320, "height": 640})
    assert len({each.bounding_box()["y"] for each in page.locator(".bar nav a").all()}) == 1
    for menu in page.locator(".menu > summary").all():
        menu.click()
        for each in page.locator(".bar nav a, .tabs a, .menu[open] > div > *").all():
            box = each.bounding_box()
            assert 0 <= box["x"] <= box["x"] + box["width"] <= 320, each.text_content()
            assert each.evaluate("each => each.scrollWidth <= each.clientWidth"), each.text_content()
    assert_usable(page)
    page.get_by_role("link", name="Runners").click()
    expect(page.get_by_role("link", name="agent", exact=True)).to_be_visible()
