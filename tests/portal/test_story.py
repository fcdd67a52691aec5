"""Every page gives the same account of a call."""

import csv
import re

import pytest

from secondkey.operations import restoring
from tests.portal.test_insights import table
from tests.portal.test_lists import listed
from tests.support import store
from tests.support.gate import rule, running
from tests.support.portal import Html, Visitor


def words(answer):
    assert answer.status_code == 200
    return " ".join(Html(answer).text.split())


def accounts(auditor, request):
    """The text of the request's page, its run's page, the history, the audit list and the CSV."""
    pages = (request.url, f"/runs/{request.run}/", f"/history/?q={request.id}", f"/audit/?approval={request.id}")
    return [words(auditor.get(page)) for page in (*pages, f"/audit/selection.csv?approval={request.id}")]


def time_of(acme, request, name):
    return next(each["at"] for each in acme.events() if (each["approval"], each["event"]) == (request.id, name))


def time_after(label, answer):
    return re.search(rf'{label}.*?<time datetime="(.*?)"', answer.text, re.DOTALL)[1]


def test_a_settled_outcome_keeps_its_start_its_finding_and_its_dispute(acme, clock):
    call = running(acme)
    clock.advance(3600)
    assert acme.bo.act(call, "reconcile", outcome="succeeded", note="The bank shows it.").status == "succeeded"
    auditor = Visitor(acme, "au")
    run_page = auditor.get(f"/runs/{call.run}/")
    for page in (auditor.get(call.url), run_page):
        assert time_after(r"Started\b", page) == time_of(acme, call, "approval.running")
        assert time_after("The bank shows it", page) == time_of(acme, call, "approval.succeeded")
    assert listed(auditor.get("/history/?status=disputed")) == []

    assert acme.agent.receipt(call, "failed").code == "receipt_conflict"
    assert auditor.get(Html(run_page).values("hx-get")[0], headers={"HX-Request": "true"}).status_code == 200
    story = (
        "became unknown: no receipt came in time",
        "bo@example.com settled the unknown outcome, and found that the call to refund succeeded: “The bank shows it.”",
        "agent disputed the settled outcome, and reported that the call failed",
    )
    for account in accounts(auditor, call):
        assert [each for each in story if each not in account] == []
    for page in (call.url, f"/runs/{call.run}/", "/history/", "/unknown/", f"{call.url}evidence/"):
        answer = auditor.get(page)
        assert "Succeeded, but disputed" in words(answer)
        assert [each for each in Html(answer).values("class") if "success" in each] == []
    for status in ("disputed", "was_unknown"):
        assert listed(auditor.get(f"/history/?status={status}")) == [call.id]


def test_a_late_receipt_leaves_the_unknown_outcome_in_the_story_and_in_the_figures(acme, clock):
    acme.apply(rules=[rule(level="allow")])
    late, settled, prompt, unstarted, *_ = calls = [running(acme, None, "refund", {"n": n}) for n in range(5)]
    for each in (prompt, calls[-1]):
        acme.agent.receipt(each)
    acme.agent.receipt(unstarted, "failed", not_run=True)
    clock.advance(3600)
    assert acme.agent.receipt(late).status == "succeeded"
    acme.bo.act(settled, "reconcile", outcome="failed", note="Not paid.")
    auditor = Visitor(acme, "au")
    assert table(auditor)["refund"][-1] == "50%"
    for account in accounts(auditor, late):
        assert "became unknown" in account
        assert "agent reported that the call to refund succeeded" in account
    assert "unknown" not in words(auditor.get(prompt.url)).split("asks to run")[1].lower()
    assert listed(auditor.get("/history/?status=was_unknown")) == [settled.id, late.id]


def test_a_call_that_was_claimed_and_never_started_is_not_said_to_have_run(acme):
    call = acme.agent.receipt(running(acme), "failed", not_run=True)
    for account in accounts(Visitor(acme, "au"), call):
        assert "never started" in account.lower()
        assert not re.search("Started|Ran|reported an error|refund failed", account)


@pytest.mark.parametrize("how", ["rewind", "restore"])
def test_after_the_database_went_back_no_page_claims_to_know_whether_a_call_ran(acme, how):
    approved, waiting = acme.bo.approve(acme.agent.ask(arguments={"n": 1})), acme.agent.ask(arguments={"n": 2})
    if how == "restore":
        restoring.void()
    else:
        go_back = store.dump()
        acme.agent.claim(approved)
        go_back()
        acme.bo.deny(waiting)
    auditor = Visitor(acme, "au")
    for call in (approved, waiting):
        told = accounts(auditor, call)
        assert ["May have run" in each for each in told[:2]] == [True, True]
        assert [each for each in told if re.search("Started|Never ran|claimed the call", each)] == []
        assert [each for each in told if not re.search("went back in time|restored", each)] == []


@pytest.mark.once
def test_whoever_cancelled_a_call_or_its_run_is_named(acme):
    waiting, started, of_a_run = acme.agent.ask("a"), running(acme, None, "b"), acme.agent.ask("c")
    acme.bo.act(waiting, "cancel")
    acme.bo.act(started, "cancel")
    Visitor(acme, "bo").post(f"/runs/{of_a_run.run}/cancel/")
    viewer = Visitor(acme, "vi")
    for call, what in [(waiting, "it"), (started, "it"), (of_a_run, "its run")]:
        assert f"bo@example.com cancelled {what}" in words(viewer.get(call.url))
        assert re.search(f"bo@example.com (cancelled|stopped) {what}", words(viewer.get(f"/runs/{call.run}/")))


def test_both_people_behind_an_approval_are_named_and_found(acme):
    acme.apply(rules=[rule(quorum=2)])
    call = acme.cy.approve(acme.bo.approve(acme.agent.ask()))
    auditor = Visitor(acme, "au")
    request_page, run_page, _, *of_the_log = accounts(auditor, call)
    for account in (request_page, run_page):
        assert "Approved by bo@example.com, cy@example.com" in account
    for account in of_the_log:
        assert "bo@example.com and cy@example.com approved the call to refund" in account
    for actor, count in [("BO@example.com", 1), ("cy@example.com", 1), ("ana@example.com", 0), ("refund", 0)]:
        query = {"actor": actor, "event": "approval.approved"}
        assert auditor.get("/audit/", params=query).text.count('class="sentence"') == count
        assert len(list(csv.DictReader(auditor.get("/audit/selection.csv", params=query).text.splitlines()))) == count


@pytest.mark.once
def test_a_secret_typed_into_a_long_note_is_masked_wherever_the_story_is_told(acme):
    token = "ghp_" + "Typed4Secret" * 3
    call = acme.agent.receipt(running(acme), "unknown")
    acme.bo.act(call, "reconcile", outcome="failed", note=f"{'so ' * 92}{token} <b>bold</b>")
    viewer = Visitor(acme, "vi")
    for page in (call.url, f"/runs/{call.run}/", "/history/"):
        text = words(viewer.get(page))
        assert ("Typed4" in text, "<b>bold</b>" in text) == (False, True)


def test_a_filter_on_a_person_finds_the_calls_that_their_standing_approval_approved(acme):
    acme.apply(rules=[rule(standing=True), rule("free", "allow", ["lookup"])])
    source = acme.agent.ask()
    Visitor(acme, "bo").post(f"{source.url}standing/", digest=source.digest, seconds=3600, free="0")
    assert [acme.agent.ask(tool, {"amount": 1}).status for tool in ("refund", "lookup")] == ["approved"] * 2
    auditor = Visitor(acme, "au")
    for actor, count in [("bo@example.com", 2), ("cy@example.com", 0), ("refund", 0), ("lookup", 0)]:
        listing = auditor.get("/audit/", params={"actor": actor, "event": "approval.approved"})
        assert listing.text.count('class="sentence"') == count, actor


@pytest.mark.once
def test_the_evidence_page_gives_deadlines_as_it_gives_other_times(acme):
    call = acme.agent.receipt(running(acme), "unknown")
    acme.bo.act(call, "reconcile", outcome="failed", note="Not paid.")
    page = words(Visitor(acme, "au").get(f"{call.url}evidence/"))
    assert len(re.findall(r"To be (?:decided|finished) by: [\d-]{10} [\d:]{8} ", page)) == 2
    assert "True" not in page
