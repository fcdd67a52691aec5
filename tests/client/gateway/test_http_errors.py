"""An HTTP error from an upstream is the tool's refusal only if its body is a JSON-RPC error."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anyio
import pytest
from mcp import MCPError

from secondkey_client.gateway import process
from secondkey_client.gateway.targets import Endpoint
from secondkey_client.gateway.upstream import Upstream

pytestmark = pytest.mark.once

REFUSAL = json.dumps({"jsonrpc": "2.0", "id": None, "error": {"code": -32603, "message": "No such order."}})
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "shop", "version": "1"}}
CASES = [
    (502, "text/html", "<h1>Bad gateway</h1>", ConnectionError),
    (500, "application/json", '{"error": "oops"}', ConnectionError),
    (500, "text/plain", REFUSAL, ConnectionError),
    (429, "text/plain", "", ConnectionError),
    (500, "application/json", REFUSAL, MCPError),
]


class AnswersAsAsked(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, kind, body = 400 if "id" in message else 202, "text/plain", ""
        if message["method"] == "initialize":
            hello = {"jsonrpc": "2.0", "id": message["id"], "result": HELLO}
            status, kind, body = 200, "application/json", json.dumps(hello)
        elif message["method"] == "tools/call":
            status, kind, body = message["params"]["arguments"]["answer"]
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())


def test_an_http_error_with_no_json_rpc_error_in_it_leaves_the_call_in_doubt(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")

    async def call_each(url):
        upstream = Upstream("shop", Endpoint(url, {}))
        async with process.running([upstream], need_all=True):
            for *answer, expected in CASES:
                with pytest.raises(expected):
                    await upstream.call("refund", {"answer": answer}, None, None)

    with ThreadingHTTPServer(("127.0.0.1", 0), AnswersAsAsked) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            anyio.run(call_each, f"http://127.0.0.1:{server.server_port}")
        finally:
            server.shutdown()
