"""The gateway on stdio, in front of one server."""

import os
import sys

import anyio
from mcp.server.stdio import stdio_server

from .._http.settings import load_settings
from . import process
from .gate import Gate
from .ledger import Ledger
from .runner import Runner
from .server import GatewayServer


async def serve(
    command: list[str], *, name: str | None, run_key: str | None, runtime: str | None, hold_seconds: float
) -> None:
    settings = load_settings(None, None, process.RETRY_SECONDS)
    upstream, ledger = process.local_upstream(command, name), Ledger()
    default_key = f"mcp:{name}:{upstream.target.identity[:16]}" if name else f"mcp:{upstream.target.identity[:16]}"
    key = default_key if run_key is None else run_key
    title = f"MCP: {upstream.name} in {os.path.basename(os.getcwd())}"[:100]
    runner = Runner(settings, key, {"title": title, "runtime": runtime})
    has_left = anyio.Event()

    async def talk(server: GatewayServer) -> None:
        try:
            async with stdio_server() as (incoming, outgoing):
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
