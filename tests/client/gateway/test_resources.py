"""Resource reads and prompts go through policy and into the audit log."""

import pytest
from mcp import MCPError

from audit.models import Event
from tests.client.gateway.rig import RULES, fields

pytestmark = pytest.mark.once


def refusal_of(ask, *arguments):
    with pytest.raises(MCPError) as raised:
        ask(*arguments)
    assert raised.value.data["code"] in raised.value.message
    return raised.value.data["code"]


def test_reads_and_prompts_are_allowed_reviewed_denied_and_recorded_as_tools_are(rig):
    rules = [
        {"name": "payroll", "tools": ["resources/read"], "when": "args.uri.endsWith('pay')", "level": "review"},
        {"name": "rude", "tools": ["prompts/get"], "when": "args.name == 'insult'", "level": "deny"},
    ]
    rig.acme.apply(rules=RULES + rules)
    rig.upstream.switch("library")
    agent = rig.stdio("--hold", "0")
    read, prompt = agent.read_resource("upstream://notes"), agent.get_prompt("greet", {"who": "Ada"})
    assert (read.contents[0].text, prompt.messages[0].content.text) == ("execution 1", "execution 2")
    assert [(each["tool"], each["status"]) for each in rig.requests()] == [
        ("prompts/get", "succeeded"),
        ("resources/read", "succeeded"),
    ]
    assert rig.acme.bo.read(fields(prompt)).preview["arguments"] == {"name": "greet", "arguments": {"who": "Ada"}}
    assert Event.objects.filter(name="approval.requested").count() == 2

    assert refusal_of(agent.get_prompt, "insult") == "policy_denied"
    assert refusal_of(agent.read_resource, "upstream://pay") == "approval_pending"
    request = rig.approve()
    assert agent.read_resource("upstream://pay").contents[0].text == "execution 3"

    assert len(agent.list_resources().resources) == 1
    rig.acme.apply(runners=[{"name": "agent", "tools": ["prompts/get"]}])
    assert agent.list_resources().resources == []
    assert refusal_of(agent.read_resource, "upstream://notes") == "tool_not_allowed"
    rig.acme.bo.post(f"/runs/{request.run}/end", status="cancelled")
    assert refusal_of(agent.read_resource, "upstream://notes") == refusal_of(agent.get_prompt, "greet") == "run_ended"
    assert len(rig.upstream.calls) == 3
