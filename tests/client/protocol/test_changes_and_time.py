"""A reviewer asks for changes, or gives more time, while the client waits."""

from datetime import datetime

import pytest

from tests.client.harness import counting
from tests.support.gate import later

pytestmark = pytest.mark.once


def test_a_script_is_sent_back_asks_again_and_waits_past_the_first_deadline(agent, desk, clock):
    refund, moved = counting("refund"), []

    def review(asked):
        if len(desk.requests()) < 3:
            return desk.send_back(asked, "Only 40.")
        moved.append(desk.api.act({"id": asked.id}, "extend", expires_at=later(clock, 3600)))
        clock.advance(3000)
        return desk.approve(asked)

    with agent.run(on_wait=review, on_deny="fail") as run:
        first, same, changed = [run.call(refund, {"amount": amount}) for amount in (120, 120, 40)]
    assert [(each.status, each.retry, each.reason) for each in (first, same)] == [("denied", True, "Only 40.")] * 2
    assert (first.id != same.id, "ask again" in first.message) == (True, True)
    assert (changed.ok, changed.retry, refund.calls) == (True, False, [{"amount": 40}])
    assert changed.expires_at == datetime.fromisoformat(moved[0].expires_at)
