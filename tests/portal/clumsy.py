"""Using a page as a person does, without Playwright's waiting and aiming."""

from playwright.sync_api import expect


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def expect_status(page, status):
    expect(page.locator("#outcome")).to_have_attribute("data-status", status)


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def wait_until_still(page):
    """Until the page takes decisions again, after it has loaded or changed."""
    page.wait_for_load_state()
    expect(page.locator("button[value=deny]")).not_to_have_attribute("aria-disabled", "true")
