import re

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from approvals.actions import standing
from approvals.models import ApprovalRequest
from approvals.queries import search
from secondkey.portal import rows
from secondkey.portal.views import lists
from tests.portal import scene
from tests.support.portal import Html, Visitor
from tests.support.workspace import RUNNERS


def listed(answer):
    links = [attributes["href"] for _, attributes in Html(answer).tags if attributes.get("class") == "tool"]
    return [link.split("/")[2] for link in links]


def groups(visitor, query=""):
    parts = visitor.get(f"/{query}").text.split('data-group="others"')
    return [re.findall(r'data-row="(.*?)"', part) for part in parts]


def test_what_my_approval_would_help_comes_first_with_the_soonest_deadline_on_top(acme, monkeypatch):
    acme.apply(
        runners=[*RUNNERS, {"name": "owned", "tools": ["*"], "owner": "bo@example.com"}],
        rules=[
            {"name": "soon", "tools": ["soon"], "level": "review", "review_seconds": 100},
            {"name": "ops", "tools": ["deploy", "both"], "level": "review", "team": "operations"},
            {"name": "money", "tools": ["both"], "level": "review", "team": "finance"},
            {"name": "two", "tools": ["two"], "level": "review", "quorum": 2},
            {"name": "apart", "tools": ["apart"], "level": "review", "separate_duties": True},
        ],
    )
    agent, bo = acme.agent, Visitor(acme, "bo")
    mine = [agent.ask(), acme.cy.approve(agent.ask("two")), agent.ask("apart"), agent.ask("both")]
    others = [
        agent.ask("deploy"),
        acme.bo.approve(agent.ask("two")),
        acme.cy.approve(agent.ask("both")),
        acme.owned.ask("apart"),
        agent.submit(agent.open_run(on_behalf_of="bo@example.com"), "apart"),
    ]
    mine.insert(0, agent.ask("soon"))
    assert groups(bo) == [[each.id for each in mine], [each.id for each in others]]
    assert "<title>(5) Inbox" in bo.get("/").text
    assert groups(bo, "?runner=agent&tool=apart") == [[mine[3].id], [others[4].id]]
    totals = [
        re.findall(r"data-total>(.*?)<", bo.get(f"/{query}").text) for query in ("", "?tool=two", "?runner=owned")
    ]
    assert totals == [["5", "5"], ["1", "1"], ["1"]]
    monkeypatch.setattr(lists, "_QUICK_TO_SORT", 0)
    assert groups(bo) == [[each.id for each in mine], [each.id for each in others]]
    assert groups(Visitor(acme, "vi"))[0] == []
    assert bo.get("/next/").url == mine[0].url
    assert bo.get(f"/next/?after={mine[0].id}").url == mine[1].url


def test_an_overdue_request_leaves_the_inbox_with_the_sweeps_stopped(acme, clock):
    acme.agent.ask()
    bo = Visitor(acme, "bo")
    clock.advance(601)
    assert groups(bo) == [[], []]
    assert "secondkey token create --workspace acme --runner agent" in bo.get("/").text


def test_a_poll_is_empty_until_something_changes(acme):
    asked, bo, htmx = acme.agent.ask(), Visitor(acme, "bo"), {"HX-Request": "true"}
    polls = [Html(bo.get(page)).values("hx-get")[0] for page in ("/", asked.url, f"/runs/{asked.run}/")]
    assert [bo.get(each, headers=htmx).status_code for each in polls] == [204] * 3
    acme.cy.deny(asked)
    assert [bo.get(each, headers=htmx).status_code for each in polls] == [200] * 3
    assert Visitor(acme).get(polls[0], headers=htmx).status_code == 401


def test_history_finds_what_a_person_could_read_and_never_a_secret(acme, globex):
    run = acme.agent.open_run(title=f"March, with {scene.TOKEN}")
    first = acme.bo.deny(acme.agent.submit(run, "refund", {"order": "Ä-1", "password": "hunter2"}), "Duplicate.")
    second = acme.other.ask("send_email", {"to": ["dana@example.com"]})
    globex.agent.ask("refund")
    vi = Visitor(acme, "vi")
    for query, found in [
        ({}, [second, first]),
        ({"q": "ä-1 REFUND"}, [first]),
        ({"q": "march duplicate bo@"}, [first]),
        ({"q": "dana"}, [second]),
        ({"q": "dana refund"}, []),
        ({"q": "hunter2"}, []),
        ({"q": scene.TOKEN[:12]}, []),
        ({"q": "\0", "runner": "\0"}, []),
        ({"status": "denied"}, [first]),
        ({"runner": "other"}, [second]),
    ]:
        assert listed(vi.get("/history/", params=query)) == [each.id for each in found], query


@pytest.mark.parametrize(("query", "step"), [("", 1), ("q=even", 2)])
def test_paging_through_history_misses_nothing(acme, monkeypatch, query, step):
    monkeypatch.setattr(lists, "PAGE_SIZE", 2)
    monkeypatch.setattr(search, "SEARCHED_REQUESTS", 2)
    asked = [acme.agent.ask(arguments={"kind": ["even", "odd"][n % 2]}).id for n in range(7)]
    vi, found, onward = Visitor(acme, "vi"), [], [f"?{query}"]
    while onward:
        answer = vi.get(f"/history/{onward[0]}")
        found += listed(answer)
        onward = [link for link in Html(answer).values("href") if "before=" in link and link.startswith("?")]
    assert found == asked[::-step]


@pytest.mark.parametrize("query", ["before=x", "status=nonsense"])
def test_a_faulty_filter_is_named(acme, query):
    answer = Visitor(acme, "vi").get(f"/history/?{query}")
    assert (answer.status_code, f"{query.split('=')[0]}: must be" in answer.text) == (400, True)


def test_a_run_s_page_tells_its_story_in_order(acme, tool):
    run = acme.agent.open_run()
    acme.agent.execute(acme.bo.approve(acme.agent.submit(run, "first")), tool)
    acme.cy.deny(acme.agent.submit(run, "second"), "Not that.")
    acme.agent.post(f"/runs/{run.id}/restart", attempt=2)
    acme.agent.submit(run, "third", attempt=2)
    text = Html(Visitor(acme, "ad").post(f"/runs/{run.id}/cancel/")).text
    story = "Run opened.*first.*Succeeded.*Approved by bo@.*second.*Denied by cy@.*Not that.*Run restarted"
    assert re.search(f"{story}.*third.*Cancelled.*Run cancelled by ad@", text, re.DOTALL)


@pytest.mark.once
def test_pages_make_as_many_queries_for_many_rows_as_for_few(acme):
    acme.apply(rules=[*scene.RULES, {"name": "commands", "tools": ["exec"], "level": "review", "standing": True}])
    run, browser, made = acme.agent.open_run(), Client(HTTP_HOST="localhost"), iter(range(2000, 3000))
    browser.force_login(acme.member("bo").user)
    browser.get("/")

    def add():
        lost = acme.agent.submit(run, "crm.update", {"n": next(made)}, claim_id="claim")
        acme.agent.receipt(lost, "unknown")
        acme.other.ask("deploy", {"n": next(made)})
        for is_revoked in (True, False):
            arguments = {"n": next(made)}
            source = ApprovalRequest.objects.get(pk=acme.agent.ask("exec", arguments, prompt="Run it.").id)
            allowed = standing.make(source, by=acme.member("bo"), digest=source.digest, seconds=3600)
            acme.agent.submit(run, "exec", arguments)
            if is_revoked:
                standing.revoke(allowed, by=acme.member("bo"))
        return acme.cy.approve(acme.agent.submit(run, "refund", {"amount": next(made)}))

    def queries(size):
        latest, counts = [add() for _ in range(size)][-1], []
        files = [{"path": f"{n}.py", "before": "a\n" * size, "after": "b\n" * size} for n in range(size)]
        wide = acme.agent.ask("exec", {f"key{n}": n for n in range(size)}, changes=files)
        overviews = ("/", "/unknown/", "/history/", "/history/?q=refund", "/standing/", "/insights/")
        calls = (latest.url, wide.url, f"{wide.url}changes/", f"{wide.url}standing/?digest={wide.digest}")
        for page in (*overviews, f"/runs/{run.id}/", *calls):
            rows.cached_gists.clear()
            with CaptureQueriesContext(connection) as captured:
                assert browser.get(page).status_code == 200
            counts.append(len(captured))
        return counts

    assert queries(2) == queries(5)
