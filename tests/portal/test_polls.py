"""An unchanged poll is answered without its view, and must still notice all that its page shows."""

from datetime import timedelta
from functools import partial

import pytest
from django.contrib.sessions.models import Session
from django.db import connection, transaction
from django.test import Client
from django.utils import timezone
from playwright.sync_api import expect

from approvals.actions import standing
from approvals.models import ApprovalRequest, InboxCounter
from approvals.queries import probes
from approvals.queries.inbox import inbox_of, next_escalation
from approvals.rules import escalation
from approvals.transaction import rewinds
from approvals.transaction.lock import locked
from audit.events import COMMAND_LINE
from secondkey.portal import live
from secondkey.portal.views import notifications
from tests.approvals.test_many_pending import analyse, pile_up
from tests.support.accounts import enrol
from tests.support.personal import agent_of, members_with
from tests.support.portal import Html, Visitor
from tests.support.rows_read import rows_read
from tests.support.workspace import MEMBERS, RUNNERS
from workspaces import accounts
from workspaces.policy import snapshot

HTMX = {"HX-Request": "true"}
RULES = [
    {"name": "reads", "tools": ["read"], "level": "allow", "execution_seconds": 30},
    {"name": "refunds", "tools": ["refund"], "level": "review", "editable": True, "standing": True},
    {"name": "two", "tools": ["two"], "level": "review", "quorum": 2},
    {"name": "soon", "tools": ["soon"], "level": "review", "review_seconds": 20},
    {"name": "a", "tools": ["up"], "level": "review", "team": "ops", "escalate_to": "legal", "escalate_seconds": 10},
    {"name": "b", "tools": ["up"], "level": "review", "team": "ops", "escalate_to": "finance", "escalate_seconds": 40},
]


@pytest.fixture
def acme_keys():
    return {"rules": RULES, "runners": [*RUNNERS, {"name": "coding", "tools": ["*"], "personal": True}]}


@pytest.fixture
def tab(monkeypatch):
    views, respond = [], live.respond
    monkeypatch.setattr(live, "respond", lambda *given, **named: views.append(1) or respond(*given, **named))

    class Tab:
        def __init__(self, visitor, page):
            self.visitor = visitor
            self._follow(visitor.get(page))

        def poll(self):
            return self.visitor.get(self.address, headers=HTMX)

        def is_idle(self):
            """Whether a poll is empty, and did not reach its view."""
            views.clear()
            return self.poll().status_code == 204 and not views

        def news(self):
            """The text of the update that must be waiting."""
            answer = self.poll()
            assert answer.status_code == 200
            self._follow(answer)
            return " ".join(Html(answer).text.split())

        def _follow(self, answer):
            self.address = Html(answer).values("hx-get")[-1 if "<html" in answer.text else 0]
            assert self.poll().status_code == 204
            assert self.is_idle()

    return Tab


def test_the_inbox_notices_each_change_to_what_waits_and_no_allowed_call(acme, globex, tab, tool):
    inbox = tab(Visitor(acme, "bo"), "/")
    acme.agent.execute(acme.agent.ask("read"), tool)
    globex.agent.ask()
    assert inbox.is_idle()
    two = acme.agent.ask("two")
    assert "0 of 2 votes" in inbox.news()
    acme.cy.approve(two)
    assert "1 of 2 votes" in inbox.news()
    asked = acme.agent.ask("refund", {"amount": 1})
    inbox.news()
    acme.cy.edit(asked, {"amount": 2})
    assert "Edited" in inbox.news()
    acme.cy.act(asked, "extend", expires_at=asked.start_by)
    inbox.news()
    acme.cy.deny(asked)
    assert "refund" not in inbox.news()
    lost = acme.agent.ask("read", {"n": 1}, claim_id="claim")
    acme.agent.receipt(lost, "unknown")
    assert "Unknown outcomes 1" in inbox.news()
    acme.cy.act(lost, "reconcile", outcome="failed", note="Checked.")
    assert "Unknown outcomes 1" not in inbox.news()
    acme.cy.post("/pauses", reason="An incident.")
    assert "An incident." in inbox.news()
    acme.apply(members=members_with("bo", roles=["viewer"]))
    assert "Waiting for me" not in inbox.news()


def test_polls_notice_what_the_clock_alone_changes_with_the_sweeps_stopped(acme, tab, clock):
    bo, rising, soon = Visitor(acme, "bo"), acme.agent.ask("up"), acme.agent.ask("soon")
    inbox, page, expiring = tab(bo, "/"), tab(bo, rising.url), tab(bo, soon.url)
    running = acme.agent.ask("read", claim_id="claim")
    assert inbox.is_idle()
    clock.advance(11)
    assert "escalated to legal" in page.news()
    assert [inbox.poll().status_code, expiring.is_idle()] == [204, True]
    clock.advance(10)
    assert "soon" not in Html(inbox.poll()).text
    assert "Expired" in expiring.news()
    inbox = tab(bo, "/")
    clock.advance(10)
    assert "Unknown outcomes 1" in Html(inbox.poll()).text
    inbox = tab(bo, "/")
    clock.advance(10)
    assert "Waiting for me" in inbox.news()
    assert "escalated to finance" in page.news()

    lapsing = acme.agent.submit(acme.agent.open_run(), "read", {"n": 2}, claim_id="claim")
    run, call = tab(bo, f"/runs/{lapsing.run}/"), tab(bo, running.url)
    clock.advance(31)
    assert "unknown" in Html(run.poll()).text.lower()
    acme.agent.receipt(running, "succeeded")
    assert "Succeeded" in call.news()


def test_a_sweep_that_records_one_escalation_during_a_poll_does_not_hide_the_next(acme, clock):
    asked, queries = ApprovalRequest.objects.get(pk=acme.agent.ask("up").id), []
    clock.advance(11)

    def sweep_before_the_second(execute, *query):
        queries.append(query)
        if len(queries) == 2:
            with locked(asked) as (tx, request):
                escalation.record_due(tx, request)
        return execute(*query)

    with connection.execute_wrapper(sweep_before_the_second):
        assert next_escalation(acme.workspace.id, clock.now()) == asked.created_at + timedelta(seconds=40)
    assert "review.escalated" in acme.event_names()


def test_a_request_s_page_follows_its_twins_also_where_many_wait(acme, tab, monkeypatch):
    monkeypatch.setattr(probes, "_FEW_LOOKALIKES", 0)
    page = tab(Visitor(acme, "bo"), acme.agent.ask().url)
    twin = acme.agent.ask()
    assert "An identical call" in page.news()
    for step in (acme.cy.approve, acme.agent.claim, acme.agent.receipt):
        step(twin)
        page.news()


def test_a_request_s_page_and_its_run_s_follow_the_call_its_twins_and_its_standing_approval(acme, tab, clock):
    bo, asked = Visitor(acme, "bo"), acme.agent.ask()
    page, run = tab(bo, asked.url), tab(bo, f"/runs/{asked.run}/")
    acme.agent.ask("two")
    assert page.is_idle()
    assert run.is_idle()
    twin = acme.agent.ask()
    assert "An identical call" in page.news()
    acme.cy.approve(twin)
    page.news()
    acme.agent.claim(twin)
    page.news()
    stored = ApprovalRequest.objects.get(pk=asked.id)
    made = standing.make(stored, by=acme.member("bo"), digest=asked.digest, seconds=3600)
    assert all("Approved" in each.news() for each in (page, run))
    standing.revoke(made, by=acme.member("bo"))
    assert "has ended" in page.news()
    acme.agent.claim(asked)
    assert all("Running" in each.news() for each in (page, run))
    denied = acme.agent.submit(acme.agent.get(f"/runs/{asked.run}"), "two")
    assert "two" in run.news()
    acme.cy.deny(denied)
    held = tab(bo, denied.url)
    clock.advance(301)
    assert "Lift the hold" not in held.news()


def test_a_reviewer_who_sees_part_of_a_run_follows_that_part_alone(acme, tab):
    agent = agent_of(acme, "vi")
    opened = agent.open_run()
    asked = agent.submit(opened, "two")
    run = tab(Visitor(acme, "bo"), f"/runs/{opened.id}/")
    agent.submit(opened, "read")
    assert run.is_idle()
    acme.cy.approve(asked)
    assert "cy@example.com" in run.news()


def test_a_poll_is_for_its_own_session_and_ends_with_it(acme, tab, clock):
    acme.agent.ask()
    inbox = tab(Visitor(acme, "bo"), "/")
    assert Visitor(acme, "vi").get(inbox.address, headers=HTMX).status_code == 200
    assert Visitor(acme).get(inbox.address, headers=HTMX).status_code == 401
    endings = [
        lambda: Session.objects.all().delete(),
        lambda: Session.objects.update(expire_date=timezone.now()),
        lambda: accounts.set_password(acme.member("bo").user, "another long password", by=COMMAND_LINE),
        lambda: enrol(Visitor(acme, "bo")),
    ]
    for end in endings:
        inbox = tab(Visitor(acme, "bo"), "/")
        end()
        assert inbox.poll().status_code == 401


def test_no_poll_is_answered_after_a_sign_out_a_removal_or_a_new_sign_in_rule(acme, tab):
    asked, notices = acme.agent.ask(), "/notifications/?workspace=acme"
    endings = {
        "bo": lambda visitor: visitor.post("/accounts/logout/"),
        "cy": lambda _: acme.apply(members=[each for each in MEMBERS if each["email"] != "cy@example.com"]),
        "ana": lambda _: acme.apply(require_totp=True),
    }
    for name, end in endings.items():
        visitor = Visitor(acme, name)
        addresses = [notices, *(tab(visitor, page).address for page in ("/", asked.url, f"/runs/{asked.run}/"))]
        assert visitor.get(notices, headers=HTMX).json()["waiting"]
        headers = HTMX | {"Cookie": f"secondkey_session={visitor.http.cookies['secondkey_session']}"}
        end(visitor)
        assert {visitor.get(each, headers=headers).status_code for each in addresses} <= {401, 403, 404}, name


def test_a_rewind_is_noticed_though_the_inbox_s_count_of_changes_is_back_where_it_was(acme, tab):
    asked, inbox = acme.agent.ask(), tab(Visitor(acme, "bo"), "/")
    counted = list(InboxCounter.objects.all())
    acme.cy.deny(asked)
    InboxCounter.objects.all().delete()
    InboxCounter.objects.bulk_create(counted)
    rewinds.accept(voided=True)
    assert "refund" not in inbox.news()


def test_notifications_are_read_again_only_after_a_change(acme, monkeypatch):
    reads, waiting_for, bo = [], notifications._waiting_for, Visitor(acme, "bo")
    monkeypatch.setattr(notifications, "_waiting_for", lambda member: reads.append(1) or waiting_for(member))

    def waiting(visitor):
        return [each["id"] for each in visitor.get("/notifications/?workspace=acme", headers=HTMX).json()["waiting"]]

    first = acme.agent.ask()
    assert (waiting(bo), waiting(bo), len(reads)) == ([first.id], [first.id], 1)
    assert waiting(Visitor(acme, "vi")) == []
    second = acme.agent.ask("two")
    assert waiting(bo) == [second.id, first.id]


@pytest.mark.postgresql
def test_a_change_that_commits_late_is_noticed_and_holds_up_no_other(acme, tab):
    slow, quick, inbox = acme.agent.ask("two"), acme.agent.ask(), tab(Visitor(acme, "bo"), "/")
    cy = acme.cy
    with transaction.atomic(), connection.cursor() as cursor:
        later = "expires_at + interval '1 hour'"
        cursor.execute(
            f"UPDATE approvals_approvalrequest SET expires_at = {later}, due_at = {later} WHERE id = %s", [slow.id]
        )
        assert cy.deny(quick).status == "denied"
        inbox.news()
    inbox.news()
    assert InboxCounter.objects.count() == 2


def test_with_many_pending_an_unchanged_poll_reads_no_more_and_the_inbox_reads_each_once(acme):
    def reads_with(more):
        pile_up(asked, more, in_its_run=True)
        analyse()
        twin = ApprovalRequest.objects.exclude(pk=asked.id).first()
        addresses = [Html(browser.get(page)).values("hx-get")[0] for page in ("/", twin.url, f"/runs/{asked.run}/")]

        def poll():
            assert {browser.get(each, headers=HTMX).status_code for each in addresses} == {204}

        poll()
        # The least of a few, as the server's own threads read too.
        return [min(rows_read(work) for _ in range(3)) for work in (poll, partial(browser.get, "/"), one_pass)]

    asked, browser = acme.agent.ask(), Client(HTTP_HOST="localhost")
    browser.force_login(acme.member("au").user)
    one_pass = partial(inbox_of, acme.member("au"), snapshot.current(acme.workspace.id), timezone.now())
    polled, loaded, passed = (after - before for before, after in zip(reads_with(600), reads_with(1000), strict=True))
    assert polled < 300 < loaded < 1.5 * passed


@pytest.mark.once
def test_a_hidden_tab_skips_its_polls_and_catches_up_when_it_is_shown(acme, visit):
    page = visit("bo")
    page.evaluate("""() => {
        Object.defineProperty(document, "hidden", { value: true, configurable: true });
        document.addEventListener("htmx:beforeRequest", (event) => (window.skipped ||= event.defaultPrevented));
    }""")
    page.wait_for_function("() => window.skipped")
    acme.agent.ask()
    sent = page.evaluate("""() => {
        let sent = false;
        document.addEventListener("htmx:beforeSend", () => (sent = true));
        delete document.hidden;
        document.dispatchEvent(new Event("visibilitychange"));
        return sent;
    }""")
    assert sent
    expect(page).to_have_title("(1) Inbox · Secondkey")
