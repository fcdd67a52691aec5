"""`secondkey-client mcp`, in front of a server that counts its executions."""

import json
import os
import stat
import time
from datetime import datetime

import pytest
from mcp import MCPError

from tests.client.fault_proxy import FOREVER, FaultProxy, lose_reply, lose_request
from tests.client.gateway.rig import fields, is_shared, refusal, text
from tests.support.gate import later
from tests.support.ports import eventually

pytestmark = pytest.mark.once


def test_the_original_call_gets_the_real_result_or_a_typed_refusal_while_others_go_on(rig, clock):
    agent, exact = rig.stdio(), {"id": 2**53 + 1, "none": None, "deep": [{"none": None}], "self": 1e-7}
    calls = [agent.start("refund", exact) for _ in range(5)]
    eventually(lambda: all(call.progress for call in calls))
    request = rig.pending()
    assert request.url in calls[0].progress[0][2]
    assert text(agent.call_tool("lookup", {})) == "execution 1"
    assert text(agent.call_tool("lookup", {})) == "execution 2"

    rig.approve()
    results = [call.result() for call in calls]
    assert [(each.content[0].text, fields(each)["id"]) for each in results] == [("execution 3", request.id)] * 5
    assert sorted(map(is_shared, results)) == [False, True, True, True, True]
    assert rig.upstream.calls[-1]["arguments"] == exact
    assert rig.upstream.calls[-1]["_meta"]["secondkey/idempotency_key"]

    call = agent.start("refund", {"amount": 900})
    rig.approve(rig.acme.bo.edit(rig.pending(), {"amount": 90}))
    assert text(call.result()).startswith("execution 4\nSecondkey: A reviewer edited this call's arguments to {\"amou")
    assert rig.upstream.calls[-1]["arguments"] == {"amount": 90}

    call = agent.start("refund", exact)
    rig.acme.bo.deny(rig.pending(), "Once is enough.")
    assert refusal(call.result()) == ("denied", "approval_denied")
    assert "Once is enough." in text(call.result())
    assert refusal(agent.call_tool("banned", {})) == ("denied", "policy_denied")

    call = agent.start("refund", {"amount": 1})
    rig.acme.bo.send_back(rig.pending(), "Say which order.")
    assert "ask again with a new call. Their reason: Say which order." in text(call.result())
    assert (refusal(call.result()), fields(call.result())["retry"]) == (("denied", "approval_denied"), True)

    call = agent.start("refund", {"amount": 1})
    request = rig.pending()
    moved = rig.acme.bo.act(request, "extend", expires_at=later(clock, 1200))
    clock.advance(601)
    assert (rig.status(request), call.done()) == ("pending", False)
    clock.advance(600)
    assert rig.status(request) == "expired"
    assert refusal(call.result()) == ("expired", "approval_expired")
    assert datetime.fromisoformat(fields(call.result())["expires_at"]) == datetime.fromisoformat(moved.expires_at)
    assert len(rig.upstream.calls) == 4
    assert rig.kept() == []


def test_tool_lists_follow_the_upstream_and_the_allowlist_and_a_changed_definition_is_stale(rig):
    agent = rig.stdio(mode="legacy")
    assert agent.tool_names() == ["refund", "lookup", "banned", "hurried"]
    assert agent.client.server_capabilities.resources is None
    rig.upstream.describe(crm_find="New.")
    agent.call_tool("lookup", {"announce": True})
    eventually(lambda: "notifications/tools/list_changed" in agent.heard)
    with pytest.raises(MCPError, match="Unknown tool"):
        agent.call_tool("invented", {})

    rig.acme.apply(runners=[{"name": "agent", "tools": ["refund", "crm_*"]}])
    assert agent.tool_names() == ["refund", "crm_find"]
    for hidden in ("lookup", "invented"):
        assert refusal(agent.call_tool(hidden, {})) == ("denied", "tool_not_allowed")

    for description in ("Now it also closes the account.", None):
        call = agent.start("refund", {})
        request = rig.pending()
        rig.upstream.describe(refund=description)
        rig.approve(request)
        assert refusal(call.result()) == ("stale", "approval_stale")
    assert len(rig.upstream.calls) == 1

    rig.acme.apply(runners=[{"name": "agent", "tools": ["*"], "enabled": False}])
    with pytest.raises(MCPError, match="does not accept this token"):
        agent.list_tools()
    assert refusal(agent.call_tool("crm_find", {})) == ("error", "unauthenticated")


def test_a_retry_meets_its_request_and_its_result_across_restarts(rig):
    agent = rig.stdio("--hold", "0")
    first = agent.call_tool("refund", {"block": True})
    assert refusal(first) == ("pending", "approval_pending")
    assert "pending, not run" in text(first)
    assert rig.pending().url in text(first)
    request = rig.approve()
    assert text(agent.call_tool("lookup", {})) == "execution 1"
    assert rig.status(request) == "approved"

    huge = {"block": True, "padding": 4 * 2**20}
    calls = [agent.start("refund", {"block": True}), agent.start("lookup", huge), agent.start("lookup", {"block": 1})]
    eventually(lambda: all(call.progress for call in calls))
    for call in calls:
        agent.leave(call)
    rig.upstream.switch("release")
    eventually(lambda: [each["status"] for each in rig.requests()] == ["succeeded"] * 4)
    waiting = fields(agent.call_tool("refund", {"amount": 2}))
    agent.close()

    assert {stat.S_IMODE(path.stat().st_mode) for path in rig.kept()} == {0o600}
    assert ["execution" in path.read_text() for path in rig.kept()].count(True) == 1  # the server refused only that one
    for path in rig.kept():
        path.write_text(json.dumps(json.loads(path.read_text()) | {"finished_at": time.time() - 600}))
    agent = rig.stdio("--hold", "0")
    again = agent.call_tool("refund", {"block": True})
    assert "an identical call that ran 10 min ago" in text(again)
    assert (again.is_error, fields(again)["id"], fields(again)["replayed"]) == (False, request.id, True)
    assert len(text(agent.call_tool("lookup", huge))) > 4 * 2**20
    assert fields(agent.call_tool("refund", {"amount": 2}))["id"] == waiting["id"]
    assert len(rig.upstream.calls) == 4

    assert refusal(agent.call_tool("refund", {"block": True})) == ("pending", "approval_pending")
    for path in rig.kept():
        os.utime(path, (time.time() - 3601,) * 2)
    assert text(agent.call_tool("lookup", {"block": 1})) == "execution 5"


def test_an_upstream_that_dies_or_overruns_gives_unknown_and_one_that_is_down_is_not_claimed_for(rig):
    agent, unknown = rig.stdio("--hold", "0"), ("unknown", "tool_outcome_unknown")
    failure = {"content": [{"type": "text", "text": "No such order."}], "isError": True}
    for arguments in ({"result": failure}, {"error": {"code": -32602, "message": "No such order."}}):
        failed = agent.call_tool("lookup", arguments)
        assert (failed.is_error, rig.status(fields(failed))) == (True, "failed")
        assert "No such order." in text(failed)
    malformed = agent.call_tool("lookup", {"result": {"content": "nonsense"}})
    assert (rig.status(fields(malformed)), text(malformed)) == ("succeeded", "nonsense")
    late = agent.start("hurried", {"block": True})
    eventually(lambda: late.progress)
    time.sleep(1.1)  # Any sooner, and the next call would be no retry.
    assert refusal(agent.call_tool("hurried", {"block": True})) == unknown
    rig.upstream.switch("release")
    assert (text(late.result()), rig.status(fields(late.result()))) == ("execution 4", "succeeded")
    rig.upstream.switch("release", on=False)
    assert refusal(agent.call_tool("lookup", {"die": True})) == unknown
    assert refusal(agent.call_tool("lookup", {"die": True})) == ("pending", "approval_pending")

    request = rig.approve(fields(agent.call_tool("refund", {})))
    rig.upstream.switch("down")
    rig.upstream.kill()
    assert refusal(agent.call_tool("refund", {})) == ("error", "upstream_unavailable")
    assert rig.status(request) == "approved"
    rig.upstream.switch("down", on=False)
    assert text(agent.call_tool("refund", {})) == "execution 6"
    assert rig.status(request) == "succeeded"

    call = agent.start("lookup", {"block": True})
    eventually(lambda: call.progress)
    rig.acme.bo.post(f"/runs/{request.run}/end", status="cancelled")
    assert refusal(call.result()) == unknown
    assert refusal(agent.call_tool("lookup", {})) == ("error", "run_ended")


def test_faults_between_the_gateway_and_secondkey_never_run_a_call_unasked_or_twice(rig):
    with FaultProxy(rig.acme.url) as proxy:
        rig.environ["SECONDKEY_URL"] = proxy.url
        agent = rig.stdio()
        proxy.spoil("submit", lambda forward: (500, b"Oops"))
        assert refusal(agent.call_tool("lookup", {})) == ("error", "unexpected_answer")
        for step in ("submit", "claim", "receipt"):
            proxy.spoil(step, lose_reply)
        assert text(agent.call_tool("lookup", {})) == "execution 1"

        proxy.spoil("claim", lose_request, FOREVER)
        claims, call = proxy.count("claim"), agent.start("lookup", {"left": True})
        eventually(lambda: proxy.count("claim") > claims)
        agent.leave(call)
        proxy.heal()
        eventually(lambda: rig.requests()[0]["status"] == "failed")

        proxy.spoil("receipt", lose_request, FOREVER)
        assert text(agent.call_tool("lookup", {"left": True})) == "execution 2"
        proxy.heal()
        eventually(lambda: rig.requests()[0]["status"] == "succeeded")
        agent.close()
        proxy.shutdown()


@pytest.mark.parametrize(("ending", "status"), [("SIGTERM", "unknown"), ("end of input", "succeeded")])
def test_stdout_holds_only_protocol_the_token_stays_behind_and_an_ended_run_gets_a_successor(rig, ending, status):
    ended = rig.acme.agent.open_run("job")
    rig.acme.bo.post(f"/runs/{ended.id}/end", status="cancelled")
    variables = {"SHOP_KEY": "for the upstream", "COPY": f"Bearer {rig.acme.agent.token}"}
    gateway = rig.start("mcp", "--run", "job", "--hold", "0", "--", *rig.upstream.command, **variables)

    def send(method, id=None, **params):
        message = {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": id} if id else {})
        print(json.dumps(message), file=gateway.stdin, flush=True)

    send("initialize", 1, protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "raw", "version": "1"})
    assert json.loads(gateway.stdout.readline())["result"]["protocolVersion"] == "2025-06-18"
    send("notifications/initialized")
    send("tools/call", 2, name="refund")
    answer = json.loads(gateway.stdout.readline())["result"]
    assert (answer["isError"], answer["_meta"]["secondkey/outcome"]["code"]) == (True, "approval_pending")
    environ = rig.upstream.process["environ"]
    assert environ["SHOP_KEY"] == "for the upstream"
    assert rig.acme.agent.token not in json.dumps(environ)

    send("tools/call", 3, name="lookup", arguments={"block": True})
    eventually(lambda: rig.upstream.calls)
    if ending == "SIGTERM":
        gateway.terminate()
    else:
        gateway.stdin.close()
        eventually(lambda: "Connection closed" in gateway.stdout.readline())
        rig.upstream.switch("release")
    assert all(json.loads(line)["jsonrpc"] == "2.0" for line in gateway.stdout)
    assert gateway.wait() == 0
    assert [each["status"] for each in rig.requests()] == [status, "pending"]
    run = rig.acme.agent.get(f"/runs/{rig.pending().run}")
    assert (run.key, run.status) == ("job:2", "waiting")
    assert "Traceback" not in rig.log.read_text()
