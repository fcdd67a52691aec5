"""One Python runner process: threads that send calls through `secondkey_client`, to a tool that counts.

It begins new runs until the file `stop` appears, and exits once every run that it or a predecessor began has ended.
"""

import itertools
import logging
import os
import secrets
import sys
import threading
import traceback
from collections import deque
from datetime import timedelta
from pathlib import Path

from benchmarks.chaos import plan
from benchmarks.chaos.journal import Journal, Trap
from secondkey_client import Client, Outcome, SecondkeyError, Unavailable, current_grant

FORSAKEN_AFTER = timedelta(seconds=plan.FORSAKEN_SECONDS)


class Runner:
    def __init__(self, folder: Path, number: int, url: str, token: str) -> None:
        self._number, self._stop, self._trap = number, folder / "stop", Trap(folder, number)
        self._effects, self._answers = Journal(folder, "effects"), Journal(folder, "answers")
        self._runs, self._errors = Journal(folder, f"runs-{number}"), Journal(folder, "errors")
        self._client = Client(url, token, on_wait=self._note)
        ended = {entry["key"]: entry["ended"] for entry in self._runs.read()}
        self._unfinished = deque(key for key in ended if not ended[key])
        self._later: deque[str] = deque()
        self._numbers, self._lock = itertools.count(len(ended)), threading.Lock()

    def work(self) -> None:
        while key := self._next():
            try:
                done = self._run(key)
            except Unavailable:  # a client gives up early on a server that has never answered it
                done = False
            except SecondkeyError as error:
                self._errors.add(error=f"Run {key}: {error}", run=key, code=error.code)
                done = True
            if not done:
                self._later.append(key)

    def refund(self, order: str, amount: int) -> dict[str, str]:
        result, key = {"transfer": secrets.token_hex(8)}, current_grant().idempotency_key
        self._effects.add(call=order, arguments={"order": order, "amount": amount}, result=result, key=key, sync=True)
        self._trap.hold(order)
        return result

    def _next(self) -> str | None:
        with self._lock:
            if self._unfinished:
                return self._unfinished.popleft()
            if self._stop.exists():
                return self._later.popleft() if self._later else None
            number = next(self._numbers)
            key = plan.run_key(self._number, number)
            self._runs.add(key=key, ended=False)
            if number % 8 == 1:  # a second thread races this one for every claim of the run
                self._unfinished.append(key)
            return key

    def _run(self, key: str) -> bool:
        if key.endswith("0"):
            self._forsake(plan.forsaken(key))
        with self._client.run(key) as run:
            outcomes = [
                self._note(run.call(self.refund, plan.arguments(call_id), call_id=call_id, wait=plan.WAIT_SECONDS))
                for call_id in plan.call_ids(key)
            ]
            if any(outcome.status in ("pending", "approved", "running") for outcome in outcomes):
                return False
            run.end()
        self._runs.add(key=key, ended=True)
        return True

    def _forsake(self, key: str) -> None:
        # The inbox settles a run whose request is overdue, but only the sweeps can close an empty one.
        self._client.run(f"{key}.empty", deadline=FORSAKEN_AFTER)
        run = self._client.run(key, deadline=FORSAKEN_AFTER)
        try:
            self._note(run.call(self.refund, plan.arguments(key), call_id=key, wait=0))
        except SecondkeyError as error:
            if error.code != "run_ended":  # an outage can outlast the deadline
                raise

    def _note(self, outcome: Outcome) -> Outcome:
        fields = {name: getattr(outcome, name) for name in ("id", "status", "result", "recorded", "replayed")}
        self._answers.add(call=outcome.call_id, **fields)
        return outcome


def _die_with_the_storm() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _crash(failure: threading.ExceptHookArgs) -> None:
    traceback.print_exception(failure.exc_value)
    os._exit(1)


def main(folder: str, number: str, threads: str, url: str) -> None:
    logging.getLogger("secondkey_client").setLevel(logging.ERROR)
    threading.excepthook = _crash
    threading.Thread(target=_die_with_the_storm, daemon=True).start()
    runner = Runner(Path(folder), int(number), url, os.environ["SECONDKEY_TOKEN"])
    workers = [threading.Thread(target=runner.work) for _ in range(int(threads))]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


if __name__ == "__main__":
    main(*sys.argv[1:])
