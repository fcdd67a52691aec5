"""The gateway as a Streamable HTTP service. Each key has a server of its own, so no session crosses keys."""

import hmac
import re
import socket
import sys
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path

import anyio
import uvicorn
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.types import Receive, Scope, Send

from .._base.errors import ConfigurationError, SecondkeyError
from .._base.log import logger
from .._http.settings import load_settings
from . import process
from .config import Config
from .gate import Gate
from .ledger import Ledger
from .replies import Reply
from .runner import Runner
from .server import GatewayServer

_DRAIN_SECONDS = 20
_LOCAL_ORIGIN = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")


class _HttpApp:
    def __init__(self, origins: set[str]) -> None:
        self._origins = origins
        self.managers: dict[bytes, StreamableHTTPSessionManager] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not all(map(self._is_trusted, Headers(scope=scope).getlist("origin"))):
            refusal = "This Origin is not allowed. List it under allowed_origins in the gateway's file."
            await PlainTextResponse(refusal, 403)(scope, receive, send)
        elif scope["path"] == "/healthz":
            await PlainTextResponse("ok")(scope, receive, send)
        elif scope["path"].rstrip("/") != "/mcp":
            await PlainTextResponse("The MCP endpoint is /mcp.", 404)(scope, receive, send)
        elif (manager := self._manager(scope)) is None:
            problem = {"error": "invalid_token", "error_description": "Send one of the gateway's keys as a bearer."}
            await JSONResponse(problem, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
        elif scope["method"] == "POST":
            await Reply(receive, send).serve(manager.handle_request, scope)
        else:
            await manager.handle_request(scope, receive, send)

    def _is_trusted(self, origin: str) -> bool:
        """Matching the Host header would prove nothing: in DNS rebinding, both name the attacker's site."""
        return origin.lower() in self._origins or bool(_LOCAL_ORIGIN.fullmatch(origin.lower()))

    def _manager(self, scope: Scope) -> StreamableHTTPSessionManager | None:
        scheme, _, shown = Headers(scope=scope).get("authorization", "").partition(" ")
        found = [each for key, each in self.managers.items() if hmac.compare_digest(key, shown.strip().encode())]
        return found[0] if found and scheme.lower() == "bearer" else None


class _HttpServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Left to uvicorn, a signal would cut every stream before the started calls have answered."""
        yield


async def serve(path: Path, host: str, port: int) -> None:
    config = Config(path)
    keys, ledger, app, stop = config.keys(), Ledger(), _HttpApp(config.origins), anyio.Event()
    runners = {
        key.name: Runner(
            load_settings(None, key.token, process.RETRY_SECONDS),
            f"mcp:{key.name}",
            {"title": f"MCP gateway: {key.name}", "runtime": key.runtime},
        )
        for key in keys
    }
    async with AsyncExitStack() as stack:
        listening = stack.enter_context(_bind(host, port))
        for runner in runners.values():
            await stack.enter_async_context(runner.driver)
        await _open(runners)
        await stack.enter_async_context(process.running(config.upstreams, need_all=False))
        web = await stack.enter_async_context(anyio.create_task_group())
        sessions = await stack.enter_async_context(AsyncExitStack())
        call_tasks = anyio.create_task_group()
        gates = [Gate(runners[key.name], key.upstreams, ledger, config.hold_seconds, call_tasks) for key in keys]
        servers = [GatewayServer(gate) for gate in gates]
        for key, server in zip(keys, servers, strict=True):
            manager = app.managers[key.secret.encode()] = StreamableHTTPSessionManager(server)
            await sessions.enter_async_context(manager.run())
        listener = _HttpServer(
            uvicorn.Config(app, lifespan="off", ws="none", log_config=None, timeout_graceful_shutdown=3)
        )
        async with call_tasks:
            process.on_signal(stop.set)
            web.start_soon(listener.serve, [listening])
            print(f"The MCP gateway is at http://{host}:{listening.getsockname()[1]}/mcp", file=sys.stderr, flush=True)
            await stop.wait()
            call_tasks.cancel_scope.deadline = anyio.current_time() + _DRAIN_SECONDS
            for gate in gates:
                call_tasks.start_soon(gate.drain)
        for server in servers:
            server.notifications.streams.close()
        # A moment for the last answers to be written, before their sessions close.
        await anyio.sleep(0.2)
        listener.should_exit = True


async def _open(runners: dict[str, Runner]) -> None:
    """One disabled runner must not keep the others from being served."""
    failures = []
    for name, runner in runners.items():
        try:
            await runner.run()
        except SecondkeyError as error:
            failures.append(f"Key {name}: {error}")
    if len(failures) == len(runners):
        raise ConfigurationError(" ".join(failures))
    for failure in failures:
        logger().warning("%s", failure)


def _bind(host: str, port: int) -> socket.socket:
    try:
        listening = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise ConfigurationError(f"Cannot listen on {host}:{port}: {error}.") from None
    # Connections inherit this. Without it, a reply's body waits for the acknowledgement of its headers.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listening
