"""What one runner's token can send within the limits, for `benchmarks.fairness`.

Bodies are encoded once and answers are not parsed, so that a load takes little of the cores that it shares.
"""

import asyncio
import json
import random
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from uuid import uuid4

from benchmarks.wire import Connection, read_message
from core import limits

ROOM = limits.ARGUMENTS_BYTES - 1000
# The default for `max_pending_per_run`.
PENDING = 100


def encoded(**fields: Any) -> bytes:
    return json.dumps(fields, separators=(",", ":")).encode()


def rows(size: int) -> list[dict[str, Any]]:
    return [{"id": 100_000 + n, "name": "pen"} for n in range(size // 27)]


def secrets(size: int) -> str:
    draw = random.Random(1)
    return "".join(f"password={draw.randbytes(12).hex()} " for _ in range(size // 34))


def commands(size: int) -> list[list[str]]:
    """Masking these costs more for each byte than almost anything else."""
    return [["mysql", "-px"]] * (size // 16)


def lines(size: int, word: str) -> str:
    return "".join(f"{word} {n:08} = compute(a, b, c) + 1\n" for n in range(size // 40))


class Sender:
    """The heavy runner. Each load prepares what it needs, and returns the loops to run at once."""

    def __init__(self, port: int, token: str) -> None:
        self._port, self._token = port, token
        self._api = Connection(port, token)
        #: How many of its requests were served. None for a load that never finishes one.
        self.served: int | None = 0

    async def calls(self, at_once: int, *, runs: int | None = None, **fields: Any) -> list[Awaitable[None]]:
        opened, rest = [await self._run() for _ in range(runs or at_once)], encoded(**fields)[1:]

        async def submit(send: Callable[..., Awaitable[bytes]], run: str) -> None:
            await send("POST", f"{run}/approvals", b'{"call_id":"%s",' % uuid4().hex.encode(), rest)

        return [self._repeat(partial(submit, run=opened[n % len(opened)])) for n in range(at_once)]

    async def in_tiny_chunks(self) -> list[Awaitable[None]]:
        """As a client sends a call that it encodes bit by bit."""
        path = f"{await self._run()}/approvals"
        parts = json.JSONEncoder(separators=(",", ":")).iterencode(_allowed(rows=rows(ROOM)))
        chunks = b"".join(b"%x\r\n%s\r\n" % (len(part), part.encode()) for part in [*parts, ""])
        return [self._repeat(lambda send: send("POST", path, chunks, chunked=True)) for _ in range(8)]

    async def in_a_run_with_many_tools(self) -> list[Awaitable[None]]:
        """The requests are tiny, and the run's patterns make them expensive."""
        call = {"tool": "a" * limits.TOOL_CHARS, "arguments": {}}
        run = await self._run(tools=[f"{'a*' * 62}{n}*" for n in range(1000)])
        return [
            self._repeat(lambda send: send("POST", f"{run}/approvals", encoded(call_id=uuid4().hex, **call)))
            for _ in range(16)
        ]

    async def results(self) -> list[Awaitable[None]]:
        run, receipt = await self._run(), encoded(claim_id="c" * 32, outcome="succeeded", result=rows(4 * ROOM))

        async def call(send: Callable[..., Awaitable[bytes]]) -> None:
            asked = encoded(call_id=uuid4().hex, claim_id="c" * 32, **_allowed(order=uuid4().hex))
            granted = json.loads(await send("POST", f"{run}/approvals", asked))
            await send("POST", f"/approvals/{granted['id']}/receipt", receipt)

        return [self._repeat(call) for _ in range(4)]

    async def reading(self, what: str, *, at_once: int = 24, reads: bool = True) -> list[Awaitable[None]]:
        """Small requests about one large call."""
        run, claim = await self._run(), {"claim_id": uuid4().hex}
        asked = await self._api.post(
            f"{run}/approvals", tool="refund", arguments={"amount": 1, "rows": rows(ROOM)}, **claim
        )
        path = f"/approvals/{asked['id']}"
        if what != "claim":
            await self._api.post(f"{path}/receipt", outcome="succeeded", result=rows(4 * ROOM), **claim)
        request = {
            "claim": ("POST", f"{path}/claim", encoded(**claim)),
            "get": ("GET", f"{path}?wait=30"),
            "list": ("GET", f"/approvals?run={run.removeprefix('/runs/')}"),
        }[what]
        if not reads:
            self.served = None
            return [self._stall(self._head(*request, 0)) for _ in range(at_once)]
        return [self._repeat(lambda send: send(*request)) for _ in range(at_once)]

    async def ending(self, amount: int, size: int, runs: int) -> list[Awaitable[None]]:
        """Ends full runs, one after another. Once those that it filled beforehand are gone, it fills more."""

        async def filled() -> str:
            run = await self._run()
            for n in range(size):
                await self._api.post(f"{run}/approvals", tool="refund", arguments={"amount": amount, "n": n})
            return run

        full = [await filled() for _ in range(runs)]

        async def end(send: Callable[..., Awaitable[bytes]]) -> None:
            await send("POST", f"{full.pop() if full else await filled()}/end", encoded(status="cancelled"))

        return [self._repeat(end)]

    async def waiters(self) -> list[Awaitable[None]]:
        """Their waits are as short as can be, so they keep ending and starting."""
        asked = await self._api.post(f"{await self._run()}/approvals", tool="refund", arguments={"amount": 5000})
        return [self._repeat(lambda send: send("GET", f"/approvals/{asked['id']}?wait=1")) for _ in range(900)]

    async def heartbeats(self) -> list[Awaitable[None]]:
        """They go first, as decisions do."""
        run = await self._run(heartbeat_seconds=3600)
        return [self._repeat(lambda send: send("POST", f"{run}/heartbeat")) for _ in range(300)]

    async def cheap_requests(self) -> list[Awaitable[None]]:
        run = await self._run()
        return [self._repeat(lambda send: send("GET", run)) for _ in range(300)]

    async def made_up_tokens(self) -> list[Awaitable[None]]:
        return [self._repeat(lambda send: send("GET", "/approvals", token=uuid4().hex)) for _ in range(300)]

    async def slow_senders(self) -> list[Awaitable[None]]:
        start = self._head("POST", f"{await self._run()}/approvals", limits.BODY_BYTES) + b" " * 1000
        self.served = None
        return [self._stall(start) for _ in range(300)]

    async def _run(self, **options: Any) -> str:
        return f"/runs/{(await self._api.post('/runs', key=uuid4().hex, **options))['id']}"

    def _head(self, method: str, path: str, size: int | None, token: str = "") -> bytes:
        framing = "Transfer-Encoding: chunked" if size is None else f"Content-Length: {size}"
        headers = f"Host: 127.0.0.1\r\nAuthorization: Bearer {token or self._token}\r\n{framing}"
        return f"{method} /api/v1{path} HTTP/1.1\r\n{headers}\r\n\r\n".encode()

    async def _repeat(self, step: Callable[..., Awaitable[object]]) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port, limit=2**20)

        async def send(method: str, path: str, *parts: bytes, token: str = "", chunked: bool = False) -> bytes:
            writer.writelines([self._head(method, path, None if chunked else sum(map(len, parts)), token), *parts])
            head, body = await read_message(reader)
            if head[9:12] not in ((b"401",) if token else (b"200", b"201")):  # a refused load would be a light one
                raise RuntimeError(f"The load got {head[9:12].decode()}: {body[:500].decode()}")
            self.served = (self.served or 0) + 1
            return body

        try:
            while True:
                await step(send)
        finally:
            writer.transport.abort()

    async def _stall(self, start: bytes) -> None:
        _, writer = await asyncio.open_connection("127.0.0.1", self._port)
        try:
            writer.write(start)
            await asyncio.Event().wait()
        finally:
            writer.transport.abort()


def _changes() -> list[dict[str, str]]:
    side = limits.CHANGE_SIDE_BYTES * 9 // 10
    return [{"path": f"{n}.py", "before": lines(side, "old"), "after": lines(side, "new")} for n in range(2)]


def _allowed(**more: Any) -> dict[str, Any]:
    return {"tool": "refund", "arguments": {"amount": 1, **more}}


LOADS: dict[str, Callable[[Sender], Awaitable[list[Awaitable[None]]]]] = {
    "24-of-250-KB": lambda by: by.calls(24, **_allowed(rows=rows(250_000))),
    "24-of-100-KB": lambda by: by.calls(24, **_allowed(text="word " * 20_000)),
    # These keep under the server's thresholds for a flood, for a large body and for an expensive request.
    "16-small": lambda by: by.calls(16, **_allowed()),
    "16-of-15-KB": lambda by: by.calls(16, **_allowed(text=secrets(15_000))),
    "16-dense-3-KB": lambda by: by.calls(16, **_allowed(rows=commands(3000))),
    "16-dense-5-KB": lambda by: by.calls(16, **_allowed(rows=commands(5000))),
    "16-dense-14-KB": lambda by: by.calls(16, **_allowed(rows=commands(14_000))),
    "16-of-30-KB": lambda by: by.calls(16, **_allowed(rows=rows(30_000))),
    "16-sql": lambda by: by.calls(16, tool="query", arguments={"text": "select a from b where c = 1; " * 270}),
    "16-shell": lambda by: by.calls(16, tool="Bash", arguments={"command": "ls -l a | wc -l; " * 60}),
    "many-tools": Sender.in_a_run_with_many_tools,
    "long-string": lambda by: by.calls(8, **_allowed(text="word " * (ROOM // 5))),
    "many-rows": lambda by: by.calls(8, **_allowed(rows=rows(ROOM))),
    "secrets": lambda by: by.calls(8, **_allowed(text=secrets(ROOM))),
    "shell": lambda by: by.calls(8, tool="Bash", arguments={"command": "ls -l a | wc -l; " * (ROOM // 17)}),
    "150-conditions": lambda by: by.calls(8, tool="ruled", arguments={"amount": 1, "rows": rows(ROOM)}),
    "changes": lambda by: by.calls(8, tool="Write", arguments={}, changes=_changes()),
    "tiny-chunks": Sender.in_tiny_chunks,
    "prompt": lambda by: by.calls(8, **_allowed(), prompt="word " * 3_000_000),
    "results": Sender.results,
    "get-large": lambda by: by.reading("get"),
    "claim-large": lambda by: by.reading("claim"),
    "list-large": lambda by: by.reading("list"),
    "end-full-runs": lambda by: by.ending(5000, PENDING, runs=10),
    "end-huge-runs": lambda by: by.ending(1, 2000, runs=2),  # allowed calls, which no cap counts
    "small-flood": lambda by: by.calls(300, **_allowed()),
    "one-run-flood": lambda by: by.calls(300, runs=1, **_allowed()),
    "heartbeats": Sender.heartbeats,
    "waiters": Sender.waiters,
    "cheap-flood": Sender.cheap_requests,
    "made-up-tokens": Sender.made_up_tokens,
    "slow-senders": Sender.slow_senders,
    "slow-readers": lambda by: by.reading("get", at_once=100, reads=False),
}
