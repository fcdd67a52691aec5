"""Races, on the database that does not hide them."""

import contextlib
import threading
from collections import Counter
from functools import partial

import pytest

from approvals import sweeps
from approvals.transaction import lock
from runs import opening
from tests.support.gate import approved, at_once, later, on_run, rule, stored
from tests.support.stages import FIRST, SECOND, staff

pytestmark = [pytest.mark.postgresql, pytest.mark.usefixtures("either_route")]
ROUNDS = range(4)


@pytest.fixture
def race(monkeypatch):
    """`at_once`, where each transaction lingers before its commit for a rival to read what it is changing."""

    def run(*actions):
        everyone, flush = threading.Barrier(len(actions)), lock.Locked.flush

        def linger(tx):
            with contextlib.suppress(threading.BrokenBarrierError):
                everyone.wait(0.1)
            flush(tx)

        with monkeypatch.context() as patch:
            patch.setattr(lock.Locked, "flush", linger)
            return at_once(*actions)

    return run


def entered(acme, request):
    return [name.removeprefix("approval.") for name in acme.event_names(request) if name.startswith("approval.")][1:]


def test_approve_against_deny_ends_denied(acme, race):
    for _ in ROUNDS:
        request = acme.agent.ask()
        approval, denial = race(partial(acme.bo.approve, request), partial(acme.cy.deny, request))
        assert (denial.status, stored(request)) == ("denied", ["denied"])
        assert (approval.http, entered(acme, request)) in [(200, ["approved", "denied"]), (409, ["denied"])]


def test_deny_against_claim_has_one_winner(acme, race):
    for _ in ROUNDS:
        request = approved(acme)
        claim, denial = race(partial(acme.agent.claim, request), partial(acme.cy.deny, request))
        assert (claim.http, denial.http, *stored(request)) in [(200, 409, "running"), (409, 200, "denied")]


def test_approve_against_edit_never_runs_the_edit(acme, race, tool):
    acme.apply(rules=[rule(editable=True)])
    for _ in ROUNDS:
        request = acme.agent.ask()
        approval, edit = race(partial(acme.bo.approve, request), partial(acme.cy.edit, request, {"amount": 9000}))
        assert (approval.code, edit.code) in [(None, "not_pending"), ("digest_mismatch", "approval_pending")]
        acme.agent.execute(request, tool)
    assert {"amount": 9000} not in tool.calls


@pytest.fixture
def race_expiry(race, clock, monkeypatch):
    """The first action takes the lock just in time. The deadline then passes, and the others start."""
    begin = lock.Locked.__init__

    def run(first, *others):
        locked = threading.Event()

        def pass_the_deadline_once_locked(*arguments, **options):
            begin(*arguments, **options)
            if not locked.is_set():
                clock.advance(601)
                locked.set()

        def after_the_deadline(look):
            assert locked.wait(30)
            return look()

        with monkeypatch.context() as patch:
            patch.setattr(lock.Locked, "__init__", pass_the_deadline_once_locked)
            return race(first, *(partial(after_the_deadline, look) for look in others))

    return run


def test_approve_against_expiry_has_one_winner(acme, race_expiry):
    for _ in ROUNDS:
        request = acme.agent.ask()
        rivals = partial(acme.agent.read, request), sweeps.run_pass
        approval, read, _ = race_expiry(partial(acme.bo.approve, request), *rivals)
        assert (approval.status, read.status, entered(acme, request)) == ("approved", "approved", ["approved"])


def test_more_time_against_expiry_has_one_winner(acme, race, race_expiry, clock):
    for _ in ROUNDS:
        request = acme.agent.ask()
        extend = partial(acme.bo.act, request, "extend", expires_at=later(clock, 900))
        rivals = partial(acme.agent.read, request), sweeps.run_pass
        moved, read, _ = race_expiry(extend, *rivals)
        assert (moved.http, read.status, read.expires_at) == (200, "pending", moved.expires_at)
        clock.advance(300)
        late, read, _ = race(partial(acme.bo.act, request, "extend", expires_at=later(clock, 900)), *rivals)
        assert (late.code, read.status, entered(acme, request)) == ("not_pending", "expired", ["expired"])


def test_two_stages_at_once_keep_their_order_and_need_two_people(acme, race):
    acme.apply(members=staff(max=["managers", "finance"]), rules=[FIRST, SECOND])
    for _ in ROUNDS:
        request = acme.agent.ask()
        second, first = race(partial(acme.bo.approve, request), partial(acme.mo.approve, request))
        assert (first.status, second.http, *stored(request)) in [
            ("pending", 403, "pending"),
            ("pending", 200, "approved"),
        ]
        assert acme.event_names(request)[1:3] == ["vote.cast", "review.stage_opened"]
        request = acme.agent.ask()
        assert [each.status for each in race(*[partial(acme.max.approve, request)] * 2)] == ["pending"] * 2
        assert acme.event_names(request)[1:] == ["vote.cast", "review.stage_opened"]


def test_approving_and_submitting_against_the_end_of_the_run_leave_nothing_open(acme, race):
    for _ in ROUNDS:
        run = acme.agent.open_run()
        request, end = acme.agent.submit(run), partial(on_run, acme.agent, run, "end", status="completed")
        approval, ended, late = race(partial(acme.bo.approve, request), end, partial(acme.agent.submit, run))
        assert (approval.http, entered(acme, request)) in [(200, ["approved", "cancelled"]), (409, ["cancelled"])]
        assert (ended.status, late.http in (201, 409)) == ("completed", True)
        assert {row["status"] for row in acme.agent.get("/approvals", run=run.id).results} == {"cancelled"}


def test_two_last_votes_approve_once(acme, race):
    acme.apply(rules=[rule(quorum=2)])
    for first_vote in (False, True) * 2:
        request = acme.agent.ask()
        if first_vote:
            acme.ana.approve(request)
        votes = race(partial(acme.bo.approve, request), partial(acme.cy.approve, request))
        assert {vote.code for vote in votes} == {None, "not_pending" if first_vote else "approval_pending"}
        assert (entered(acme, request), len(acme.agent.read(request).decision["by"])) == (["approved"], 2)


def test_of_16_claimers_one_runs_the_tool(acme, race, tool):
    request = approved(acme)
    replies = race(*[partial(acme.agent.execute, request, tool)] * 16)
    assert Counter(reply.problem for reply in replies) == {(200, None): 1, (409, "not_claimable"): 15}
    assert (len(tool.calls), entered(acme, request)) == (1, ["approved", "running", "succeeded"])


@pytest.mark.parametrize("call_id", ["x", None])
def test_duplicate_submissions_make_one_request_and_one_grant(acme, race, call_id):
    acme.apply(default="allow")
    run = acme.agent.open_run()
    replies = race(*(partial(acme.agent.submit, run, call_id=call_id, claim_id=f"c{n}") for n in range(8)))
    assert Counter((reply.http, bool(reply.get("grant"))) for reply in replies) == {(201, True): 1, (200, False): 7}
    assert len({reply.id for reply in replies}) == 1


def test_duplicate_run_keys_make_one_run(acme, monkeypatch):
    everyone, create = threading.Barrier(8), opening.create_run
    monkeypatch.setattr(opening, "create_run", lambda *arguments: (everyone.wait(30), create(*arguments))[1])
    replies = at_once(*[partial(acme.agent.open_run, "k")] * 8)
    assert Counter(reply.http for reply in replies) == {201: 1, 200: 7}
    assert len({reply.id for reply in replies}) == acme.event_names().count("run.opened") == 1


@pytest.mark.parametrize("cap", ["max_pending_per_run", "max_pending_per_runner"])
def test_a_cap_holds_against_submissions_at_once(acme, race, cap):
    acme.apply(**{cap: 3})
    runs = [acme.agent.open_run("k" if cap == "max_pending_per_run" else None) for _ in range(8)]
    replies = race(*(partial(acme.agent.submit, run) for run in runs))
    assert Counter(reply.http for reply in replies) == {201: 3, 429: 5}
