"""The transports to an upstream MCP server: a stdio program or an HTTP endpoint."""

import json
import re
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from .._base.json import digest
from .._base.redaction import masked
from . import repairs

_MAX_EVENT_BYTES = 64 * 2**20
# Variables that terminals, editors and agent hosts set anew for each session. They do not say where a server acts.
_SESSION_VARIABLE = re.compile(
    r"_|SHLVL|(OLD)?PWD|PATH|TMP(DIR)?|TEMP|COLUMNS|LINES|LANG|COLOR(TERM|FGBG)|(WAYLAND_)?DISPLAY|XAUTHORITY|WINDOWID"
    r"|STY|INVOCATION_ID|JOURNAL_STREAM|SECURITYSESSIONID|SESSIONNAME|SSH_(AUTH_SOCK|CLIENT|CONNECTION)"
    r"|CLAUDECODE|GIT_ASKPASS|__CF\w*|(\w+_)?(PID|TTY|SESSION_ID)"
    r"|(TERM|TMUX|ZELLIJ|LC|XDG|DBUS|XPC|WSL|WT|GNOME|KONSOLE|ITERM|KITTY|WEZTERM|ALACRITTY|STARSHIP|ATUIN"
    r"|VSCODE|CURSOR|CLAUDE|CODEX|GEMINI_CLI)(_\w*)?"
)
# Among those names, the ones that can still choose an account or its configuration.
_ACCOUNT_VARIABLE = re.compile(r"XDG_(CONFIG|DATA)_HOME|\w+_(API_KEY|OAUTH_TOKEN)")


def _is_of_session(name: str, value: str) -> bool:
    # A container gets a new HOSTNAME at each start, but the variable may also name the host that a server acts on.
    if name == "HOSTNAME":
        return value == socket.gethostname()
    return bool(_SESSION_VARIABLE.fullmatch(name)) and not _ACCOUNT_VARIABLE.fullmatch(name)


@dataclass(frozen=True)
class Program:
    command: list[str] = field(repr=False)
    folder: str
    environ: dict[str, str] = field(repr=False)

    @property
    def identity(self) -> str:
        # People see run keys made from this, and a short secret could be guessed from a digest of it.
        return digest([masked(json.dumps(self.command)), self.folder])

    @property
    def settings(self) -> str:
        """Tells apart servers of one identity, such as two with different DATABASE_URLs. Never shown to people."""
        lasting = {name: value for name, value in self.environ.items() if not _is_of_session(name, value)}
        return digest([self.command, lasting])

    @asynccontextmanager
    async def transport(self) -> AsyncIterator[Any]:
        program, *arguments = self.command
        server = StdioServerParameters(
            command=program, args=arguments, env=self.environ, cwd=self.folder, encoding=repairs.ENCODING
        )
        async with stdio_client(server) as streams:
            yield streams


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)

    @property
    def identity(self) -> str:
        return digest(masked(self.url))

    @property
    def settings(self) -> str:
        return digest([self.url, self.headers])

    @asynccontextmanager
    async def transport(self) -> AsyncIterator[Any]:
        async with (
            # A tool call is bounded by its grant, and each waiting one holds a connection.
            httpx2.AsyncClient(
                headers=self.headers,
                timeout=httpx2.Timeout(30, read=None),
                limits=httpx2.Limits(max_connections=None, keepalive_expiry=2),
                event_hooks={"response": [repairs.mend_body]},
            ) as http,
            streamable_http_client(
                self.url, http_client=http, max_sse_event_size=_MAX_EVENT_BYTES, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams


Target = Program | Endpoint
