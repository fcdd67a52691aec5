"""A call that policy allows behaves as it would without the gateway."""

import codecs
import gzip
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from secondkey_client.gateway.repairs import ENCODING
from tests.client.gateway.rig import Scripted, fields, text

pytestmark = pytest.mark.once


def says(words, **others):
    return {"content": [{"type": "text", "text": words}], **others}


def call(tool="lookup", **arguments):
    return "tools/call", {"name": tool, "arguments": arguments}


#: The requests of each step go out together, and every step uses the same JSON-RPC ids again.
SCRIPT = {
    "a call": [call(order=1)],
    "the same call again": [call(order=1)],
    "identical calls at once": [call(order=1, seconds=0.3)] * 3,
    "identical quick calls at once": [call(order=1)] * 6,
    "different calls at once": [call(result=says(str(number))) for number in range(4)],
    "a tool that outlasts the hold and its grant": [call("hurried", seconds=2.5)],
    "a result too large to store": [call(padding=5 * 2**20)],
    "a long error that looks secret": [call(result=says("token=abc " + "log " * 9000, isError=True))],
    "the failed call again": [call(result=says("token=abc " + "log " * 9000, isError=True))],
    "odd text": [call(json=json.dumps(says("\0 \u2028 😀 \\ud83d \r\n")))],
    "odd values": [call(json=json.dumps(says("", structuredContent={"n": 2**70, "none": None, "exit_code": 1})))],
    "no blocks, and metadata": [call(result={"content": [], "_meta": {"shop/trace": [1]}})],
    "an image": [call(result={"content": [{"type": "image", "mimeType": "image/png", "data": "iVBORw=="}]})],
    "identical reads at once": [("resources/read", {"uri": "shop://notes"})] * 2,
    "a missing resource": [("resources/read", {"uri": "none://"})],
    "a prompt": [("prompts/get", {"name": "greet", "arguments": {"who": "Ada"}})],
}


def play(process):
    """Each step's answers, without the fields that the gateway adds."""

    def exchange(requests):
        for number, (method, params) in enumerate(requests):
            process.stdin.write(json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}) + "\n")
        process.stdin.flush()
        answers = {}
        while len(answers) < len(requests):
            if "id" in (message := json.loads(process.stdout.readline())):
                answers[message["id"]] = comparable(message)
        # Nothing says in which order identical calls run.
        in_order = [answers[number] for number in range(len(requests))]
        return sorted(in_order, key=str) if requests[0] == requests[-1] else in_order

    about = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "script", "version": "1"}}
    exchange([("initialize", about)])
    print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=process.stdin)
    return {step: exchange(requests) for step, requests in SCRIPT.items()}


def comparable(message):
    if "error" in message:
        return message["error"]
    meta = {name: value for name, value in message["result"].get("_meta", {}).items() if name != "secondkey/outcome"}
    return {"isError": False, **message["result"], "_meta": meta}


def effects(upstream):
    return sorted(json.dumps(each | {"_meta": None}, sort_keys=True) for each in upstream.calls)


def test_a_scripted_client_causes_the_same_effects_and_gets_the_same_results_with_and_without_the_gateway(rig):
    hurried = {"name": "hurried", "tools": ["hurried"], "level": "allow", "execution_seconds": 2}
    rig.acme.apply(default="allow", rules=[hurried])
    for side in ("direct", "gated"):
        (rig.folder / side).mkdir()
    direct, gated = Scripted(rig.folder / "direct/shop"), Scripted(rig.folder / "gated/shop")
    direct.switch("library")
    gated.switch("library")
    gateway = rig.start("mcp", "--hold", "0", "--", *gated.command)
    with subprocess.Popen(direct.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        expected = play(server)

    got = play(gateway)
    assert [step for step in SCRIPT if got[step] != expected[step]] == []
    assert effects(gated) == effects(direct)
    assert len(direct.calls) == len(rig.requests()) == sum(map(len, SCRIPT.values()))
    assert {each["status"] for each in rig.requests()} == {"succeeded", "failed"}


class SloppyServer(BaseHTTPRequestHandler):
    """An HTTP upstream that answers a call with its `json` argument, in an event or compressed as the call asks."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        arguments = request.get("params", {}).get("arguments", {})
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "sloppy", "version": "1"}}
        result = {
            "initialize": {"protocolVersion": "2025-06-18", **about},
            "tools/list": {"tools": [{"name": "lookup", "description": "\ud83d", "inputSchema": {"type": "object"}}]},
            "tools/call": json.loads(arguments.get("json", "{}")),
        }.get(request["method"])
        answer = {"error": {"code": -32601, "message": "Method not found"}} if result is None else {"result": result}
        body = json.dumps({"jsonrpc": "2.0", "id": request.get("id"), **answer}).encode()
        self.send_response(200 if "id" in request else 202)
        self.send_header("Content-Type", "text/event-stream" if "event" in arguments else "application/json")
        self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(gzip.compress(b"data: %s\n\n" % body if "event" in arguments else body))

    def log_message(self, *said):
        pass


def test_a_result_that_bends_the_protocol_still_succeeds_and_reaches_its_caller(rig):
    server = rig.stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), SloppyServer))
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    rig.stack.callback(server.shutdown)
    url = f"http://127.0.0.1:{server.server_port}/mcp"
    rig.serve(upstreams=[{"name": "local", "command": rig.upstream.command}, {"name": "remote", "url": url}])
    agent, cut = rig.http(), says("😀 cut at \ud83d")
    for tool, options, result, expected in [
        ("local", {}, cut, "😀 cut at \ufffd"),
        ("remote", {}, cut, "😀 cut at \ufffd"),
        ("remote", {"event": True}, cut, "😀 cut at \ufffd"),
        ("remote", {}, {}, ""),
        ("local", {}, {"content": None, "isError": None}, ""),
        ("local", {}, {"toolResult": 7}, '{"toolResult": 7}'),
        ("local", {}, {"content": [{"type": "video"}, "bare"]}, '{"type": "video"}\nbare'),
        ("local", {}, {"content": "bare"}, "bare"),
        ("remote", {}, {"content": {"type": "text", "text": "one block"}}, "one block"),
        ("local", {}, says("kept", _meta=[]), "kept"),
        ("local", {}, {"structuredContent": [1]}, "[1]"),
        ("local", {}, {"structuredContent": {"\ude00": "\ud83d"}}, ""),
    ]:
        got = agent.call_tool(f"{tool}__lookup", {"json": json.dumps(result), **options})
        assert (text(got), got.is_error, rig.status(fields(got))) == (expected, False, "succeeded")
    assert (
        got.structured_content == rig.acme.agent.read(fields(got)).result["structuredContent"] == {"\ufffd": "\ufffd"}
    )


def test_half_an_emoji_is_replaced_and_a_whole_one_kept_wherever_the_stream_is_split():
    sent = r'["\ud83d\ude00", "\\ud83d", "\\\uD83D\ud83d\ude00\ude00", "é"]'.encode()
    for size in range(1, len(sent)):
        chunks = [sent[start : start + size] for start in range(0, len(sent), size)]
        assert json.loads("".join(codecs.iterdecode(chunks, ENCODING))) == ["😀", "\\ud83d", "\\\ufffd😀\ufffd", "é"]
