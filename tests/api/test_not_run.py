"""A receipt for a call that was claimed and never started."""

import pytest


@pytest.mark.once
def test_only_a_failed_call_can_be_said_not_to_have_run(acme):
    request = acme.bo.approve(acme.agent.ask())
    acme.agent.claim(request)
    for outcome in ("succeeded", "unknown"):
        refused = acme.agent.receipt(request, outcome, not_run=True)
        assert (refused.http, refused.field) == (400, "not_run")
    assert acme.agent.receipt(request, "failed", not_run=True).message.startswith("This call did not run")
