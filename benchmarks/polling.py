"""The CPU that an open tab costs, against a submission's, with 20 requests pending and with 10,000.

    python -m benchmarks.polling [--rounds 3] [--polls 300] [--pending 10000] [--embedded]

Each poll is the one that its page names, with a browser's headers and cookies. A figure is the CPU of the web process
and of the database, in milliseconds, as the median of the rounds. Each round takes every measure in turn.

The first of a tab's polls runs its view, as one in 300 does in an idle tab. Pages and changed polls come from a second
session: so many in a burst move that session's later polls to a child process, which is measured too.
"""

import html
import json
import re
import subprocess
import time
from argparse import ArgumentParser
from collections.abc import Callable
from contextlib import suppress
from statistics import median
from uuid import uuid4

import httpx2
import psutil

from benchmarks.cycles import ARGUMENTS
from benchmarks.stack import BIN, REVIEWER, Stack

FEW = 20
PASSWORD = "only for this benchmark"
BROWSER = {"User-Agent": "Mozilla/5.0 (X11; Linux x86_64) Chrome/140.0", "Accept-Language": "en", "Accept": "*/*"}
COPY_A_REQUEST = """
import copy, datetime, django, secrets, sys, uuid
django.setup()
from django.db import connection
from approvals.models import ApprovalRequest

def like(source, number):
    new = copy.copy(source)
    new.id, new.call_id, new.fingerprint = uuid.uuid4(), str(number), secrets.token_hex(32)
    new.expires_at = new.due_at = source.due_at + datetime.timedelta(milliseconds=number)
    return new

source = ApprovalRequest.objects.get(pk=sys.argv[1])
ApprovalRequest.objects.bulk_create([like(source, number) for number in range(int(sys.argv[2]))], batch_size=200)
if connection.vendor == "postgresql":
    connection.cursor().execute("VACUUM ANALYZE")
"""


class Site:
    def __init__(self, stack: Stack) -> None:
        self.stack, address = stack, f"http://127.0.0.1:{stack.port}"
        token = {"Authorization": f"Bearer {stack.runner}"}
        self.runner = httpx2.Client(base_url=f"{address}/api/v1", headers=token, trust_env=False, timeout=60)
        stack.run("password", REVIEWER, input=PASSWORD)
        self.browser, self.busy_browser = _signed_in(address), _signed_in(address)

    def post(self, path: str, **body: object) -> dict:
        return self.runner.post(path, json=body).raise_for_status().json()

    def open_run(self) -> str:
        return self.post("/runs", key=uuid4().hex)["id"]

    def submit(self, run: str, **arguments: object) -> dict:
        arguments = ARGUMENTS | {"order": uuid4().hex} | arguments
        return self.post(f"/runs/{run}/approvals", call_id=uuid4().hex, tool="refund", arguments=arguments)

    def add_pending(self, count: int) -> None:
        environ = self.stack.environ | {"DJANGO_SETTINGS_MODULE": "secondkey.settings"}
        source = self.submit(self.open_run())["id"]
        subprocess.run([BIN / "python", "-c", COPY_A_REQUEST, source, str(count - 1)], env=environ, check=True)

    def cpu_ms(self) -> tuple[float, float]:
        """Of the web process, which holds SQLite, and of PostgreSQL."""
        return _cpu_ms(self.stack.web), 0 if self.stack.embedded else _cpu_ms(self.stack.postgres.process)

    def cost(self, work: Callable[[], object], times: int, after: Callable[[], object] | None = None) -> list[float]:
        """The CPU of one `work`. With `after`, of one that follows it."""
        spent = [0.0, 0.0]
        for _ in range(times if after else 1):
            if after:
                after()
            start = self.cpu_ms()
            for _ in range(1 if after else times):
                work()
            spent = [total + end - began for total, began, end in zip(spent, start, self.cpu_ms(), strict=True)]
        return [each / times for each in spent]


class Tab:
    def __init__(self, browser: httpx2.Client, page: str) -> None:
        self._browser, self._page = browser, page
        self.load()

    def load(self) -> None:
        self._follow(self._browser.get(self._page, headers={"Accept": "text/html"}).raise_for_status())

    def poll(self, expected: int = 204) -> None:
        here = str(self._browser.base_url.join(self._page))
        headers = {"HX-Request": "true", "HX-Trigger": "poll", "HX-Target": "poll", "HX-Current-URL": here}
        answer = self._browser.get(self._poll, headers=headers | {"Referer": here})
        assert answer.status_code == expected, answer
        if expected == 200:
            self._follow(answer)

    def _follow(self, answer: httpx2.Response) -> None:
        self._poll = html.unescape(re.findall(r'id="poll" hidden hx-get="([^"]*)"', answer.text)[0])


def _signed_in(address: str) -> httpx2.Client:
    browser = httpx2.Client(base_url=address, headers=BROWSER, trust_env=False, timeout=60)
    browser.get("/accounts/login/")
    form = {"login": REVIEWER, "password": PASSWORD, "csrfmiddlewaretoken": browser.cookies["secondkey_csrf"]}
    browser.post("/accounts/login/", data=form)
    return browser


def _cpu_ms(process: subprocess.Popen) -> float:
    """From each process's own clock, as `psutil` counts only in steps of 10 ms. Linux only."""
    total = 0
    for pid in (process.pid, *(each.pid for each in psutil.Process(process.pid).children())):
        with suppress(OSError):
            total += time.clock_gettime_ns(~pid << 3 | 2)  # what clock_getcpuclockid(3) gives
    return total / 1e6


def one_round(site: Site, asked: dict, polls: int) -> dict[str, list[float]]:
    run, some = site.open_run(), max(polls // 30, 3)
    inbox, request, timeline = (Tab(site.browser, page) for page in ("/", asked["url"], f"/runs/{asked['run']}/"))
    busy = Tab(site.busy_browser, "/")

    def notifications() -> None:
        site.browser.get("/notifications/?workspace=bench", headers={"HX-Request": "true"}).raise_for_status()

    costs = {
        "inbox poll": site.cost(inbox.poll, polls),
        "request poll": site.cost(request.poll, polls),
        "run poll": site.cost(timeline.poll, polls),
        "notifications": site.cost(notifications, polls),
        "inbox poll after an allowed call": site.cost(inbox.poll, 3 * some, lambda: site.submit(run, amount=5)),
        "changed inbox poll": site.cost(lambda: busy.poll(200), some, lambda: site.submit(run)),
        "inbox page": site.cost(busy.load, some),
        "inbox poll after that burst": site.cost(busy.poll, polls),
        "submission": site.cost(lambda: site.submit(run), polls // 4),
    }
    site.post(f"/runs/{run}/end", status="cancelled")
    return costs


def report(site: Site, asked: dict, rounds: int, polls: int) -> dict[str, dict[str, float]]:
    turns = [one_round(site, asked, polls) for _ in range(rounds)]
    return {
        name: {
            "web_ms": round(median(turn[name][0] for turn in turns), 2),
            "postgres_ms": round(median(turn[name][1] for turn in turns), 2),
            "of_a_submission": round(median(sum(turn[name]) / sum(turn["submission"]) for turn in turns), 2),
        }
        for name in turns[0]
    }


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--polls", type=int, default=300, help="of each kind, in each round")
    parser.add_argument("--pending", type=int, default=10_000)
    parser.add_argument("--embedded", action="store_true", help="on SQLite, where the sweeps' CPU counts too")
    arguments = parser.parse_args()
    with Stack(workers=1, celery=False, embedded=arguments.embedded) as stack:
        stack.apply(review_seconds=86_400)
        site = Site(stack)
        asked, pending = site.submit(site.open_run()), 1
        asked["url"] = f"/requests/{asked['id']}/"
        for size in (FEW, arguments.pending):
            site.add_pending(size - pending)
            pending = size
            for name, figures in report(site, asked, arguments.rounds, arguments.polls).items():
                print(json.dumps({"pending": size, "of": name} | figures), flush=True)


if __name__ == "__main__":
    main()
