"""Admin in Chromium, under the real Content-Security-Policy."""

import json

import pytest
from playwright.sync_api import expect

from tests.support import furnished
from tests.support.accessibility import violations
from tests.support.audit import verify
from tests.support.portal import fill_sign_in
from tests.support.workspace import MEMBERS
from workspaces.models import Channel, Rule

pytestmark = pytest.mark.once


@pytest.fixture
def page(acme, new_page):
    """Ana, signed in by way of /admin/. Any script error or refusal by the policy fails the test."""
    page, complaints = new_page(), []
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.goto(f"{acme.url}/admin/")
    fill_sign_in(page, *acme.credentials("ana"))
    page.wait_for_url(f"{acme.url}/admin/")
    assert "script-src 'self'" in page.reload().headers["content-security-policy"]
    yield page
    assert complaints == []


def assert_accessible(page):
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        assert violations(page) == []


def go(page, name):
    page.get_by_role("navigation", name="Admin").get_by_role("link", name=name).click()


def test_an_admin_changes_a_rule_sees_the_replay_and_downloads_an_export_that_verifies(acme, page, tmp_path):
    acme.apply(
        members=[MEMBERS[0] | {"roles": ["admin", "auditor"]}, *MEMBERS[1:]],
        rules=[{"name": "small-refunds", "tools": ["refund"], "when": "args.amount <= 50", "level": "allow"}],
        examples=[{"tool": "refund", "arguments": {"amount": 400}, "level": "review"}],
    )
    acme.bo.deny(acme.agent.ask(arguments={"amount": 100}))
    acme.agent.ask(arguments={"amount": 200})
    go(page, "Rules")
    page.get_by_role("link", name="small-refunds").click()
    when, replay, result = page.get_by_label("When:"), page.get_by_text("Replay history"), page.get_by_role("status")

    when.fill("args.amount <=")
    replay.click()
    expect(result).to_contain_text("Correct this first")
    when.fill("args.amount <= 500")
    expect(result).to_be_empty()
    replay.click()
    expect(result).to_contain_text("2 reviews would have been allowed; 1 of those was denied by a person.")
    expect(result).to_contain_text("1 waiting request would go stale.")
    expect(result).to_contain_text("Example `refund 1` expects review, but gets allow")
    assert Rule.objects.get().when == "args.amount <= 50"
    assert_accessible(page)

    page.get_by_label("Name:").press("Enter")
    expect(page.get_by_text("was changed successfully")).to_be_visible()
    assert_accessible(page)
    assert acme.agent.ask(arguments={"amount": 300}).status == "approved"

    go(page, "Try a call")
    page.get_by_label("Tool", exact=True).fill("refund")
    page.get_by_label("Arguments").fill('{"amount": 300}')
    page.get_by_role("button", name="Try it").click()
    expect(page.locator("#outcome")).to_contain_text("allow from rule small-refunds")

    go(page, "Overview")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download acme").click()
    assert "when: args.amount <= 500" in download.value.path().read_text()

    page.goto(f"{acme.url}/audit/")
    page.get_by_role("link", name="Export and verify").click()
    files = {}
    for name, link in {"file": "Events", "checkpoint": "Checkpoint", "key": "Keys"}.items():
        with page.expect_download() as download:
            page.get_by_role("link", name=link, exact=True).last.click()
        files[name] = download.value.path().read_bytes()
    (change,) = (each for each in map(json.loads, files["file"].splitlines()) if each["event"] == "rule.changed")
    assert (change["actor"]["name"], change["data"]["after"]["when"]) == ("ana@example.com", "args.amount <= 500")
    assert verify(tmp_path, **files).returncode == 0


def test_a_new_channel_asks_only_for_the_settings_of_its_kind(acme, page):
    go(page, "Channels")
    page.get_by_role("link", name="Add channel").click()
    page.get_by_label("Name:").fill("siem")
    page.get_by_label("Kind:").select_option("webhook")
    expect(page.locator("[name=chat_id]")).to_be_hidden()
    page.locator("[name=url]").fill("https://example.com/hook")
    page.locator("[name=secret]").fill(furnished.SIGNING_SECRET)
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("was added successfully")).to_be_visible()
    assert Channel.objects.get().secrets == {"secret": furnished.SIGNING_SECRET}


def test_a_phone_cuts_off_no_menu_or_email(page):
    email = "a.rather.long.name.from.accounts.payable@example.com"
    page.set_viewport_size({"width": 320, "height": 640})
    go(page, "Invitations")
    page.get_by_role("link", name="Add invitation").click()
    page.get_by_label("Email").fill(email)
    page.get_by_label("Viewer: sees").check()
    page.get_by_role("button", name="Make the link").click()
    assert page.get_by_role("heading", name=email).evaluate("each => each.scrollWidth <= each.clientWidth")
    page.get_by_role("link", name="Done").click()
    expect(page.get_by_role("link", name=email)).to_be_visible()
    boxes = [each.bounding_box() for each in page.locator("nav a, .bar button, #result_list tbody a, td .badge").all()]
    assert max(box["x"] + box["width"] for box in boxes) <= 320
    assert_accessible(page)
