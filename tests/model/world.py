"""The server and the model side by side. Every request goes to both, and their answers must agree."""

from collections import defaultdict
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from unittest import mock

from django.db import OperationalError

from approvals.actions import standing
from approvals.models import ApprovalRequest, StandingApproval
from core.errors import DomainError
from tests.model.model import Model, Refused, Run

EPOCH = datetime(2030, 1, 1, tzinfo=UTC)
PRECONDITIONS = {"ledger": "as reviewed"}
_CODES = {
    "pending": "approval_pending",
    "expired": "approval_expired",
    "cancelled": "approval_cancelled",
    "stale": "approval_stale",
    "failed": "tool_execution_failed",
    "unknown": "tool_outcome_unknown",
}


@dataclass
class Handle:
    """What the server has said of one of the model's requests."""

    id: str
    digests: list[str] = field(default_factory=list)


@dataclass
class Answer:
    """What the API would say, for the actions that only the portal has."""

    http: int
    code: str | None = None

    @classmethod
    def to(cls, action):
        try:
            action()
        except DomainError as error:
            return cls(error.status, error.code)
        except OperationalError:
            return cls(503, "unavailable")
        return cls(200)

    @property
    def problem(self):
        return self.http, self.code


class World:
    """Runs and requests go by their number in the model."""

    def __init__(self, acme, seen):
        self.model, self.seen = Model(), seen
        self.acme, self.run_ids, self.handles = acme, [], []
        # The arguments that each executor was granted, by request and claim id. Each runs the tool once.
        self.effects = defaultdict(dict)
        self.history = []
        self.pause_ids = []
        self.fault = None

    def now(self):
        return EPOCH + timedelta(seconds=self.model.now)

    def change(self, policy):
        self.model.change(policy)
        self.acme.apply(**policy.file())

    def open_run(self, seconds, on_deny, acts_for):
        options = {"on_deny": on_deny, "on_behalf_of": f"{acts_for or 'nobody'}@example.com"}
        if seconds:
            options["deadline"] = (self.now() + timedelta(seconds=seconds)).isoformat()
        self.run_ids.append(self.acme.agent.open_run(f"run-{len(self.run_ids)}", **options).id)
        self.model.runs.append(Run(self.model.now + (seconds or float("inf")), on_deny == "fail", acts_for))

    def submit(self, run, call_id, arguments, attempt, claim_id):
        body = {"call_id": call_id, "tool": "refund", "arguments": arguments, "preconditions": PRECONDITIONS}
        body |= {"attempt": attempt, **({"claim_id": claim_id} if claim_id else {})}
        self._exchange(
            lambda: self.acme.agent.post(f"/runs/{self.run_ids[run]}/approvals", **body),
            lambda model: model.submit(run, call_id, arguments, attempt, claim_id),
            action="submit",
            about=lambda: self.model.find(run, call_id),
            claim_id=claim_id,
        )

    def read(self, number):
        self._exchange(
            lambda: self.acme.agent.get(f"/approvals/{self.handles[number].id}"),
            lambda model: model.read(number),
            about=lambda: number,
        )

    def approve(self, number, person, version):
        body = {"decision": "approve", "digest": self.handles[number].digests[version]}
        self._act(person, number, "decision", body, lambda model: model.approve(number, person, version))

    def stand(self, number, person, any_order, seconds, max_uses):
        handle, version = self.handles[number], len(self.handles[number].digests) - 1
        any_order &= "order" in self.model.requests[number].arguments
        reach = {"free": [1] * any_order, "seconds": seconds, "max_uses": max_uses}

        def make():
            request = ApprovalRequest.objects.get(pk=handle.id)
            standing.make(request, by=self.acme.member(person), digest=handle.digests[version], **reach)

        self._exchange(
            lambda: Answer.to(make), lambda model: model.stand(number, person, version, any_order, seconds, max_uses)
        )
        # The oldest one that fits is used, so a late copy must not make a second in the same instant.
        self.history.pop()

    def revoke(self, number):
        def revoke():
            row = StandingApproval.objects.get(source=self.handles[self.model.standings[number].source].id)
            standing.revoke(row, by=self.acme.member("cy"))

        self._exchange(lambda: Answer.to(revoke), lambda model: model.revoke(number))

    def pause(self, person, scope):
        def send():
            reply = getattr(self.acme, person).post("/pauses", reason="Checking.", **scope)
            self.pause_ids += [reply.id] if reply.http == 201 and reply.id not in self.pause_ids else []
            return reply

        self._exchange(send, lambda model: model.pause(person, scope))
        self.history.pop()  # a copy that came after the lifting would be a pause that no step lifts

    def lift(self, number, person):
        path = f"/pauses/{self.pause_ids[number]}/lift"
        self._exchange(lambda: getattr(self.acme, person).post(path), lambda model: model.lift(number, person))

    def extend(self, number, person, until):
        body = {"expires_at": (EPOCH + timedelta(seconds=until)).isoformat()}
        self._act(person, number, "extend", body, lambda model: model.extend(number, person, until))

    def deny(self, number, person):
        self._act(person, number, "decision", {"decision": "deny"}, lambda model: model.deny(number, person))

    def edit(self, number, person, version, arguments):
        body = {"digest": self.handles[number].digests[version], "arguments": arguments}
        self._act(person, number, "edit", body, lambda model: model.edit(number, person, version, arguments))

    def claim(self, number, claim_id, attempt, hold=True):
        body = {"claim_id": claim_id, "attempt": attempt, "preconditions": PRECONDITIONS if hold else {}}
        self._act("agent", number, "claim", body, lambda model: model.claim(number, claim_id, attempt, hold), claim_id)

    def receipt(self, number, claim_id, outcome, result):
        body = {"claim_id": claim_id, "outcome": outcome, "result": result}
        self._act("agent", number, "receipt", body, lambda model: model.receipt(number, claim_id, outcome, result))

    def reconcile(self, number, outcome):
        body = {"outcome": outcome, "note": "I looked."}
        self._act("ana", number, "reconcile", body, lambda model: model.reconcile(number, outcome))

    def cancel(self, number, who):
        self._act(who, number, "cancel", {}, lambda model: model.cancel(number, who))

    def end_run(self, run, attempt):
        self._exchange(
            lambda: self.acme.agent.post(f"/runs/{self.run_ids[run]}/end", status="completed", attempt=attempt),
            lambda model: model.end_run(run, attempt),
        )

    def restart_run(self, run, attempt):
        self._exchange(
            lambda: self.acme.agent.post(f"/runs/{self.run_ids[run]}/restart", attempt=attempt),
            lambda model: model.restart_run(run, attempt),
        )

    def _act(self, who, number, action, body, step, claim_id=None):
        api, path = getattr(self.acme, who), f"/approvals/{self.handles[number].id}/{action}"
        self._exchange(
            lambda: api.post(path, **body), step, action=action, about=lambda: number, claim_id=claim_id, who=who
        )

    def _exchange(self, send, step, *, action="read", about=None, claim_id=None, who="agent"):
        def once(store_fails=False):
            before = deepcopy(self.model) if store_fails else None
            number = about() if about else None
            status = None if number is None else self.model.requests[number].status
            try:
                expected = step(self.model)
            except Refused as refusal:
                expected = refusal.args
            if store_fails and self.model != before:
                self.model, expected = before, (503, "unavailable")
            with mock.patch("audit.events.store", side_effect=OperationalError) if store_fails else nullcontext():
                reply = send()
            assert (reply.http if reply.http < 400 else reply.problem) == expected, reply
            if reply.http >= 400:
                self.seen.add(reply.code)
            if status:
                self.seen.add(f"{action}: {status} to {self.model.requests[number].status}")
            if about and (document := reply if reply.http < 400 else reply.get("approval")):
                self._compare(document, about(), claim_id if reply.http < 400 else None, who)

        fault, self.fault = self.fault, None
        self.history.append(once)
        once(store_fails=fault == "the store fails")
        if fault == "the reply is lost":
            once()

    def _compare(self, document, number, claim_id, who):
        request = self.model.requests[number]
        if number == len(self.handles):
            self.handles.append(Handle(document["id"]))
        handle = self.handles[number]
        if len(handle.digests) < len(request.versions):
            assert document["digest"] not in handle.digests
            handle.digests.append(document["digest"])
        expected = {
            "id": handle.id,
            "digest": handle.digests[-1],
            "status": request.status,
            "code": request.refusal or _CODES.get(request.status),
            "result": request.result if who == "agent" else None,
        }
        assert {name: document[name] for name in expected} == expected
        grant = document["grant"]
        assert bool(grant) == (request.status == "running" and request.holder == claim_id), document
        if grant:
            assert grant["seconds"] == request.finish_by - self.model.now
            assert self.effects[number].setdefault(claim_id, grant["arguments"]) == grant["arguments"]
