"""A person's calls in the portal: who finds them, and what their person can do without a role."""

import pytest

from approvals.models import StandingApproval
from tests.support import audit
from tests.support.personal import DEE, FINANCE, KEYS, OWN, READS, agent_of
from tests.support.portal import Html, Visitor

LISTS = ("/", "/history/", "/history/?q=dee@", "/unknown/", "/standing/", "/insights/")


@pytest.fixture
def acme_keys():
    return KEYS | {"rules": [OWN | {"standing": True, "editable": True}, FINANCE, READS]}


def test_no_list_search_or_figure_shows_a_call_to_those_who_are_not_asked(acme):
    dees, dee = agent_of(acme, "dee"), Visitor(acme, "dee")
    doubtful = acme.dee.approve(dees.ask("private_tool"))
    dees.receipt(dees.claim(doubtful), "unknown")
    covered = dees.ask("private_tool", {"n": 1})
    dee.post(f"{covered.url}standing/", digest=covered.digest, seconds=900, pinned=0)
    dees.ask("private_tool", {"n": 2})
    for name, sees in {"dee": True, "au": True, "eli": False, "bo": False, "vi": False}.items():
        visitor = Visitor(acme, name)
        pages = {path: visitor.get(path) for path in LISTS}
        assert {path: (page.status_code, "private_tool" in page.text) for path, page in pages.items()} == dict.fromkeys(
            LISTS, (200, sees)
        ), name
    assert f"coding for {DEE} Verified" in Html(dee.get("/")).text


def test_a_reviewer_who_is_asked_about_one_call_sees_nothing_else_of_its_run(acme):
    dees, bo = agent_of(acme, "dee"), Visitor(acme, "bo")
    run = dees.open_run(on_behalf_of="ceo@example.com")
    private, asked = dees.submit(run, "private_tool"), dees.submit(run, "wire")
    for path in (asked.url, f"/runs/{run.id}/"):
        page = bo.get(path)
        assert "private_tool" not in page.text
        assert f"for {DEE} Verified, and says that it acts for ceo@example.com" in Html(page).text
        assert "private_tool" in Visitor(acme, "dee").get(path).text
    for path in (private.url, f"{private.url}changes/", f"/runs/{run.id}/?before={private.id}"):
        assert bo.get(path).status_code == 404


def test_an_earlier_call_is_linked_only_for_those_who_may_open_it(acme):
    follows = FINANCE | {"name": "follows", "tools": ["send"], "after": {"tools": ["read", "wire"]}}
    acme.apply(rules=[OWN, FINANCE, READS, follows])
    dees = agent_of(acme, "dee")
    for tool, reviewer_may in {"read": False, "wire": True}.items():
        run = dees.open_run()
        earlier, held = dees.submit(run, tool), dees.submit(run, "send")
        for name, may in {"dee": True, "au": True, "bo": reviewer_may}.items():
            page, [reason] = Visitor(acme, name).get(held.url), getattr(acme, name).read(held).remembered
            assert "It follows a call" in page.text
            assert ("See that call" in page.text, earlier.id in page.text) == (may, may), (tool, name)
            assert (reason["earlier"], reason["url"]) == ((earlier.id, earlier.url) if may else (None, None))


def test_a_total_does_not_tell_a_developer_what_colleagues_spent(acme):
    over = {"sum": "args.amount", "max": 500}
    everyone = {"name": "everyone", "tools": ["refund"], "level": "review", "over": over}
    acme.apply(rules=[OWN, everyone, everyone | {"name": "each", "over": over | {"per": ["run.person"]}}])
    agent_of(acme, "eli").ask("refund", {"amount": 437.25})
    held = agent_of(acme, "dee").ask("refund", {"amount": 600})
    for name, used in {"dee": None, "bo": "437.25", "au": "437.25"}.items():
        figures = {each["rule"]: each["used"] for each in getattr(acme, name).read(held).remembered}
        assert figures == {"everyone": used, "each": "0"}
        assert ("437.25 of 500" in Visitor(acme, name).get(held.url).text) == bool(used)


@pytest.mark.once
def test_a_requester_decides_in_bulk_and_makes_and_revokes_a_standing_approval(acme):
    dees, elis, dee = agent_of(acme, "dee"), agent_of(acme, "eli"), Visitor(acme, "dee")
    own, wire, theirs = dees.ask(), dees.ask("wire"), elis.ask()
    assert "The requester" in dee.get(own.url).text
    assert 'name="pick"' in dee.get("/").text
    dee.post("/decide/", decision="approve", pick=[f"{each.id}:{each.digest}" for each in (own, wire, theirs)])
    assert [dees.read(own).status, dees.read(wire).status, elis.read(theirs).status] == ["approved", *["pending"] * 2]

    first = dees.ask("test", {"n": 1})
    dee.post(f"{first.url}standing/", digest=first.digest, seconds=900, pinned=0)
    assert [each.ask("test", {"n": 1}).status for each in (dees, elis)] == ["approved", "pending"]
    revoke = f"/standing/{StandingApproval.objects.get().pk}/revoke/"
    assert revoke in dee.get("/standing/").text
    assert [Visitor(acme, name).post(revoke).status_code for name in ("eli", "bo", "au")] == [404, 404, 403]
    dee.post(revoke)
    assert dees.ask("test", {"n": 1}).status == "pending"


def test_a_requester_lifts_the_hold_of_their_own_denial_and_not_a_reviewers(acme):
    dees, dee = agent_of(acme, "dee"), Visitor(acme, "dee")
    own, theirs = acme.dee.deny(dees.ask("wire")), acme.bo.deny(dees.ask("wire"))
    assert ['id="lift"' in dee.get(each.url).text for each in (own, theirs)] == [True, False]
    assert [dee.post(f"{each.url}lift/").status_code for each in (own, theirs)] == [200, 403]


def test_the_audit_log_and_the_evidence_name_the_person(acme, tmp_path):
    request = acme.bo.approve(agent_of(acme, "dee").ask("wire"))
    au = Visitor(acme, "au")
    assert f"Verified person{DEE}" in Html(au.get(f"{request.url}evidence/")).text
    assert {each["person"] for each in acme.events(request)} == {DEE}
    files = {"file": audit.body(acme.au, f"evidence/{request.id}"), "key": audit.body(acme.au, "key")}
    assert f"approval.requested by coding for {DEE}" in audit.verify(tmp_path, **files).stdout
    found = au.get("/audit/selection.csv", params={"q": f'"wire (for {DEE})"'}).text
    assert f"bo@example.com approved the call to wire (for {DEE})." in found
