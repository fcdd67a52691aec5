"""From no passkey to verified evidence, in Chromium with a virtual authenticator."""

import pytest
from playwright.sync_api import expect

from tests.support.accessibility import assert_usable
from tests.support.audit import body, verify
from tests.support.gate import rule
from tests.support.passkeys import at_localhost, plug_in
from tests.support.portal import fill_sign_in

pytestmark = pytest.mark.once


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_a_reviewer_adds_a_passkey_has_it_confirmed_signs_in_with_it_and_signs_an_approval(acme, visit, tool, tmp_path):
    admin = visit("ad")
    acme.apply(rules=[rule("wires", tools=["wire"], team="finance", passkey=True)])
    asked, denied = acme.agent.ask("wire", {"amount": 90_000, "to": "Initech"}), acme.agent.ask("wire")
    page, url = visit("bo"), at_localhost(asked.url)
    verifies = plug_in(page)
    page.goto(url)
    fill_sign_in(page, *acme.credentials("bo"))
    expect(page.locator("#cannot-sign")).to_contain_text("You have no passkey yet")
    expect(page.locator("#approve")).to_have_count(0)
    assert_usable(page)

    page.get_by_role("link", name="Your passkeys").click()
    page.get_by_label("Where it is kept").fill("Phone")
    button(page, "Add passkey").dblclick()
    expect(page.get_by_text("Not confirmed")).to_have_count(1)
    page.get_by_label("Where it is kept").fill("The same phone")
    button(page, "Add passkey").click()
    expect(page.get_by_role("alert")).to_contain_text("holds one of your passkeys already")
    assert_usable(page)
    fingerprint = page.inner_text(".fingerprint")

    admin.goto(f"{acme.url}/admin/passkeys/")
    expect(admin.get_by_text(fingerprint)).to_be_visible()
    assert_usable(admin)
    button(admin, "Confirm").click()
    expect(button(admin, "Revoke")).to_be_visible()

    page.goto(asked.url)
    expect(page.locator("#sign-elsewhere a")).to_have_attribute("href", url)
    page.context.clear_cookies()
    page.goto(url)
    assert_usable(page)
    button(page, "Use a passkey").click()
    expect(button(page, "Sign and approve")).to_be_visible()
    assert_usable(page)

    verifies(False)
    button(page, "Sign and approve").click()
    expect(page.locator("#refused")).to_contain_text("The passkey was cancelled")
    assert acme.agent.read(asked).status == "pending"
    verifies(True)
    page.get_by_label("Reason").fill("Checked by phone.")
    button(page, "Sign and approve").dblclick()
    expect(page.get_by_text("Your approval is recorded")).to_be_visible()
    assert acme.agent.execute(asked, tool).status == "succeeded"
    assert [each["data"]["reason"] for each in acme.events(asked) if each["event"] == "vote.cast"] == [
        "Checked by phone."
    ]
    said = verify(tmp_path, file=body(acme.au, f"evidence/{asked.id}"), key=body(acme.au, "key"))
    assert f"bo@example.com signed with the passkey {fingerprint}, confirmed by ad@example.com." in said.stdout

    verifies(False)
    page.goto(at_localhost(denied.url))
    button(page, "Deny").click()
    expect(page.get_by_text("Your denial is recorded")).to_be_visible()
