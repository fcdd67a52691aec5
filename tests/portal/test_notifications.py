"""Desktop notifications."""

import pytest
from playwright.sync_api import expect

from tests.support.personal import KEYS, agent_of
from tests.support.portal import Visitor

pytestmark = pytest.mark.once
# Headless Chromium has no desktop to show them on, so this stands in for it. It also shortens the wait between polls.
DESKTOP = """
window.Notification = class extends EventTarget {
  static get permission() { return localStorage.permission ?? "default"; }
  static async requestPermission() { return (localStorage.permission = "granted"); }
  constructor(title, { body }) { super(); (window.raised ??= []).push(Object.assign(this, { title, body })); }
  close() { this.closed = true; }
};
const wait = setTimeout;
window.setTimeout = (then, ms, ...rest) => wait(then, ms === 5000 ? 300 : ms, ...rest);
"""


def raised(page):
    return page.evaluate("(window.raised ?? []).map((each) => each.title)")


def until(page, condition):
    """`wait_for_function` would break the Content-Security-Policy."""
    for _ in range(600):
        if page.evaluate(condition):
            return
        page.wait_for_timeout(100)
    pytest.fail(condition)


def test_one_tab_tells_of_each_request_once_and_another_takes_over(acme, visit):
    first = visit("bo")
    first.context.add_init_script(DESKTOP)
    first.reload()
    asked = acme.agent.ask()
    first.locator("summary", has_text="Account").click()
    assert first.evaluate("Notification.permission") == "default"
    first.get_by_role("button", name="Turn on desktop notifications").click()
    until(first, "window.raised?.length")
    second = first.context.new_page()
    second.goto(f"{acme.url}/history/")
    expect(second.locator("#notifications")).to_have_text("Turn off desktop notifications")
    with first.context.expect_page() as opened:
        first.evaluate("raised[0].dispatchEvent(new Event('click'))")
    expect(opened.value).to_have_url(asked.url)
    opened.value.close()
    assert (raised(first), raised(second)) == (["Approval needed: refund"], [])

    first.close()
    later = acme.agent.ask("wire")
    until(second, "window.raised?.length")
    acme.cy.deny(later)
    until(second, "raised.at(-1).closed")
    assert raised(second) == ["Approval needed: wire"]
    second.locator("summary", has_text="Account").click()
    second.get_by_role("button", name="Turn off desktop notifications").click()
    until(second, "navigator.locks.query().then((locks) => !locks.held.length)")


def test_a_person_is_told_only_of_what_waits_for_them_in_each_of_their_workspaces(acme, globex):
    acme.apply(**KEYS)
    globex.apply(members=[{"email": "bo@example.com", "roles": ["reviewer"]}])
    own, elsewhere = agent_of(acme, "dee").ask("private_tool"), globex.agent.ask("refund", {"note": "confidential"})
    told = {name: Visitor(acme, name).get("/notifications/") for name in ("dee", "eli", "bo", "ad")}
    assert {name: [each["id"] for each in answer.json()["waiting"]] for name, answer in told.items()} == {
        "dee": [own.id],
        "eli": [],
        "bo": [elsewhere.id],
        "ad": [],
    }
    assert "confidential" not in told["bo"].text
