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


def test_what_a_crash_leaves_open_cannot_be_claimed_and_is_swept(acme, batches, monkeypatch):
    monkeypatch.setattr(lock, "_cancel_the_rest", lambda *_: None)
    run, requests = filled(acme)
    on_run(acme.agent, run, "end", status="cancelled")
    assert stored(*requests) == ["cancelled"] * 3 + ["approved"] * 4
    assert acme.agent.claim(requests[-1]).problem == (409, "not_claimable")
    sweeps.run_pass()
    assert stored(*requests) == ["cancelled"] * OPEN
