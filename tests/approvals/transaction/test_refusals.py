"""What a transition that ends in a domain error leaves behind."""

import pytest

from approvals.models import ApprovalRequest
from approvals.states import Status
from approvals.transaction.lock import locked
from audit.events import POLICY
from core.errors import Forbidden


def cancel_and_refuse(request):
    with locked(ApprovalRequest.objects.get(pk=request.id)) as (tx, row):
        tx.close(row, Status.CANCELLED, by=POLICY, cause="half of a transition")
        tx.flush()
        raise Forbidden("The other half is not allowed.")


def test_a_write_before_a_refusal_is_undone(acme):
    request = acme.agent.ask()
    with pytest.raises(Forbidden):
        cancel_and_refuse(request)
    assert (acme.agent.read(request).status, acme.event_names(request)) == ("pending", ["approval.requested"])


def test_a_deadline_that_the_lock_applied_outlives_a_refusal_and_the_later_write_does_not(acme, clock):
    run = acme.agent.open_run()
    overdue = acme.agent.submit(run)
    clock.advance(400)
    request = acme.agent.submit(run)
    clock.advance(400)
    with pytest.raises(Forbidden):
        cancel_and_refuse(request)
    assert [ApprovalRequest.objects.get(pk=each.id).status for each in (overdue, request)] == ["expired", "pending"]
    assert acme.event_names()[-1] == "approval.expired"
    assert acme.bo.approve(request).status == "approved"
