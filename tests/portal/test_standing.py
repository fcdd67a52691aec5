import pytest
from playwright.sync_api import expect

from approvals import sweeps
from approvals.models import StandingApproval
from tests.support.accessibility import assert_usable
from tests.support.gate import damage
from tests.support.portal import Html, Visitor, sign_in

RULE = {"name": "commands", "level": "review", "standing": True, "editable": True}
A_PY = {"timeout": 5, "command": "python3 a.py", "password": "hunter2hunter2"}


@pytest.fixture
def acme_keys():
    return {"rules": [RULE]}


def make(visitor, request, **fields):
    fields = {"digest": request.digest, "seconds": 3600, "pinned": [0, 1, 2], **fields}
    return visitor.post(f"{request.url}standing/", **fields)


@pytest.mark.once
def test_a_reviewer_sees_the_reach_allows_a_call_again_and_revokes_it(acme, new_page):
    call = A_PY | {"a_long_name_" * 8: f"https://example.com/{'x' * 200}"}
    page = sign_in(new_page(), acme, "bo", acme.agent.ask("exec", call).url)
    page.get_by_role("link", name="Allow again").click()
    expect(page.locator("#reach")).to_contain_text("Only with exactly these arguments")
    page.get_by_label("Pin timeout").uncheck()
    page.get_by_label("At most").fill("3")
    expect(page.locator("#reach")).to_contain_text("With any value for timeout")
    expect(page.locator("#reach")).to_contain_text("up to 3 more times")
    assert_usable(page)
    page.get_by_role("button", name="Approve, and allow again").click()
    expect(page.locator("#outcome")).to_have_attribute("data-status", "approved")

    covered = acme.agent.ask("exec", call | {"timeout": 60})
    assert covered.status == "approved"
    assert acme.agent.ask("exec", call | {"command": "python3 b.py"}).status == "pending"
    page.goto(covered.url)
    assert_usable(page)

    page.get_by_role("link", name="Standing", exact=True).click()
    expect(page.get_by_role("article")).to_contain_text("Used 1 of 3 times")
    assert "hunter2" not in page.content()
    assert_usable(page)
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_role("article")).to_contain_text("bo@example.com revoked it")
    assert acme.agent.ask("exec", call).status == "pending"


@pytest.mark.once
def test_it_is_offered_only_where_it_can_be_made(acme):
    bo, offered = Visitor(acme, "bo"), acme.agent.ask("exec", A_PY)
    assert "Allow again" in bo.get(offered.url).text
    assert "Allow again" not in Visitor(acme, "vi").get(offered.url).text
    acme.apply(rules=[RULE | {"standing": False}])
    assert "Allow again" not in bo.get(offered.url).text
    assert make(bo, offered).status_code == 403


def test_it_is_bound_to_the_call_that_was_shown(acme):
    request = acme.agent.ask("exec", A_PY)
    acme.cy.edit(request, A_PY | {"command": "rm -rf ~"})
    assert "No standing approval was made" in make(Visitor(acme, "bo"), request).text
    assert (acme.agent.read(request).status, StandingApproval.objects.count()) == ("pending", 0)


@pytest.mark.once
@pytest.mark.parametrize("fields", [{"seconds": 7 * 86_400}, {"max_uses": 0}, {"max_uses": "x"}, {"pinned": [9]}])
def test_a_reach_that_is_not_on_offer_is_refused(acme, fields):
    request = acme.agent.ask("exec", A_PY)
    assert make(Visitor(acme, "bo"), request, **fields).status_code == 400
    assert acme.agent.read(request).status == "pending"


@pytest.mark.once
def test_viewers_and_other_workspaces_can_neither_make_nor_revoke_one(acme, globex):
    request, vi, gil = acme.agent.ask("exec", A_PY), Visitor(acme, "vi"), Visitor(globex, "gil")
    assert [make(each, request).status_code for each in (vi, gil)] == [403, 404]
    make(Visitor(acme, "bo"), request)
    revoke = f"/standing/{StandingApproval.objects.get().id}/revoke/"
    assert [each.post(revoke).status_code for each in (vi, gil)] == [403, 404]
    assert Visitor(acme).post(revoke).url.params["next"] == "/standing/"
    assert ["python3 a.py" in each.get("/standing/").text for each in (vi, gil)] == [True, False]
    assert acme.agent.ask("exec", A_PY).status == "approved"


def test_the_list_shows_a_lapse_while_the_sweeps_are_stopped(acme):
    bo = Visitor(acme, "bo")
    make(bo, acme.agent.ask("exec", A_PY))
    acme.apply(rules=[RULE | {"team": "finance"}])
    assert "Ended: the policy for its call changed" in bo.get("/standing/").text


def test_a_form_sent_again_is_confirmed_only_if_that_reach_is_the_one_in_force(acme):
    bo, request = Visitor(acme, "bo"), acme.agent.ask("exec", A_PY)
    assert all("Calls like it are allowed" in make(bo, request, pinned=[1]).text for _ in range(2))
    for narrower in ({"pinned": [0, 1, 2]}, {"seconds": 900}, {"max_uses": 1}):
        assert "No standing approval was made" in make(bo, request, **{"pinned": [1], **narrower}).text
    bo.post(f"/standing/{StandingApproval.objects.get().id}/revoke/")
    assert "No standing approval was made" in make(bo, request, pinned=[1]).text


@pytest.mark.once
def test_a_covered_call_never_reads_as_one_that_its_maker_saw(acme):
    bo, source, run = Visitor(acme, "bo"), acme.agent.ask("exec", A_PY), acme.agent.open_run()
    make(bo, source)
    covered = acme.agent.submit(run, "exec", A_PY)
    page, timeline = Html(bo.get(covered.url)), Html(bo.get(f"/runs/{run.id}/"))
    for text in (page.text, timeline.text):
        assert text.count("Covered by a standing approval from bo@example.com") == 1
        assert "Approved by" not in text
    assert f"/requests/{source.id}/" in page.values("href")
    assert ["hidden" in attributes for _, attributes in page.tags if attributes.get("id") == "votes"] == [True]
    assert bo.get("/history/").text.count(">Standing approval<") == 1
    assert "Approved by bo@example.com" in bo.get(source.url).text
    acme.cy.deny(covered, "Not this one.")
    denied = Html(bo.get(covered.url)).text
    assert ("Denied by cy@example.com" in denied, "Not this one." in denied) == (True, True)


def test_an_open_page_still_updates_after_its_call_is_damaged(acme):
    bo, request = Visitor(acme, "bo"), acme.agent.ask("exec", A_PY)
    damage(request)
    update = bo.get(request.url, params={"shown": "", "digest": request.digest}, headers={"HX-Request": "true"})
    assert (update.status_code, "deny" in Html(update).values("id"), "Allow again" in update.text) == (200, True, False)


def test_an_erased_call_reads_calmly_on_every_page(acme, tool, clock):
    acme.apply(rules=[RULE], retention_days=1)
    bo, run = Visitor(acme, "bo"), acme.agent.open_run()
    request = acme.agent.submit(run, "exec", A_PY)
    make(bo, request)
    acme.agent.execute(request, tool)
    clock.advance(86_401)
    sweeps.run_pass()
    own = [request.url + page for page in ("", "edit/", "standing/")]
    for path in (*own, "/history/", f"/runs/{run.id}/", "/standing/"):
        page = Html(bo.get(path).raise_for_status())
        assert "Content erased" in page.text
        assert [each for each in page.values("class") if "error" in each] == []


@pytest.mark.once
def test_a_reviewer_takes_the_best_offer_in_two_taps_and_reads_its_reach_first(acme, new_page):
    acme.apply(rules=[RULE], tools=[{"name": "Bash", "formats": {"command": "shell"}}])
    run = acme.agent.open_run()
    request = acme.agent.submit(run, "Bash", {"command": "uv run pytest tests/test_a.py", "description": "Test"})
    page = sign_in(new_page(), acme, "bo", request.url)
    page.get_by_role("link", name="Allow again: commands that start with uv run pytest").click()
    reach = page.locator("#reach")
    expect(reach).to_contain_text("in this run only", use_inner_text=True)
    expect(reach).to_contain_text("run code that the agent can edit", use_inner_text=True)
    assert_usable(page)

    page.get_by_label("Calls with the same arguments").check()
    page.reload()
    expect(reach).to_contain_text("Only with exactly these arguments", use_inner_text=True)
    expect(reach).not_to_contain_text("uv run pytest", use_inner_text=True)
    page.get_by_label("Pin command").uncheck()
    page.get_by_label("Commands that start with").check()
    expect(reach).not_to_contain_text("any value", use_inner_text=True)
    page.get_by_role("button", name="Approve, and allow again").click()
    expect(page.locator("#made-standing")).to_contain_text("allowed in this run")

    later = [acme.agent.submit(run, "Bash", {"command": each}) for each in ("uv run pytest -x", "rm -rf ~")]
    assert [each.status for each in later] == ["approved", "pending"]
    assert make(Visitor(acme, "bo"), later[1], pinned=[0], offer="uv run").status_code == 400
