"""Which upstream a call is for, and what it is called."""

import hashlib
import json
import re
import socket

import pytest

from approvals.actions import standing
from approvals.models import ApprovalRequest
from secondkey_client.gateway import names
from secondkey_client.gateway.targets import Program
from tests.client.gateway.rig import RULES, Scripted, fields, is_shared, refusal, text

pytestmark = pytest.mark.once

PENDING = ("pending", "approval_pending")


def scope_of(rig, result):
    return ApprovalRequest.objects.get(pk=fields(result)["id"]).content.read()["scope"]


def test_a_standing_approval_covers_only_the_server_and_the_definition_that_it_was_made_for(rig):
    rig.acme.apply(
        rules=[
            {"name": "refunds", "tools": ["refund"], "level": "review", "standing": True},
            {"name": "frozen", "tools": ["banned"], "when": "scope.upstream == 'production'", "level": "deny"},
        ]
    )
    staging = rig.stdio("--hold", "0", environ={"DATABASE": "staging", "TERM_SESSION_ID": "1"})
    asked = staging.call_tool("refund", {})
    request = rig.pending()
    standing.make(ApprovalRequest.objects.get(), by=rig.acme.member("bo"), digest=request.digest, seconds=600)
    name = scope_of(rig, asked)["upstream"]
    assert name.startswith("scripted_server-")
    assert name in rig.acme.agent.get(f"/runs/{request.run}").title

    by_environment = rig.stdio("--hold", "0", environ={"DATABASE": "production"})
    assert refusal(by_environment.call_tool("refund", {})) == PENDING
    by_name = rig.stdio("--hold", "0", "--name", "production", environ={"DATABASE": "staging"})
    held = by_name.call_tool("refund", {})
    assert (refusal(held), scope_of(rig, held)) == (PENDING, {"upstream": "production"})
    assert "production" in rig.acme.agent.get(f"/runs/{rig.pending().run}").title
    assert refusal(by_name.call_tool("banned", {})) == ("denied", "policy_denied")
    assert rig.upstream.calls == []

    restarted = rig.stdio("--hold", "0", environ={"DATABASE": "staging", "TERM_SESSION_ID": "2"})
    assert [text(restarted.call_tool("refund", {})) for _ in range(2)] == ["execution 1", "execution 2"]
    rig.upstream.describe(refund="Now it also closes the account.")
    assert refusal(restarted.call_tool("refund", {})) == PENDING


def test_a_variable_that_can_choose_an_account_tells_servers_apart_and_one_of_a_session_does_not():
    def settings(**environ):
        return Program(["server"], "/", environ).settings

    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "HOSTNAME", "CURSOR_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"):
        assert settings(**{name: "staging"}) != settings(**{name: "production"}), name
    assert settings(XDG_SESSION_ID="7", HOSTNAME=socket.gethostname(), CLAUDE_CODE_SSE_PORT="1234") == settings()


@pytest.mark.parametrize(
    ("command", "label"),
    [
        ("npx -y @modelcontextprotocol/server-filesystem@1.2 /srv", "server-filesystem"),
        ("/usr/bin/python3.12 -m shop_mcp", "shop_mcp"),
        ("docker run -i --rm -e CRM_TOKEN -e MODE=live ghcr.io/acme/crm:1.2", "crm"),
        ("uvx --key hunter2 shop", "shop"),
        ("./shop hunter2", "shop"),
        ("node", "node"),
    ],
)
def test_the_default_name_says_which_server_it_is_and_holds_no_secret(command, label):
    assert names.of_command(command.split(), "0123456789") == f"{label}-01234567"


def test_requests_without_a_scope_are_claimed_replayed_and_held_as_they_were_submitted(rig):
    """Version 0.1.0 named no upstream. Its digests and state files are spelled out here, as they must not change."""

    def digest(value):
        return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()

    rig.acme.apply(rules=RULES)
    api, state = rig.acme.agent, rig.folder / "state/secondkey/gateway"
    state.mkdir(parents=True)
    identity = digest([json.dumps(rig.upstream.command), str(rig.folder.resolve())])
    run = api.open_run(f"mcp:{identity[:16]}")

    def submit(tool, arguments, *, kept=True):
        hints = {"readOnlyHint": True, "idempotentHint": True}
        definition = {"name": tool, "description": "A tool.", "inputSchema": {"type": "object"}, "annotations": hints}
        stated = {"upstream": identity, "tool_definition": digest(definition)}
        request = api.submit(run, tool, arguments, call_id=None, preconditions=stated)
        if kept:
            entry = {"request_id": request.id, "finished_at": None, "answer": None, "owed": 0}
            (state / digest([run.id, identity, tool, arguments])).write_text(json.dumps(entry))
        if request.status == "approved":
            assert api.claim(request, request.id, preconditions=stated).grant
        return request

    waiting = [submit("refund", {"kept": kept}, kept=kept) for kept in (True, False)]
    finished, in_doubt = submit("lookup", {"n": 1}), submit("lookup", {"n": 2}, kept=False)
    api.receipt(finished, claim_id=finished.id, result={"content": [{"type": "text", "text": "Earlier."}]})
    api.receipt(in_doubt, "unknown", claim_id=in_doubt.id)

    agent = rig.stdio("--hold", "0")
    for number, (kept, request) in enumerate(zip((True, False), waiting, strict=True), 1):
        assert fields(agent.call_tool("refund", {"kept": kept}))["id"] == request.id
        rig.approve(request)
        assert text(agent.call_tool("refund", {"kept": kept})) == f"execution {number}"
        assert rig.status(request) == "succeeded"
    replayed = agent.call_tool("lookup", {"n": 1})
    assert (replayed.content[0].text, is_shared(replayed)) == ("Earlier.", True)
    assert rig.kept() == []
    assert refusal(agent.call_tool("lookup", {"n": 2})) == PENDING


def test_a_tool_whose_name_secondkey_cannot_take_is_usable_under_a_safe_one_of_its_own(rig):
    odd = ["Create Share", "Create+Share", "Create_Share", "共有", "x" * 200, "no*name", "resources/read"]
    rig.upstream.tools = {}
    rig.upstream.describe(**dict(zip(odd, odd, strict=True)))
    rig.acme.apply(rules=[], default="allow")
    agent = rig.stdio()
    listed = agent.list_tools().tools
    assert [tool.description for tool in listed] == odd
    for tool in listed:
        assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool.name)
        assert not agent.call_tool(tool.name, {}).is_error
        assert (rig.upstream.calls[-1]["name"], rig.requests()[0]["tool"]) == (tool.description, tool.name)
    assert listed[2].name == "Create_Share"
    assert len({tool.name for tool in listed}) == len(odd)


def test_a_resource_is_asked_of_the_server_that_lists_it_or_else_of_each_in_turn(rig):
    crm = Scripted(rig.folder / "crm")
    for each in (rig.upstream, crm):
        each.switch("library")
    rig.serve(upstreams=[{"name": "shop", "command": rig.upstream.command}, {"name": "crm", "command": crm.command}])
    agent = rig.http()
    assert scope_of(rig, agent.read_resource("crm://notes")) == {"upstream": "crm"}
    assert rig.upstream.calls == []
    assert agent.read_resource("crm://unlisted").contents[0].text == "execution 2"
    assert [each["status"] for each in rig.requests()] == ["succeeded", "failed", "succeeded"]
