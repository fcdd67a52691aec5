"""The gateway on stdio, in front of one server."""

import io
import json
import os
import select
import sys
from contextlib import suppress

import anyio
from mcp import types
from mcp.server.stdio import stdio_server

from .._http.settings import load_settings
from . import process
from .gate import Gate
from .ledger import Ledger
from .questions import KINDS
from .runner import Runner
from .server import GatewayServer

_FIRST_MESSAGE_SECONDS = 1


async def serve(
    command: list[str], *, name: str | None, run_key: str | None, runtime: str | None, hold_seconds: float
) -> None:
    settings = load_settings(None, None, process.RETRY_SECONDS)
    upstream, ledger = process.local_upstream(command, name, _questions_of_the_client()), Ledger()
    default_key = f"mcp:{name}:{upstream.target.identity[:16]}" if name else f"mcp:{upstream.target.identity[:16]}"
    key = default_key if run_key is None else run_key
    title = f"MCP: {upstream.name} in {os.path.basename(os.getcwd())}"[:100]
    runner = Runner(settings, key, {"title": title, "runtime": runtime})
    has_left = anyio.Event()

    async def talk(server: GatewayServer) -> None:
        try:
            # Through the buffer that holds the first message.
            lines = anyio.wrap_file(io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8", errors="replace"))
            async with stdio_server(lines) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
        except* OSError:
            pass  # The client closed its end in the middle of an answer.
        has_left.set()

    async with anyio.create_task_group() as conversation:
        async with runner.driver:
            await runner.run()
            async with process.running([upstream], need_all=True), anyio.create_task_group() as call_tasks:
                gate = Gate(runner, [upstream], ledger, hold_seconds, call_tasks)
                # A client follows SIGTERM with SIGKILL in seconds: enough to report a started call as unknown.
                process.on_signal(call_tasks.cancel_scope.cancel)
                conversation.start_soon(talk, GatewayServer(gate))
                await has_left.wait()
                await gate.drain()
        if not has_left.is_set():
            # The thread that reads stdin cannot be interrupted.
            sys.stderr.flush()
            os._exit(0)


def _questions_of_the_client() -> list[str]:
    """Peeks at the client's first message, so that the server is not offered a capability that the client lacks."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        if select.select([sys.stdin], [], [], _FIRST_MESSAGE_SECONDS)[0]:
            params = json.loads(sys.stdin.buffer.peek().partition(b"\n")[0])["params"]  # type: ignore[union-attr]
            declared = params.get("_meta", {}).get(types.CLIENT_CAPABILITIES_META_KEY, params.get("capabilities"))
            return [kind for kind in KINDS.values() if declared.get(kind) is not None]
    return list(KINDS.values())
