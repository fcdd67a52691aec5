"""Pausing from the portal."""

import pytest
from playwright.sync_api import expect

from tests.support.accessibility import PHONE, assert_usable
from tests.support.portal import Html, Visitor

pytestmark = pytest.mark.once
REASON = "<b>Refunds</b> are doubled"


def test_two_taps_pause_and_an_open_page_shows_who_and_why_until_it_is_lifted(acme, visit):
    waiting = acme.agent.ask()
    watcher, phone = visit("vi", waiting.url), visit("bo", viewport=PHONE, has_touch=True)
    phone.get_by_role("link", name="Pause").tap()
    phone.get_by_role("button", name="Pause everything in acme").tap()
    expect(phone.locator(".in-force")).to_contain_text("Paused: all calls. By bo@example.com")
    assert acme.agent.ask().problem == (423, "paused")
    expect(watcher.locator("#pauses")).to_contain_text("Paused: all calls. By bo@example.com")

    phone.get_by_label("Reason").fill(REASON)
    phone.get_by_label("Name or pattern").fill("crm export")
    phone.get_by_label("Name or pattern").press("Enter")  # it must not press the first button
    phone.get_by_role("button", name="Pause these calls").tap()
    expect(phone.get_by_role("alert")).to_contain_text("Nothing was paused. The tool must be")
    phone.get_by_role("button", name="Pause the tool refund").dblclick()
    expect(phone.locator(".in-force")).to_have_count(2)
    assert [(each["tool"], each["reason"]) for each in acme.bo.get("/pauses").results] == [
        (None, "No reason was given."),
        ("refund", REASON),
    ]
    expect(watcher.locator("#pauses")).to_contain_text(REASON)
    assert_usable(phone)
    assert_usable(watcher)

    for left in (1, 0):
        phone.get_by_role("button", name="Lift").first.click()
        expect(phone.locator(".in-force")).to_have_count(left)
    expect(watcher.locator("#pauses .banner")).to_have_count(0)
    assert (acme.agent.read(waiting).status, acme.agent.ask("lookup").http) == ("pending", 201)


def test_every_page_has_the_banner_and_only_those_who_may_get_a_button(acme, globex):
    bo, cy, vi = (Visitor(acme, name) for name in ("bo", "cy", "vi"))
    bo.post("/pauses/new/", reason=REASON, custom="1", custom_tool=" crm.* ", custom_runner="agent")
    for path in ("/", "/history/", "/standing/", "/insights/", "/pauses/"):
        text = Html(vi.get(path)).text
        assert (text.count("Paused: calls to crm.* by the runner agent. By bo@example.com"), REASON in text) == (
            1,
            True,
        )
    ana, gil = Visitor(acme, "ana"), Visitor(globex, "gil")
    for path in ("/admin/", "/admin/workspaces/rule/", "/admin/workspaces/rule/add/", "/admin/passkeys/"):
        text = Html(ana.get(path)).text
        assert ("Paused: calls to crm.* by the runner agent. By bo@" in text, REASON in text) == (True, True), path
    assert ["Paused" in gil.get(path).text for path in ("/", "/admin/")] == [False, False]

    def forms(visitor):
        return [each.split("/")[-2] for each in Html(visitor.get("/pauses/")).values("action") if "/pauses/" in each]

    assert [forms(each) for each in (bo, cy, vi)] == [["lift", "new"], ["new"], []]
    assert bo.post("/pauses/new/", custom="1", custom_tool="").status_code == 400
    assert len(acme.bo.get("/pauses").results) == 1
