"""How much one runner's load slows everyone else.

    python -m benchmarks.fairness [--embedded] [--seconds 2] [LOAD ...]

For each load in `benchmarks/loads.py`, it times another runner's small call, its receipt, a receipt of 200 KB, a
decision in the API and in the portal, and a pause: alone, under the load, and alone again. It prints the ratios of the
medians. As a median hides a stall, it also prints the ratio of the means of all these requests, and the slowest of
them. Both child processes are started beforehand.
"""

import asyncio
import json
import multiprocessing
import os
import re
import time
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Callable
from http.client import HTTPConnection
from multiprocessing.connection import Connection as Pipe
from pathlib import Path
from statistics import mean, median
from typing import Any
from urllib.parse import urlencode
from uuid import uuid4

import httpx2
import uvloop
import yaml

from benchmarks.loads import LOADS, Sender
from benchmarks.stack import REVIEWER, Stack

STARTER = Path(__file__).parent.parent / "examples/workspaces/coding-agent.yaml"
PASSWORD = "only for this benchmark"
MEASURES = ("call", "receipt", "large", "decision", "portal", "pause")
LARGE_RESULT = "word " * 40_000
GAP_SECONDS = 0.005
PAUSES = 5
LEAST_ROUNDS = 7
# A load is timed until this many of its requests have ended, so that the others meet every step of one.
LEAST_SERVED = 2


def heavy_tokens(stack: Stack) -> tuple[str, str]:
    """A second runner's, and one for the coding starter with 150 more conditions and one on SQL.

    Those rules have a workspace of their own, or they would slow the small calls too, and flatter the ratios.
    """
    stack.apply(runners=[{"name": name, "tools": ["*"]} for name in ("agent", "heavy")])
    starter = yaml.safe_load(STARTER.read_text())
    ruled = [{"name": f"r{n}", "tools": ["ruled"], "when": f"args.amount > {n}", "level": "review"} for n in range(150)]
    reads = {"name": "reads", "tools": ["query"], "when": "sql(args.text, 'postgres').read_only", "level": "allow"}
    stack.apply(**starter | {"rules": [*starter["rules"], *ruled, reads]})
    return (
        stack.run("token", "create", "--workspace", "bench", "--runner", "heavy"),
        stack.run("token", "create", "--workspace", "coding", "--runner", "coding-agent"),
    )


class Others:
    """The runner and the reviewer who must not notice. They send one request at a time."""

    def __init__(self, stack: Stack) -> None:
        self._stack, self._http = stack, HTTPConnection("127.0.0.1", stack.port, timeout=120)
        self._times: defaultdict[str, list[float]] = defaultdict(list)
        self._run = f"/runs/{self._api(stack.runner, '/runs', key='others')['id']}"
        stack.run("password", REVIEWER, input=PASSWORD)
        with httpx2.Client(base_url=f"http://127.0.0.1:{stack.port}", trust_env=False) as browser:
            form = {"login": REVIEWER, "password": PASSWORD, "csrfmiddlewaretoken": _csrf(browser, "/accounts/login/")}
            browser.post("/accounts/login/", data=form)
            self._csrf = _csrf(browser, "/")
            self._cookies = "; ".join(f"{name}={value}" for name, value in browser.cookies.items())

    def measure(self, seconds: float, has_met_load: Callable[[], bool] = lambda: True) -> dict[str, list[float]]:
        self._times, stop_at = defaultdict(list), time.monotonic() + seconds
        while time.monotonic() < stop_at or len(self._times["call"]) < LEAST_ROUNDS or not has_met_load():
            self._round()
        for _ in range(PAUSES):  # last, as each makes every process read the policy again
            made = self._api(self._stack.reviewer, "/pauses", "pause", reason="Timing", tool="unused")
            self._api(self._stack.reviewer, f"/pauses/{made['id']}/lift")
        return self._times

    def _round(self) -> None:
        runner, claim_id = self._stack.runner, uuid4().hex
        granted = self._submit(5, "call", claim_id=claim_id)
        self._api(runner, f"/approvals/{granted['id']}/receipt", "receipt", claim_id=claim_id, outcome="succeeded")
        asked = self._submit(5000)
        path = f"/approvals/{asked['id']}/decision"
        self._api(self._stack.reviewer, path, "decision", decision="approve", digest=asked["digest"])
        asked = self._submit(5000)
        form = urlencode({"decision": "approve", "digest": asked["digest"], "csrfmiddlewaretoken": self._csrf})
        headers = {"Cookie": self._cookies, "Content-Type": "application/x-www-form-urlencoded"}
        self._post(f"/requests/{asked['id']}/decide/", form, headers, "portal")
        path, claim_id = f"/approvals/{asked['id']}", uuid4().hex
        assert self._api(runner, f"{path}/claim", claim_id=claim_id)["grant"]
        self._api(runner, f"{path}/receipt", "large", claim_id=claim_id, outcome="succeeded", result=LARGE_RESULT)

    def _submit(self, amount: int, measure: str = "", **more: str) -> Any:
        call = {"call_id": uuid4().hex, "tool": "refund", "arguments": {"amount": amount, "order": uuid4().hex}}
        return self._api(self._stack.runner, f"{self._run}/approvals", measure, **call, **more)

    def _api(self, token: str, path: str, measure: str = "", **body: Any) -> Any:
        return json.loads(self._post(f"/api/v1{path}", json.dumps(body), {"Authorization": f"Bearer {token}"}, measure))

    def _post(self, path: str, body: str, headers: dict[str, str], measure: str) -> bytes:
        time.sleep(GAP_SECONDS)
        began = time.perf_counter()
        self._http.request("POST", path, body.encode(), headers)
        reply = self._http.getresponse()
        answer = reply.read()
        self._times[measure].append(time.perf_counter() - began)
        assert reply.status < 400, (path, reply.status, answer)
        return answer


def _csrf(browser: httpx2.Client, path: str) -> str:
    return re.findall(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get(path).text)[0]


def _send_load(name: str, port: int, token: str, pipe: Pipe) -> None:
    """Runs in a process of its own, at a lower priority, as a real runner would not share the server's cores."""

    async def main() -> None:
        sender = Sender(port, token)
        loops = await LOADS[name](sender)
        pipe.send("prepared")
        pipe.recv()
        running = asyncio.gather(*loops)
        while await asyncio.to_thread(pipe.recv) != "stop":
            if running.done():
                running.result()
            pipe.send(sender.served)
        running.cancel()
        await asyncio.wait([running])
        running.exception()

    os.nice(5)
    uvloop.run(main())


def _wait_until_idle(stack: Stack) -> None:
    """A heavy request that has begun runs to its end."""
    for _ in range(300):
        before = stack.cpu_seconds()["web"]
        time.sleep(0.2)
        if stack.cpu_seconds()["web"] - before < 0.06:
            return


def compare(
    stack: Stack, others: Others, name: str, tokens: tuple[str, str], seconds: float
) -> tuple[float, list[str]]:
    """Returns the largest median ratio, and the load's row."""
    token = tokens[name in ("shell", "16-shell", "16-sql", "150-conditions")]
    pipe, theirs = multiprocessing.Pipe()
    load = multiprocessing.Process(target=_send_load, args=[name, stack.port, token, theirs], daemon=True)
    load.start()
    theirs.close()
    pipe.recv()
    _wait_until_idle(stack)
    alone = others.measure(seconds / 4)

    def served() -> int | None:
        pipe.send("count")
        return pipe.recv()

    pipe.send("start")
    time.sleep(0.1)
    loaded = others.measure(seconds, lambda: (count := served()) is None or count >= LEAST_SERVED)
    count = served()
    pipe.send("stop")
    load.join()
    _wait_until_idle(stack)
    alone = {each: alone[each] + times for each, times in others.measure(seconds / 4).items() if each in MEASURES}
    ratios = [median(loaded[each]) / median(alone[each]) for each in MEASURES]
    means = [sum(mean(times[each]) for each in MEASURES) for times in (loaded, alone)]
    slowest = max(max(loaded[each]) for each in MEASURES)
    figures = [*ratios, means[0] / means[1]]
    return max(ratios), [name, *(f"{each:.1f}" for each in figures), f"{1000 * slowest:.0f} ms", str(count or 0)]


def _print_row(name: str, *cells: str) -> None:
    print(f"{name:16}{''.join(f'{cell:>9}' for cell in cells)}", flush=True)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("loads", nargs="*", metavar="LOAD", help=f"by default all: {', '.join(LOADS)}")
    parser.add_argument("--seconds", type=float, default=2, help="under each load")
    parser.add_argument("--embedded", action="store_true", help="measure SQLite instead of PostgreSQL")
    arguments = parser.parse_args()
    if unknown := set(arguments.loads) - set(LOADS):
        parser.error(f"there is no load {unknown.pop()}")
    # One web process, so that the load and the others always meet in it.
    with Stack(workers=1, embedded=arguments.embedded) as stack:
        tokens, others = heavy_tokens(stack), Others(stack)
        compare(stack, others, "24-of-250-KB", tokens, 0.5)  # starts the children
        _print_row("load", *MEASURES, "mean", "slowest", "served")
        worst = 0.0
        for name in arguments.loads or LOADS:
            ratio, row = compare(stack, others, name, tokens, arguments.seconds)
            _print_row(*row)
            worst = max(worst, ratio)
    print(f"The largest median ratio is {worst:.1f}.")


if __name__ == "__main__":
    main()
