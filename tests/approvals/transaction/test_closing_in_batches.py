"""A run can have any number of requests open. No one transaction closes them all, which would hold up everyone."""

from datetime import timedelta

import pytest

from approvals import sweeps
from approvals.transaction import lock, outbox
from core.clock import rfc3339
from tests.support.gate import on_run, run_status, stored

OPEN = 7


@pytest.fixture
def acme_keys():
    return {"default": "allow"}


@pytest.fixture
def batches(monkeypatch):
    """How many requests each transaction has closed."""
    sizes, store = [], outbox.store

    def counting(events, policy):
        closed = sum(each.name in ("approval.cancelled", "approval.stale", "approval.expired") for each in events)
        sizes.extend([closed] if closed else [])
        store(events, policy)

    monkeypatch.setattr(lock, "CLOSED_AT_ONCE", 3)
    monkeypatch.setattr(outbox, "store", counting)
    return sizes


def filled(acme, **options):
    run = acme.agent.open_run(**options)
    return run, [acme.agent.submit(run, arguments={"amount": n}) for n in range(OPEN)]


@pytest.mark.parametrize(
    ("action", "body", "status"), [("end", {"status": "cancelled"}, "cancelled"), ("restart", {"attempt": 2}, "stale")]
)
def test_all_are_closed_by_the_time_of_the_answer(acme, batches, action, body, status):
    run, requests = filled(acme)
    assert on_run(acme.agent, run, action, **body).http == 200
    assert (stored(*requests), batches) == ([status] * OPEN, [3, 3, 1])


def test_a_claim_waits_until_all_that_are_overdue_have_expired(acme, batches, clock):
    run, requests = filled(acme, deadline=rfc3339(clock.now() + timedelta(seconds=30)))
    clock.advance(31)
    assert acme.agent.claim(requests[-1]).problem == (409, "not_claimable")
    assert (stored(*requests), batches) == (["expired"] * OPEN, [3, 3, 1])
    assert run_status(acme.agent, run) == "abandoned"


def test_an_expiry_that_fails_the_run_cancels_none_that_are_overdue(acme, batches, clock):
    _, requests = filled(acme, on_deny="fail")
    clock.advance(10**6)
    sweeps.run_pass()
    assert stored(*requests) == ["expired"] * OPEN


@pytest.mark.parametrize("finisher", ["sweep", "repeat"])
def test_what_a_failure_leaves_open_cannot_be_claimed_and_is_closed_later(acme, batches, monkeypatch, finisher):
    run, requests = filled(acme)
    with monkeypatch.context() as patch:
        patch.setattr(lock, "_cancel_the_rest", lambda *_: 1 / 0)
        assert on_run(acme.agent, run, "end", status="cancelled").http == 200
    assert stored(*requests) == ["cancelled"] * 3 + ["approved"] * 4
    assert acme.agent.claim(requests[-1]).problem == (409, "not_claimable")
    sweeps.run_pass() if finisher == "sweep" else on_run(acme.agent, run, "end", status="cancelled")
    assert stored(*requests) == ["cancelled"] * OPEN
