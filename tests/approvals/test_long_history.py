"""The indexes of requests are kept small, and still spare each lookup the history."""

from secrets import token_hex
from uuid import uuid4

import pytest

from approvals.actions import submit
from approvals.content.calls import Call
from approvals.models import ApprovalRequest
from approvals.queries import current, history
from approvals.states import Status
from core import clock, statements
from tests.approvals.test_many_pending import MANY, analyse, copy
from tests.support.gate import rule
from tests.support.portal import Html, Visitor
from tests.support.rows_read import rows_read


def finished(acme, **options):
    acme.apply(rules=[rule("harmless", "allow", tools=["lookup"], when="!has(args.wipe)")])
    asked = acme.agent.receipt(acme.agent.ask("lookup", {}, claim_id="c", **options), claim_id="c")
    return ApprovalRequest.objects.get(pk=asked.id, status="succeeded")


@pytest.mark.parametrize("all_the_same", [False, True])
def test_no_lookup_by_fingerprint_claim_or_status_reads_the_finished_calls(acme, all_the_same):
    like, waiting = finished(acme), ApprovalRequest.objects.get(pk=acme.agent.ask().id)
    statements.insert(
        copy(like, id=uuid4(), call_id=str(n), claim_hash=token_hex(), fingerprint=fingerprint)
        for n in range(MANY)
        for fingerprint in [like.fingerprint if all_the_same else token_hex()]
    )
    analyse()

    def call(**ids):
        assert submit.submit(like.run, submit.Submission(Call("lookup", {}), **ids), by=like.runner).request

    def listed(status):
        return lambda: history.page(current.with_status(visible, status, clock.now()), size=5, before=None)

    visible = ApprovalRequest.objects.filter(workspace=like.workspace_id)
    lookups = {
        "call": lambda: call(call_id=token_hex()),
        "call without an id": lambda: call(claim_id=token_hex()),
        "lookalikes": lambda: list(history.lookalikes(waiting)),
        "any lookalikes": lambda: history.with_lookalikes([waiting]),
        # SQLite pages through a status that a deadline can bring about in the order of all requests.
        **{status.value: listed(status) for status in Status if status not in (Status.UNKNOWN, Status.EXPIRED)},
        "unknown": current.with_status(visible, Status.UNKNOWN, clock.now()).count,
        "a scan": ApprovalRequest.objects.filter(tool__contains="x").count,
    }
    # The least of a few, as the server's own threads read too.
    slow = [name for name, work in lookups.items() if min(rows_read(work) for _ in range(2)) > MANY / 3]
    assert slow == ["a scan"]


@pytest.mark.once
def test_an_allowed_calls_row_keeps_little_and_its_page_still_shows_the_rule_as_it_was(acme):
    request = finished(acme, twin_group="twins")
    assert (request.rules, request.twin_group) == ([{"name": "harmless", "level": "allow", "error": None}], None)
    acme.apply(rules=[])
    assert "!has(args.wipe)" in Html(Visitor(acme, "bo").get(request.url)).text
