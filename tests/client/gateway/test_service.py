"""`secondkey-client gateway`, over Streamable HTTP."""

import base64
import http.client
import json
import threading
from urllib.parse import urlsplit

import httpx2
import pytest
import uvicorn
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from tests.client.gateway.rig import KEY, OTHER_KEY, fields, is_shared, refusal, text
from tests.support.ports import eventually, free_port

pytestmark = pytest.mark.once

IMAGE = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(b"\x89PNG").decode()}
STRUCTURED = {"id": 2**53 + 1, "none": None}
COMPLETE = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
ORIGINS = {
    "https://evil.example": 403,
    "null": 403,
    "http://localhost.evil.example": 403,
    "http://app.example.com": 403,
    "https://app.example.com": 200,
    "http://localhost:6274": 200,
}


@pytest.fixture
def crm():
    """An HTTP upstream on the real SDK, which notes the credentials that it is shown."""
    changes, credentials = InMemorySubscriptionBus(), set()

    async def list_tools(context, params):
        shapes = {"lookup": "object", "list_lookup": "array"}
        return COMPLETE | {
            "tools": [
                {"name": name, "inputSchema": {"type": "object"}, "outputSchema": {"type": shape}}
                for name, shape in shapes.items()
            ]
        }

    async def call_tool(context, params):
        credentials.add(context.request.headers["authorization"])
        await changes.publish(ToolsListChanged())
        return COMPLETE | {"content": [IMAGE], "structuredContent": STRUCTURED if params.name == "lookup" else [1]}

    async def list_resources(context, params):
        name = params.cursor or "first"
        page = {"resources": [{"name": name, "uri": f"crm://{name}"}]}
        return COMPLETE | page | ({} if params.cursor else {"nextCursor": "second"})

    async def read_resource(context, params):
        return COMPLETE | {"contents": [{"uri": params.uri, "text": "Ada"}], "cacheScope": "public"}

    async def list_prompts(context, params):
        return COMPLETE | {"prompts": [{"name": "greet"}]}

    async def get_prompt(context, params):
        content = {"type": "text", "text": f"{params.name} {params.arguments['who']}"}
        return COMPLETE | {"messages": [{"role": "user", "content": content}]}

    async def complete(context, params):
        return COMPLETE | {"completion": {"values": [f"{params.ref.name} {params.argument.value}da"]}}

    app = Server(
        "crm",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_read_resource=read_resource,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
        on_completion=complete,
        on_subscriptions_listen=ListenHandler(changes),
    ).streamable_http_app()
    port = free_port()
    server = uvicorn.Server(uvicorn.Config(app, port=port, log_config=None, ws="none", timeout_graceful_shutdown=0))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    eventually(lambda: server.started)

    def stop():
        server.should_exit = True
        thread.join()

    server.url, server.credentials, server.stop = f"http://127.0.0.1:{port}/mcp", credentials, stop
    yield server
    stop()


class Raw:
    """A 2025-06-18 client that can hang up without a word."""

    def __init__(self, url, key=KEY):
        self._address = urlsplit(url).netloc
        self.headers = {
            "Authorization": f"Bearer {key}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": "2025-06-18",
        }
        about = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}}
        opened = self.send("initialize", **about).getresponse()
        assert json.load(opened)["result"]["protocolVersion"] == "2025-06-18"
        self.headers["Mcp-Session-Id"] = opened.headers["Mcp-Session-Id"]
        self.send("notifications/initialized", id=None).getresponse().read()

    def send(self, method, id=1, **params):
        connection = http.client.HTTPConnection(self._address, timeout=60)
        message = {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": id} if id else {})
        connection.request("POST", "/mcp", json.dumps(message), self.headers)
        return connection


def test_keys_map_to_runners_and_everything_of_several_upstreams_passes_through(rig, crm):
    rig.environ |= {"SECOND_TOKEN": rig.acme.other.token, "CRM_TOKEN": "of-the-crm", "SHOP_KEY": "of-the-shop"}
    rig.acme.apply(runners=[{"name": "agent", "tools": ["*"]}, {"name": "other", "tools": ["*lookup"]}])
    rig.serve(
        allowed_origins=["https://App.example.com/"],
        upstreams=[
            {"name": "shop", "command": rig.upstream.command, "pass_env": ["SHOP_KEY"]},
            {"name": "crm", "url": crm.url, "token_env": "CRM_TOKEN"},
            {"name": "absent", "command": ["/nonexistent/server"]},
        ],
        keys=[
            {"name": "first", "key_env": "FIRST_KEY", "token_env": "FIRST_TOKEN", "upstreams": ["shop", "crm"]},
            {"name": "second", "key_env": "SECOND_KEY", "token_env": "SECOND_TOKEN", "upstreams": ["shop", "absent"]},
        ],
    )
    for key in ("", "Bearer wrong", f"Basic {KEY}", f"Bearer {rig.acme.agent.token}"):
        assert httpx2.post(rig.url, headers={"Authorization": key}, json={}, trust_env=False).status_code == 401
    for origin, status in ORIGINS.items():
        visitor = Raw(rig.url)
        visitor.headers["Origin"] = origin
        assert visitor.send("tools/list").getresponse().status == status, origin
    rebound = {"Origin": "http://evil.example", "Host": "evil.example", "Authorization": f"Bearer {KEY}"}
    for method in ("GET", "POST", "DELETE"):
        assert httpx2.request(method, rig.url, headers=rebound, trust_env=False).status_code == 403
    assert httpx2.get(rig.url.replace("/mcp", "/healthz"), trust_env=False).status_code == 200
    raw = Raw(rig.url)
    raw.headers["Authorization"] = f"Bearer {OTHER_KEY}"
    assert raw.send("tools/list").getresponse().status == 404

    for mode, revision in [("legacy", "2025-11-25"), ("auto", "2026-07-28")]:
        agent = rig.http(mode=mode)
        assert agent.client.protocol_version == revision
        assert {"shop__refund", "crm__lookup", "crm__list_lookup"} < set(agent.tool_names())
        result = agent.call_tool("crm__lookup", {})
        assert (result.content[0].data, result.structured_content) == (IMAGE["data"], STRUCTURED)
        assert agent.call_tool("crm__list_lookup", {}).structured_content == (None if mode == "legacy" else [1])
        first = agent.list_resources()
        second = agent.list_resources(cursor=first.next_cursor)
        assert ([page.resources[0].name for page in (first, second)], second.next_cursor) == (["first", "second"], None)
        assert agent.list_resource_templates().resource_templates == []
        read = agent.read_resource("crm://first")
        assert (read.contents[0].text, read.cache_scope) == ("Ada", "private")
        assert [prompt.name for prompt in agent.list_prompts().prompts] == ["crm__greet"]
        assert agent.get_prompt("crm__greet", {"who": "Ada"}).messages[0].content.text == "greet Ada"
        completed = agent.complete(types.PromptReference(name="crm__greet"), {"name": "who", "value": "A"})
        assert completed.completion.values == ["greet Ada"]

    async def hear_of_a_change():
        async with agent.client.listen(tools_list_changed=True) as changes:
            await agent.client.call_tool("crm__lookup", {})
            return await anext(changes)

    assert rig.portal.call(hear_of_a_change) == ToolsListChanged()
    assert crm.credentials == {"Bearer of-the-crm"}
    environ = rig.upstream.process["environ"]
    assert environ["SHOP_KEY"] == "of-the-shop"
    assert not {"FIRST_KEY", "FIRST_TOKEN", "SECONDKEY_TOKEN", "CRM_TOKEN"} & set(environ)

    other = rig.http(OTHER_KEY)
    assert other.tool_names() == ["shop__lookup"]
    assert refusal(other.call_tool("shop__refund", {})) == ("denied", "tool_not_allowed")
    assert rig.acme.other.read(fields(other.call_tool("shop__lookup", {}))).status == "succeeded"
    for attempt in (lambda: other.call_tool("crm__lookup", {}), lambda: other.read_resource("crm://first")):
        with pytest.raises(MCPError):
            attempt()

    crm.stop()
    assert refusal(agent.call_tool("crm__lookup", {})) == ("error", "upstream_unavailable")
    assert "shop__refund" in agent.tool_names()


def test_a_call_is_forwarded_only_while_its_caller_is_connected(rig):
    gateway = rig.serve()
    raw, call = Raw(rig.url), {"name": "refund", "arguments": {"block": True}}

    def hang_up(connection):
        connection.close()
        for _ in range(2):
            assert raw.send("tools/list", id=2).getresponse().status == 200

    waiting = raw.send("tools/call", **call)
    request = rig.pending()
    hang_up(waiting)
    rig.approve(request)
    for mode in ("legacy", "auto"):
        agent = rig.http(mode=mode)
        abandoned = agent.start("refund", {"mode": mode})
        rig.pending()
        agent.leave(abandoned)
        rig.approve()
    assert text(agent.call_tool("lookup", {})) == "execution 1"
    assert [each["status"] for each in rig.requests()] == ["succeeded", "approved", "approved", "approved"]

    running = raw.send("tools/call", **call)
    eventually(lambda: len(rig.upstream.calls) == 2)
    hang_up(running)
    held = agent.start("refund", {"held": True})
    eventually(lambda: held.progress)
    gateway.terminate()
    assert refusal(held.result()) == ("pending", "approval_pending")
    rig.upstream.switch("release")
    assert gateway.wait() == 0
    assert rig.status(request) == "succeeded"
    assert "Traceback" not in rig.log.read_text()

    rig.serve()
    again = rig.http().call_tool(*call.values())
    assert (again.content[0].text, is_shared(again)) == ("execution 2", True)
    assert len(rig.upstream.calls) == 2


def test_a_result_over_one_mebibyte_reaches_every_caller_after_progress(rig):
    rig.serve()
    for number, mode in [(1, "legacy"), (2, "auto")]:
        agent, large = rig.http(mode=mode), {"padding": 2**20}
        calls = [agent.start("refund", large) for _ in range(3)]
        eventually(lambda calls=calls: all(call.progress for call in calls))
        rig.approve()
        results = [call.result() for call in calls]
        if mode == "legacy":
            assert {refusal(result) for result in results} == {("succeeded", "result_waiting")}
            results = [agent.start("refund", large).result() for _ in calls]
        assert [text(result) for result in results] == [f"execution {number}" + "." * 2**20] * 3
        assert rig.kept() == []
