import html
import re

import pytest

from secondkey.operations import doctor
from tests.support.admin import Admin, text_of
from tests.support.portal import Html, Visitor
from workspaces.models import Rule, Runner

RUNNERS = [{"name": "agent", "tools": ["*"], "observe": True}, {"name": "other", "tools": ["*"]}]
RULES = [
    {"name": "no wirés", "tools": ["wire"], "level": "deny", "message": "Open a ticket."},
    {"name": "lookups", "tools": ["lookup"], "level": "allow"},
    {"name": "No wirés", "tools": ["lookup"], "level": "deny", "observe": True},
]


def test_insights_lead_from_each_rule_to_the_calls_that_it_would_have_stopped(acme):
    acme.apply(runners=RUNNERS, rules=RULES)
    wires = [acme.agent.ask("wire", {"n": n}) for n in range(2)]
    lookup, refund = acme.other.ask("lookup"), acme.agent.ask("refund")
    acme.other.ask("wire")
    vi = Visitor(acme, "vi")

    page = vi.get("/insights/").text
    assert "Policy holds and denies nothing for agent." in page
    links = re.findall(r'<a href="([^"]*status=would_[^"]*)">(\d+) call', page)
    found = [
        (int(count), {each for each in Html(vi.get(html.unescape(link))).values("href") if "/requests/" in each})
        for link, count in links
    ]
    assert found == [(len(calls), {f"/requests/{each.id}/" for each in calls}) for calls in (wires, [refund], [lookup])]

    shown = Html(vi.get(wires[0].url)).text
    assert "agent (observed) asks to run" in shown
    assert "would have been denied by rule no wirés" in shown
    assert vi.get("/history/").text.count(">Observed<") == 3
    assert "Observed" in Html(vi.get(f"/runs/{refund.run}/")).text


def test_admin_tries_and_replays_what_is_only_observed(acme):
    acme.apply(runners=RUNNERS, rules=RULES)
    acme.agent.ask("wire")
    admin, workspace = Admin(acme, "ad"), str(acme.workspace.pk)

    tried = text_of(admin.submit("/admin/try/", workspace=workspace, tool="wire", runner="agent"))
    assert "This runner is observed" in tried
    assert "Open a ticket." in tried
    tried = text_of(admin.submit("/admin/try/", workspace=workspace, tool="lookup"))
    assert "it would get deny from No wirés" in tried

    def replay(row, **fields):
        path = f"/admin/workspaces/{row._meta.model_name}/{row.pk}/change/"
        return text_of(admin.submit(path, to="replay/", **fields))

    assert "1 denied call would have been allowed with nothing observed" in replay(
        Rule.objects.get(name="no wirés"), level="allow"
    )
    enforced = replay(Runner.objects.get(name="agent"), observe="")
    assert "1 allowed call would have been denied." in enforced
    assert "1 waiting request would go stale" in enforced


@pytest.mark.once
def test_an_observed_runner_is_marked_outside_the_portal_too(acme):
    acme.apply(runners=RUNNERS, rules=RULES)
    run = acme.agent.open_run()
    acme.agent.submit(run, "wire")
    assert (run.observed, acme.other.open_run().observed) == (True, False)
    [warning] = [each.text for subject, each in doctor.examine() if subject == "policy"]
    assert "Runner agent is observed" in warning
    admin = Admin(acme, "ad")
    for path in ("runs/run", "approvals/approvalrequest"):
        assert "agent (observed)" in text_of(admin.get(f"/admin/{path}/"))
    assert admin.get("/admin/workspaces/runner/").text.count('"badge observed"') == 1
