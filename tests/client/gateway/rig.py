"""Real gateway processes, with the real Python MCP client in front of them, behind a blocking face."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx2
import uvicorn
import yaml
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from starlette.responses import JSONResponse

from tests.support.installation import clean_environ
from tests.support.ports import eventually, free_port, is_listening

COMMAND = [sys.executable, "-m", "secondkey_client"]
KEY, OTHER_KEY = "first-key-of-the-gateway", "second-key-of-the-gateway"
RULES = [
    {"name": "lookups", "tools": ["*lookup", "read_*", "*hurried", "resources/read", "prompts/get"], "level": "allow"},
    {"name": "hurried", "tools": ["*hurried"], "level": "allow", "execution_seconds": 3},
    {"name": "banned", "tools": ["banned"], "level": "deny"},
    {"name": "refunds", "tools": ["refund"], "level": "review", "editable": True},
]


def text(result):
    return "\n".join(block.text for block in result.content if block.type == "text")


def is_shared(result):
    """Whether the result says that it is another call's."""
    return "did not run a second time" in text(result) and fields(result)["replayed"]


def fields(result):
    return result.meta["secondkey/outcome"]


def refusal(result):
    """(status, code) of a result that has the form of a refusal."""
    assert result.is_error
    assert result.structured_content is None
    assert fields(result)["code"] in text(result)
    return fields(result)["status"], fields(result)["code"]


class Scripted:
    """The controls of `scripted_server.py`."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("scripted_server.py")), str(folder)]
        self.tools = dict.fromkeys(["refund", "lookup", "banned", "hurried"], "A tool.")
        self.describe()

    def describe(self, **changes):
        """None removes a tool."""
        self.tools = {name: about for name, about in (self.tools | changes).items() if about}
        (self.folder / "tools.json").write_text(json.dumps(self.tools))

    def switch(self, name, on=True):
        (self.folder / name).touch() if on else (self.folder / name).unlink()

    @property
    def calls(self):
        log = self.folder / "calls"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []

    @property
    def process(self):
        return json.loads((self.folder / "process.json").read_text())

    @property
    def offered(self):
        """The capabilities that the gateway declared."""
        return json.loads((self.folder / "offered.json").read_text())

    @property
    def settings(self):
        """The subscriptions and log levels that it was sent."""
        log = self.folder / "settings"
        return log.read_text().splitlines() if log.exists() else []

    def kill(self):
        os.kill(self.process["pid"], signal.SIGKILL)


@contextmanager
def served(app):
    """Serves an ASGI app from a thread, and gives its MCP endpoint."""
    port = free_port()
    server = uvicorn.Server(uvicorn.Config(app, port=port, log_config=None, ws="none", timeout_graceful_shutdown=0))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        eventually(lambda: server.started)
        yield f"http://127.0.0.1:{port}/mcp"
    finally:
        server.should_exit = True
        thread.join()


def before_2026(app):
    """The same MCP app, for clients of earlier revisions only."""

    async def older(scope, receive, send):
        if (b"mcp-method", b"server/discover") not in scope.get("headers", ()):
            return await app(scope, receive, send)
        error = {"jsonrpc": "2.0", "id": None, "error": {"code": -32601, "message": "Method not found"}}
        return await JSONResponse(error, 400)(scope, receive, send)

    return older


class Session:
    def __init__(self, portal, transport, **options):
        self._portal, self._stack, self.heard, self.notices = portal, ExitStack(), [], []
        opening = Client(transport, cache=None, message_handler=self._hear, **options)
        self.client = self._stack.enter_context(portal.wrap_async_context_manager(opening))

    async def _hear(self, message):
        self.heard.append(getattr(message, "method", message))
        self.notices.append(getattr(message, "params", None))

    def __getattr__(self, name):
        return lambda *args, **kwargs: self._portal.call(partial(getattr(self.client, name), *args, **kwargs))

    def tool_names(self):
        return [tool.name for tool in self.list_tools().tools]

    def start(self, tool, arguments, **options):
        """A future of the call's result, whose `progress` fills as it waits."""
        progress = []

        async def note(*said):
            progress.append(said)

        call = partial(self.client.call_tool, tool, arguments, progress_callback=note, **options)
        future = self._portal.start_task_soon(call)
        future.progress = progress
        return future

    def leave(self, call):
        """Give up on a call, as on a time-out. The round trips let the gateway hear of it."""
        call.cancel()
        self.list_tools()
        self.list_tools()

    def close(self):
        self._stack.close()


class Rig:
    def __init__(self, acme, folder, portal, stack):
        self.acme, self.folder, self.portal, self.stack = acme, folder, portal, stack
        self.upstream, self.log = Scripted(folder / "upstream"), folder / "gateway.log"
        self.environ = clean_environ() | {
            "SECONDKEY_URL": acme.url,
            "SECONDKEY_TOKEN": acme.agent.token,
            "XDG_STATE_HOME": str(folder / "state"),
        }

    def stdio(self, *flags, upstream=None, environ=None, **options):
        program, *arguments = [*COMMAND, "mcp", *flags, "--", *(upstream or self.upstream.command)]
        server = StdioServerParameters(
            command=program, args=arguments, env=self.environ | (environ or {}), cwd=self.folder
        )
        return self._session(stdio_client(server, self.stack.enter_context(self.log.open("a"))), **options)

    def serve(self, **config):
        """Start the HTTP service, by default with one key in front of the scripted server."""
        defaults = {
            "upstreams": [{"name": "shop", "prefix": "", "command": self.upstream.command}],
            "keys": [{"name": "first", "key_env": "FIRST_KEY", "token_env": "FIRST_TOKEN"}],
        }
        (self.folder / "gateway.yaml").write_text(yaml.safe_dump(defaults | config))
        secrets = {"FIRST_KEY": KEY, "FIRST_TOKEN": self.acme.agent.token, "SECOND_KEY": OTHER_KEY}
        port = free_port()
        self.url = f"http://127.0.0.1:{port}/mcp"
        process = self.start("gateway", "gateway.yaml", "--port", str(port), **secrets)
        eventually(lambda: process.poll() is not None or f":{port}/mcp" in self.log.read_text())
        assert is_listening(port), self.log.read_text()
        return process

    def start(self, *arguments, **variables):
        with self.log.open("a") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log, "text": True}
            process = subprocess.Popen([*COMMAND, *arguments], env=self.environ | variables, cwd=self.folder, **pipes)
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def http(self, key=KEY, **options):
        @asynccontextmanager
        async def transport():
            async with (
                httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=60, trust_env=False) as http,
                streamable_http_client(self.url, http_client=http, keep_open_on_network_error=True) as streams,
            ):
                yield streams

        return self._session(transport(), **options)

    def _session(self, transport, **options):
        session = Session(self.portal, transport, **options)
        self.stack.enter_context(suppress(httpx2.TransportError))
        self.stack.callback(session.close)
        return session

    def pending(self, count=1):
        """The newest request that waits for review, once `count` do."""
        eventually(lambda: len(self.acme.bo.pending()) >= count)
        return self.acme.bo.read(self.acme.bo.pending()[0])

    def approve(self, request=None):
        approved = self.acme.bo.approve(self.acme.bo.read(request) if request else self.pending())
        assert approved.status == "approved"
        return approved

    def status(self, request):
        return self.acme.bo.read(request).status

    def requests(self):
        return self.acme.bo.get("/approvals").results

    def kept(self):
        return list((self.folder / "state/secondkey/gateway").iterdir())
