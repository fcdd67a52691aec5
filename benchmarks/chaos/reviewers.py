"""Reviewers who work through the inbox over the API, and write down what the server acknowledged."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import httpx2

from benchmarks.chaos import plan
from benchmarks.chaos.journal import Journal
from benchmarks.chaos.plan import Fate
from tests.support.api import Api, Reply


class Reviewers:
    def __init__(self, api: Api, folder: Path) -> None:
        self._api, self._closed = api, threading.Event()
        self._decisions, self._errors = Journal(folder, "decisions"), Journal(folder, "errors")
        # Calls that match are left pending for now, and listed.
        self.pass_over: Callable[[str], bool] = lambda call: False
        self.passed_over: set[str] = set()
        self._seen: dict[str, str] = {}
        self._threads = ThreadPoolExecutor(5)
        self._hand_out(self._watch_inbox)

    def close(self) -> None:
        self._closed.set()
        self._threads.shutdown()

    def forget(self, calls: set[str]) -> None:
        """Review these again, if they are pending."""
        for call in calls:
            self._seen.pop(call, None)

    def _hand_out(self, work: Callable[..., None], *arguments: Any) -> None:
        def reported() -> None:
            try:
                work(*arguments)
            except Exception as error:
                if not self._closed.is_set():
                    self._errors.add(error=f"A reviewer: {error!r}")

        self._threads.submit(reported)

    def _watch_inbox(self) -> None:
        while not self._closed.wait(0.1):
            for request in self._insist(lambda: self._api.get("/approvals", status="pending")).results:
                if self._seen.get(call := request["call_id"]) == request["id"]:
                    continue
                if self.pass_over(call):
                    self.passed_over.add(call)
                else:
                    self._seen[call] = request["id"]
                    self._hand_out(self._review, request)

    def _review(self, request: dict[str, Any]) -> None:
        fate, arguments = plan.fate(request["call_id"]), plan.arguments(request["call_id"])
        if fate == Fate.EDIT:
            arguments["amount"] -= plan.EDITED_BY
            reply = request if request["edited"] else self._insist(lambda: self._api.edit(request, arguments))
            if "digest" not in reply:
                self._note_refusal("edit", request, reply)
                return
            request = reply
        if fate in (Fate.APPROVE, Fate.EDIT, Fate.REGRET):
            self._decide(request, "approve", arguments)
        if fate in (Fate.DENY, Fate.REGRET):
            self._decide(request, "deny", arguments)

    def _decide(self, request: dict[str, Any], decision: str, arguments: dict[str, Any]) -> None:
        sent_at, digest = time.time(), request["digest"]
        reply = self._insist(lambda: self._api.act(request, "decision", decision=decision, digest=digest))
        if reply.http == 200:
            times = {"sent_at": sent_at, "decided_at": datetime.fromisoformat(reply.decision["at"]).timestamp()}
            self._decisions.add(call=request["call_id"], decision=decision, digest=digest, arguments=arguments, **times)
        elif (decision, reply.code) != ("deny", "not_pending"):  # the claim may win the race
            self._note_refusal(decision, request, reply)

    def _note_refusal(self, action: str, request: dict[str, Any], reply: Any) -> None:
        call = request["call_id"]
        self._errors.add(error=f"A reviewer: {action} {call}: {reply.detail}", run=plan.run_of(call), code=reply.code)

    def _insist(self, send: Callable[[], Reply]) -> Reply:
        """Every request is safe to repeat, so the answer that finally comes is the truth about the first."""
        while True:
            with suppress(httpx2.TransportError):
                if (reply := send()).http < 500:
                    return reply
            if self._closed.wait(0.1):
                raise RuntimeError("The storm is over.")
