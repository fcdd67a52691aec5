"""The protocol's steps taken one by one, as an adapter takes them."""

import pytest

from secondkey_client._http.drivers import BlockingDriver
from secondkey_client._http.settings import load_settings
from secondkey_client._http.wire import ApiSession
from secondkey_client._protocol.request import Proposal
from secondkey_client._protocol.run import RunProtocol
from tests.client.harness import counting

pytestmark = pytest.mark.once


@pytest.fixture
def settings(desk):
    return load_settings(desk.url, desk.runner_token, retry_seconds=10)


@pytest.fixture
def drive(settings):
    return BlockingDriver(settings).drive


@pytest.fixture
def run(settings, drive):
    run = RunProtocol(ApiSession(settings), "job", {}, on_wait=None)
    drive(run.open())
    return run


def test_calls_without_an_id_share_one_request_and_the_loser_gets_its_result(run, drive, desk):
    refund = counting("refund")
    winner, loser = (run.begin(Proposal(tool="refund", arguments={"n": 1})) for _ in range(2))
    assert drive(winner.submit(claim=False)).id == drive(loser.submit(claim=False)).id
    desk.approve(winner.outcome)
    assert drive(loser.wait()).status == "approved"

    assert drive(winner.claim()).arguments == {"n": 1}
    assert drive(loser.claim()) is None
    drive(winner.record(drive(winner.execute(refund))))
    assert drive(loser.finish(refund)).result == {"did": {"n": 1}}
    assert len(refund.calls) == 1


def test_no_order_of_steps_runs_a_tool_without_a_grant_or_twice(run, drive):
    lookup = counting("lookup")
    call = run.begin(Proposal(tool="lookup", arguments={}, call_id="one"))
    assert drive(call.submit(claim=False)).status == "approved"
    with pytest.raises(RuntimeError, match="without a grant"):
        drive(call.execute(lookup))
    drive(call.claim())
    drive(call.execute(lookup))
    for step in (call.execute(lookup), call.claim(), call.submit(claim=True), call.finish(lookup)):
        with pytest.raises(RuntimeError, match="only its receipt"):
            drive(step)
    assert len(lookup.calls) == 1
