from approvals.models import ResumeCommand
from core import clock as server_clock
from tests.support.gate import approved, on_run, rule, running


def ids(rows):
    return [row["id"] for row in rows]


def every_page(api, page):
    yield from page.results
    if page.next:
        yield from every_page(api, api.get(page.next))


def test_a_list_is_newest_first_and_its_filters_combine(acme):
    run = acme.agent.open_run()
    a, b, c, d = acme.agent.submit(run), acme.agent.submit(run, "wipe"), approved(acme, run), acme.other.ask()
    assert ids(acme.vi.get("/approvals", status="", run="", tool="").results) == ids([d, c, b, a])
    assert ids(acme.vi.get("/approvals", run=run.id, tool="refund").results) == ids([c, a])
    assert ids(acme.agent.get("/approvals", status="pending", tool="refund").results) == ids([a])


def test_paging_keeps_its_filter_and_neither_skips_nor_repeats_rows_of_one_instant(acme, monkeypatch):
    instant = server_clock.now()
    monkeypatch.setattr(server_clock, "now", lambda: instant)
    run = acme.agent.open_run()
    wanted = [acme.agent.submit(run, name) for name in ["refund", "wipe"] * 6][::2]
    first = acme.bo.get("/approvals", tool="refund", limit=2)
    acme.bo.deny(first.results[0])
    assert (len(first.results), sorted(ids(every_page(acme.bo, first)))) == (2, sorted(ids(wanted)))
    assert acme.bo.get("/approvals", tool="refund", limit=6).next is None


def test_a_list_treats_overdue_rows_as_ended_however_many_there_are(acme, clock):
    claimed = running(acme)
    for _ in range(25):
        acme.agent.ask()
    clock.advance(601)
    assert [row["code"] for row in acme.bo.get("/approvals", status="expired").results] == ["approval_expired"] * 25
    assert acme.bo.pending() == acme.bo.get("/approvals", status="running").results == []
    assert ids(acme.bo.get("/approvals", status="unknown").results) == [claimed.id]


def test_people_get_a_redacted_preview_and_never_the_secrets(acme):
    token, url = "ghp_" + "a1B2" * 9, "https://me:url-secret-9@example.com/path"
    text = f"use {token} at {url}"
    changes = [{"path": "a", "before": None, "after": text}]
    request = acme.agent.ask("refund", {"password": "plain-secret", "note": text}, prompt=text, changes=changes)
    conflict = acme.bo.approve(request, digest="wrong").approval
    for shown in map(str, (acme.vi.read(request), acme.vi.pending(), conflict)):
        assert "example.com/path" in shown
        assert not [secret for secret in (token, "url-secret-9", "plain-secret") if secret in shown]


def test_a_resume_is_listed_from_the_decision_until_it_is_acknowledged(acme):
    run = acme.agent.open_run("job", resumable=True)
    request = acme.agent.submit(run, call_id="x")
    assert acme.agent.get("/resumes") == {"results": [], "next": None}
    acme.bo.approve(request)
    (command,) = acme.agent.get("/resumes").results
    about = {"run": run.id, "run_key": "job", "run_status": "running", "approval": request.id, "call_id": "x"}
    decided = {"decision": acme.agent.read(request).decision, "reconciled_by": None}
    assert command == {"id": command["id"], "status": "approved", **about, **decided}
    assert acme.agent.get("/resumes").results == [command]
    assert [acme.agent.post(f"/resumes/{command['id']}/ack").http for _ in range(2)] == [200, 200]
    assert acme.agent.get("/resumes").results == []


def test_a_resume_is_owed_only_for_leaving_pending_or_being_reconciled(acme, clock):
    acme.apply(rules=[rule(level="allow", tools=["lookup"])])
    run = acme.agent.open_run(resumable=True)
    approved(acme)
    lookup = acme.agent.receipt(running(acme, run, "lookup"), "unknown")
    assert not ResumeCommand.objects.exists()
    acme.bo.act(lookup, "reconcile", outcome="failed", note="Checked.")
    acme.bo.deny(acme.agent.submit(run, "wipe"))
    acme.agent.submit(run)
    clock.advance(601)
    assert acme.agent.get("/resumes").results[-1]["status"] == "expired"
    acme.agent.submit(run)
    on_run(acme.bo, run, "end", status="cancelled")
    owed = list(every_page(acme.agent, acme.agent.get("/resumes", limit=3)))
    assert [each["status"] for each in owed] == ["failed", "denied", "expired", "cancelled"]
    assert {each["run_status"] for each in owed} == {"cancelled"}
