"""Opening an error in the portal."""

import pytest
from playwright.sync_api import expect

from tests.portal.scene import TOKEN
from tests.support.accessibility import PHONE, assert_usable
from tests.support.gate import running
from tests.support.portal import Visitor

pytestmark = pytest.mark.once


def test_a_page_that_is_open_offers_the_error_when_the_call_fails_and_shows_it_as_masked_text(acme, visit):
    asked = running(acme)
    page = visit("bo", asked.url, viewport=PHONE)
    expect(page.locator("#open-result")).to_have_count(0)
    acme.agent.receipt(asked, "failed", result={"error": f"Card <b>declined</b>\n  with {TOKEN}", "origin": {}})
    page.get_by_role("button", name="Open the error").click()
    expect(page.locator("#result")).to_contain_text("Card <b>declined</b> with ⟦masked")
    assert TOKEN not in page.content()
    assert_usable(page)
    page.reload()
    page.get_by_role("link", name="Back to the request").click()
    expect(page.locator("#open-result")).to_be_visible()
    assert "declined" not in page.content()
    assert acme.event_names().count("result.opened") == 1
    assert "open-result" not in Visitor(acme, "vi").get(asked.url).text
