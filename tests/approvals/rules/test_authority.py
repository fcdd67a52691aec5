"""What a change of policy does to a call that is already running."""

import asyncio

import pytest

from approvals import sweeps
from secondkey_client import AsyncClient
from tests.support.gate import at_once, rule
from tests.support.workspace import RUNNERS

pytestmark = pytest.mark.once

TWO = {"rules": [rule(team="finance", quorum=2)]}


def level(name):
    return {"rules": [rule(level=name)]}


def schema(kind):
    return {"tools": [{"name": "refund", "schema": {"properties": {"amount": {"type": kind}}}}]}


CHANGES = {
    "notify to allow": (level("notify"), level("allow"), "running"),
    "allow to notify": (level("allow"), level("notify"), "running"),
    "review to allow": (level("review"), level("allow"), "running"),
    "a smaller quorum": (TWO, {"rules": [rule(team="finance")]}, "running"),
    "a team that its approver is in": (level("review"), {"rules": [rule(team="finance")]}, "running"),
    "a schema that it fits": (level("allow"), schema("integer"), "running"),
    "allow to review": (level("allow"), level("review"), "unknown"),
    "allow to deny": (level("allow"), level("deny"), "unknown"),
    "a larger quorum": (level("review"), TWO, "unknown"),
    "a team that its approver is not in": (level("review"), {"rules": [rule(team="legal")]}, "unknown"),
    "a passkey that nobody signed with": (level("review"), {"rules": [rule(passkey=True)]}, "unknown"),
    "a schema that it breaks": (level("allow"), schema("string"), "unknown"),
    "its runner is disabled": (level("allow"), {"runners": [RUNNERS[0] | {"enabled": False}]}, "unknown"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_only_a_loss_of_authority_stops_a_running_call(acme, change):
    before, after, status = CHANGES[change]
    acme.apply(**before)
    swept, repeated = requests = [acme.agent.ask("refund", {"amount": amount}) for amount in (1, 2)]
    for request in requests:
        for voter in (acme.bo, acme.cy):
            voter.approve(request)
        assert acme.agent.claim(request).status == "running"
    acme.apply(**after)

    assert bool(acme.agent.claim(repeated).get("grant")) == (status == "running")
    sweeps.run_pass()
    assert [acme.bo.read(each).status for each in (swept, repeated)] == [status] * 2


def test_an_async_tool_runs_to_its_end_when_its_rule_is_relaxed_halfway(acme):
    acme.apply(**level("notify"))

    def relax():
        acme.apply(**level("allow"))
        sweeps.run_pass()
        return [each["status"] for each in acme.bo.get("/approvals").results]

    async def refund(amount):
        return await asyncio.to_thread(lambda: at_once(relax)[0])

    async def agent():
        async with AsyncClient(url=acme.url, token=token).run("transfer") as run:
            return await run.call(refund, {"amount": 1})

    token = acme.agent.token
    outcome = asyncio.run(agent())
    assert (outcome.status, outcome.result) == ("succeeded", ["running"])
