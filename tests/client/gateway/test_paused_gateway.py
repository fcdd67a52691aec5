import pytest

from tests.client.gateway.rig import fields, refusal, text
from tests.support.pauses import REASON, paused

pytestmark = pytest.mark.once


def test_a_paused_call_is_refused_with_the_reason_and_an_approved_one_runs_when_it_is_repeated(rig, acme):
    agent = rig.stdio()
    waiting = agent.start("refund", {"amount": 5})
    request = rig.pending()
    with paused(acme):
        rig.approve(request)
        for result in (waiting.result(), agent.call_tool("refund", {"amount": 5}), agent.call_tool("lookup", {})):
            assert (refusal(result), REASON in text(result)) == (("error", "paused"), True)
        assert (rig.upstream.calls, [each["status"] for each in rig.requests()]) == ([], ["approved"])
    result = agent.call_tool("refund", {"amount": 5})
    assert (text(result), fields(result)["id"]) == ("execution 1", request.id)
    assert (text(agent.call_tool("lookup", {})), rig.kept()) == ("execution 2", [])
