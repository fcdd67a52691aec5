"""Someone who is in two workspaces, with a tab on each."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from audit import sealing
from tests.support.accounts import invite
from tests.support.portal import Html, Visitor, sign_in

pytestmark = pytest.mark.once
ROLES = ["viewer", "reviewer", "auditor", "admin"]


@pytest.fixture
def both(acme, globex):
    """Gil is in both, and each has a call that waits."""
    acme.apply(members=[{"email": "gil@example.com", "roles": ROLES}])
    return acme.agent.ask("acme_refund"), globex.agent.ask("globex_refund")


def test_a_tab_keeps_its_workspace_through_links_search_reload_and_back(acme, both, new_page):
    first = sign_in(new_page(java_script_enabled=False), acme, "gil")
    second = first.context.new_page()

    def after_the_other_tab_moved(step):
        second.goto(f"{acme.url}/?workspace=globex")
        with first.expect_navigation():
            step()
        expect(first.get_by_role("main")).to_contain_text("acme_refund")
        expect(first.get_by_role("main")).not_to_contain_text("globex_refund")

    after_the_other_tab_moved(first.reload)
    after_the_other_tab_moved(first.get_by_role("link", name="History", exact=True).click)
    first.locator("[name=q]").fill("refund")
    after_the_other_tab_moved(first.get_by_role("button", name="Search").click)
    after_the_other_tab_moved(first.go_back)
    after_the_other_tab_moved(first.get_by_role("link", name="Audit", exact=True).click)
    after_the_other_tab_moved(first.get_by_role("button", name="Search").click)


def test_a_tab_keeps_its_workspace_when_the_person_joins_a_second_in_another(acme, globex, new_page):
    first = sign_in(new_page(java_script_enabled=False), acme, "bo")
    second = first.context.new_page()
    second.goto(invite(globex, "bo@example.com", by="gil"))
    second.get_by_role("button", name="Join").click()
    second.wait_for_url("**/?workspace=globex")
    first.get_by_role("link", name="History", exact=True).click()
    expect(first).to_have_url(f"{acme.url}/history/?workspace=acme")


def addresses(response):
    """Every link and poll of a page, and each GET form with its hidden fields."""
    found, form = [], None
    for tag, given in Html(response).tags:
        found += [given[name] for name in ("href", "hx-get") if name in given and tag != "link"]
        if tag == "form":
            form = None if given.get("method") == "post" else len(found)
            found += [] if form is None else [f"{urlsplit(given.get('action', '')).path or response.url.path}?"]
        elif form is not None and (given.get("type"), given.get("name")) == ("hidden", "workspace"):
            found[form] += f"workspace={given['value']}&"
    return {str(response.url.join(each).copy_with(fragment=None)) for each in found}


def test_everything_that_a_page_leads_to_stays_in_its_workspace(acme, both):
    sealing.checkpoint(acme.workspace.id)
    gil = Visitor(acme, "gil")
    waiting, seen, files = [f"{acme.url}/?workspace=acme"], set(), []
    while waiting:
        gil.get("/standing/?workspace=globex")
        page = gil.get(address := waiting.pop())
        assert page.status_code in (200, 204), address
        assert "globex_refund" not in page.text, address
        if name := page.headers.get("Content-Disposition"):
            files.append(name)
        elif page.status_code == 200:
            assert '<span class="name">acme</span>' in page.text, address
            for each in sorted(addresses(page)):
                kind = (urlsplit(each).path, "workspace=" in each)
                is_portal = not kind[0].startswith(("/admin/", "/accounts/password/", "/accounts/2fa/"))
                if each.startswith(acme.url) and is_portal and "workspace=globex" not in each and kind not in seen:
                    seen.add(kind)
                    waiting.append(each)
    assert {"/history/", "/audit/export/", "/next/", "/accounts/tokens/"} <= {path for path, _ in seen}
    assert len(files) >= 4
    assert [name for name in files if "acme" not in name] == []


def test_a_form_sent_while_signed_out_leads_back_to_its_workspace(acme, both):
    gil = Visitor(acme, "gil")
    page = gil.get("/?workspace=acme")
    (action,) = [each for each in Html(page).values("action") if each.startswith("/decide/")]
    gil.post("/accounts/logout/")
    assert "workspace=acme" in gil.post(action, decision="deny").url.params["next"]


def test_what_an_agent_wrote_is_never_taken_for_a_link(acme, both):
    text = '<a href="/history/">x</a> <form action="/">y</form>'
    assert text in Html(Visitor(acme, "gil").get(acme.agent.ask("post", {"body": text}).url)).text
