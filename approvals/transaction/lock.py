"""The transaction that every change to a run or its requests happens in.

It locks the run's row, makes sure that the database has not gone back in time, and only then reads the clock, the
policy and the request, and settles what is overdue. So whatever a transition checks stays true until it commits.
"""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Any, TypeVar
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils.functional import cached_property

from approvals.models import ApprovalRequest, ResumeCommand
from approvals.models.open_index import OPEN_ANYWHERE
from approvals.states import AWAITED, MOVES, Status, closed_as
from approvals.transaction import counting, outbox, prefetch, prepared_queries, rewind_recovery, rewinds, wakeups
from approvals.transaction.prepared_queries import CLOSED_AT_ONCE
from approvals.transaction.slow_work import outside_lock, retrying
from audit import events
from audit.events import CLOCK, POLICY, Actor
from audit.models import Event
from audit.names import EventName
from core import clock, statements
from core.django_internals import is_stored
from core.errors import Conflict, DomainError, Unavailable
from runs.models import OnDeny, Run, RunStatus
from workspaces import tokens
from workspaces.models import Member, Runner, Workspace
from workspaces.policy import snapshot

P = TypeVar("P", Member, Runner)

OVERDUE: dict[str, str] = {
    Status.PENDING: "nobody decided in time",
    Status.APPROVED: "the runner did not claim it in time",
    Status.RUNNING: "no receipt came in time",
}
_RUN_ENDED = "its run has ended"
# Recovering from a rewind takes one more try. Needing a third means that something is wrong.
_TRIES = 3
# What the end of a run closes before it is answered, and what a sweep expires of one run in a pass: about a second.
_BATCHES_IN_A_ROW = 10

log = logging.getLogger(__name__)


class RequestConflict(Conflict):
    """A conflict that tells the caller how the request stands."""

    def __init__(self, code: str, detail: str, request: ApprovalRequest) -> None:
        super().__init__(code, detail)
        self.request = request


class Busy(Exception):
    """Someone else holds the run's lock, or it has a backlog of overdue requests, and the caller chose not to wait."""


class Locked:
    """A locked run, and the only writer of its requests."""

    def __init__(
        self, run: Run, revision: UUID, database: rewinds.Inspection | None = None, *, is_hurried: bool = False
    ) -> None:
        """If it `is_hurried` and ends a huge run, it leaves all but the first batch to the sweeps."""
        self.run, self._revision, self._database, self._is_hurried = run, revision, database, is_hurried
        self.now = clock.now()
        self._events: list[Event] = []
        self._resumes: list[ResumeCommand] = []
        self._topics: set[str] = set()
        # The topics of calls that have finished. Nothing has to start or stop because of them, so they are not urgent.
        self._finished_topics: set[str] = set()
        self._kept: str | None = None
        self._cancel_later: Callable[[], None] | None = None

    @cached_property
    def policy(self) -> snapshot.Policy:
        workspace_id = self.run.workspace_id
        if policy := snapshot.loaded(workspace_id, self._revision):
            return policy
        # Only once, or a workspace that keeps changing would never be served.
        outside_lock("policy", partial(snapshot.current, workspace_id))
        return snapshot.at(workspace_id, self._revision)

    @property
    def runner(self) -> Runner:
        return self.policy.runners[self.run.runner_id]

    def current(self, principal: P) -> P:
        """The principal as policy has it now, which may be later than when they authenticated."""
        if isinstance(principal, Member):
            found = self.policy.members[principal.pk]
        else:
            member = principal.member and self.policy.members[principal.member.pk]
            found = self.policy.runners[principal.pk].acting_for(member)
        tokens.require_active(found)
        return found

    def require_attempt(self, attempt: int, about: ApprovalRequest | None = None) -> None:
        if attempt != self.run.attempt:
            code, detail = "stale_attempt", f"The run is on attempt {self.run.attempt}, not {attempt}."
            raise RequestConflict(code, detail, about) if about else Conflict(code, detail)

    def require_open(self) -> None:
        if not self.run.is_open:
            raise Conflict("run_ended", f"The run has ended as {self.run.status}.")

    def record(self, name: EventName, request: ApprovalRequest | None = None, /, *, by: Actor, **data: Any) -> None:
        run = self.run
        self._events.append(
            events.build(
                name,
                data,
                workspace_id=run.workspace_id,
                by=by,
                at=self.now,
                run_id=run.id,
                approval_id=request.id if request else None,
                person=run.person,
            )
        )

    def update(self, request: ApprovalRequest, **fields: Any) -> None:
        """Set fields. A request that is being submitted is stored once, by its submission."""
        is_awaited = request.status in AWAITED
        for name, value in fields.items():
            setattr(request, name, value)
        request.changed_at, request.due_at = self.now, request.deadline
        if is_stored(request):
            statements.update(request, [*fields, "changed_at", "due_at"])
            topics = self._finished_topics if request.status in (Status.SUCCEEDED, Status.FAILED) else self._topics
            topics.update([wakeups.request_topic(request.id)] if is_awaited else [])
        elif self.run.resumable:  # whoever waits for resume commands has a new deadline to wake at
            self._topics.add(wakeups.resumes_topic(request.runner_id, request.person))

    def move(
        self, request: ApprovalRequest, to: Status, *, by: Actor, data: dict[str, Any] | None = None, **fields: Any
    ) -> None:
        """Change the status: the row, its audit event, any resume command, and the wake-up.

        A suspended run is resumed when its request stops pending, or when a person settles an unknown outcome.
        """
        if to not in MOVES.get(request.status, ()):
            raise RuntimeError(f"{request.status} to {to} is not a legal move.")
        waited = request.status == Status.PENDING and is_stored(request)
        self.update(request, status=to, **fields)
        if is_stored(request):
            counting.follow(request, self.now)
        self.record(EventName(f"approval.{to}"), request, by=by, tool=request.tool, digest=request.digest, **data or {})
        if self.run.resumable and (waited or request.reconciled_by):
            command = ResumeCommand(runner_id=request.runner_id, request=request, status=to, created_at=self.now)
            self._resumes.append(command)
            self._topics.add(wakeups.resumes_topic(request.runner_id, request.person))

    def close(self, request: ApprovalRequest, unclaimed: Status, *, by: Actor, cause: str) -> None:
        """Cut an open request short."""
        self.move(request, closed_as(request.status, unclaimed), by=by, data={"cause": cause}, cause=cause)

    def close_batch(self, unclaimed: Status, *, by: Actor, cause: str) -> bool:
        """Close the run's open requests, up to `CLOSED_AT_ONCE`. Returns whether that was all of them."""
        found = list(self.open_requests()[: CLOSED_AT_ONCE + 1])
        for request in found[:CLOSED_AT_ONCE]:
            if request.status_at(self.now) == request.status:
                self.close(request, unclaimed, by=by, cause=cause)
            else:
                self._expire(request)
        is_all = len(found) <= CLOSED_AT_ONCE
        if (is_closing := not (is_all or self.run.is_open)) != bool(self.run.is_closing):
            self.update_run(is_closing=is_closing)
        return is_all

    def has_many_open(self) -> bool:
        return self.open_requests()[CLOSED_AT_ONCE:].exists()

    def _expire(self, request: ApprovalRequest) -> None:
        self.close(request, Status.EXPIRED, by=CLOCK, cause=OVERDUE[request.status])

    def open_requests(self) -> QuerySet[ApprovalRequest]:
        return ApprovalRequest.objects.filter(run=self.run, due_at__isnull=False).order_by("due_at")

    def update_run(self, **fields: Any) -> None:
        for name, value in fields.items():
            setattr(self.run, name, value)
        statements.update(self.run, fields)

    def end_run(self, status: RunStatus, *, by: Actor, cause: str, restartable: bool = True) -> None:
        self.update_run(status=status, ended_at=self.now, restartable=restartable)
        self.record(EventName(f"run.{status}"), by=by, attempt=self.run.attempt, cause=cause)
        self.cancel_open_requests(by=by, cause=cause)

    def cancel_if_run_ended(self, request: ApprovalRequest) -> None:
        if request.is_open and not self.run.is_open:
            self.close(request, Status.CANCELLED, by=POLICY, cause=_RUN_ENDED)

    def cancel_open_requests(self, *, by: Actor = POLICY, cause: str = _RUN_ENDED) -> None:
        """For an ended run. More batches follow the commit, and then the sweeps. Meanwhile none can be claimed."""
        if not self.close_batch(Status.CANCELLED, by=by, cause=cause) and not self._is_hurried:
            self._cancel_later = partial(_cancel_the_rest, self.run.id, by, cause)

    def settle(self) -> bool:
        """Apply the deadlines that have passed in the run, up to `CLOSED_AT_ONCE`. Returns whether that was all."""
        run, found = self.run, prepared_queries.overdue_in_run(self.run.id, self.now)
        overdue, is_all = found[:CLOSED_AT_ONCE], len(found) <= CLOSED_AT_ONCE
        # An expiry that the run's own deadline brought about abandons the run, and does not fail it.
        expired = any(each.status != Status.RUNNING and each.due_at != run.deadline for each in overdue)
        for request in overdue:
            self._expire(request)
        if expired and run.is_open and run.on_deny == OnDeny.FAIL:
            self.end_run(RunStatus.FAILED, by=CLOCK, cause="a request of its run expired")
        elif is_all and run.is_overdue(self.now):
            self.end_run(RunStatus.ABANDONED, by=CLOCK, cause="the run passed its deadline")
        return is_all

    def keep(self) -> None:
        """Commit what has been written so far even if the transition goes on to refuse, which undoes the rest.

        For what is true whatever the answer: an expiry, lost authority, an audited conflict.
        """
        self.flush()
        self._kept = transaction.savepoint()

    def undo(self) -> bool:
        """Go back to the last `keep`. Returns False if there was none, so that nothing is to commit."""
        if self._kept:
            transaction.savepoint_rollback(self._kept)
        return bool(self._kept)

    def flush(self) -> None:
        if self._events:
            outbox.store(self._events, self.policy)
            if self._database:
                self._database.mark(self._events[-1].id)
        if self._resumes:
            statements.insert(self._resumes)
        if topics := self._topics | self._finished_topics:
            after_commit(partial(wakeups.announce, topics, is_urgent=bool(self._topics)))
        if self._cancel_later:  # last, as it takes a while
            after_commit(self._cancel_later)
        self._events, self._resumes, self._cancel_later = [], [], None
        self._topics, self._finished_topics = set(), set()


def after_commit(work: Callable[[], object]) -> None:
    """A failure is only logged, as the change stands."""
    transaction.on_commit(lambda: work(), robust=True)  # to log it, Django needs a name, which a partial lacks


def locked_run(run_id: UUID, *, wait: bool = True) -> AbstractContextManager[Locked]:
    """Lock a run. A domain error undoes every write since the last `tx.keep()`."""
    if wait:
        return _transaction(run_id, prepared_queries.lock_run)
    return _transaction(run_id, prepared_queries.lock_run_if_free, most_batches=_BATCHES_IN_A_ROW)


def settle_one_batch(run_id: UUID) -> None:
    """Apply a run's deadlines for a bystander, who must not wait for thousands."""
    with suppress(Busy), _transaction(run_id, prepared_queries.lock_run, most_batches=1):
        pass


def close_one_batch(run_id: UUID, *, by: Actor = POLICY, cause: str = _RUN_ENDED) -> bool:
    """As `settle_one_batch`, and cancel a batch of what an ended run left open. Returns whether that was all."""
    with suppress(Busy), _transaction(run_id, prepared_queries.lock_run, most_batches=1) as tx:
        return tx.run.is_open or tx.close_batch(Status.CANCELLED, by=by, cause=cause)
    return False


@contextmanager
def locked(request: ApprovalRequest, *, claiming: bool = False) -> Iterator[tuple[Locked, ApprovalRequest]]:
    """Lock a request's run, and read the request again: the one passed in may be out of date."""
    lock = prepared_queries.lock_run_to_release if claiming else prepared_queries.lock_run
    with _transaction(request.run_id, lock, partial(prefetch.with_request_lock, request)) as tx:
        [request] = prepared_queries.request_by_id(request.id)
        prefetch.load_blobs(request)
        yield tx, request


@contextmanager
def locked_call(run: Run, new: ApprovalRequest) -> Iterator[tuple[Locked, ApprovalRequest | None]]:
    """Lock a run, and read its newest request with the call id of this one, which is not stored."""
    lock = prepared_queries.lock_run_to_release
    with _transaction(run.id, lock, partial(prefetch.with_call_lock, run, new)) as tx:
        found = [] if new.call_id is None else prepared_queries.latest_with_call_id(run.id, new.call_id)
        yield tx, next(iter(found), None)


def locked_runs_within(run_ids: Collection[UUID]) -> Iterator[Locked]:
    """Lock these runs in the caller's transaction, so that closing them commits with a change to their workspace."""
    runs = Run.objects.filter(pk__in=run_ids).select_related("workspace").order_by("pk")
    # All are locked before any is written to: a holder of a later one may be waiting for a row that we would write.
    held = list(runs.select_for_update(no_key=True, of=["self"]))
    is_rewound = bool(held and rewinds.inspect(rewinds.marks()).rewind)
    for run in held:
        tx = Locked(run, run.workspace.revision)
        if is_rewound:  # or closing an approved call would record that it never ran
            rewind_recovery.void_run(tx)
        while not tx.settle():
            pass
        yield tx
        tx.flush()


@retrying
def _cancel_the_rest(run_id: UUID, by: Actor, cause: str) -> None:
    for _ in range(_BATCHES_IN_A_ROW - 1):
        if close_one_batch(run_id, by=by, cause=cause):
            return


@contextmanager
def _transaction(
    run_id: UUID,
    lock: statements.prepared[[UUID], Run],
    prefetch_more: Callable[[], None] = lambda: None,
    *,
    most_batches: float = math.inf,
) -> Iterator[Locked]:
    """Raises `Busy` if overdue requests are left after it has committed `most_batches` of them."""
    tries = batches = 0
    while tries < _TRIES:
        if batches >= most_batches:
            raise Busy
        refusal, marks = None, rewinds.marks()
        # Durable: inside an outer transaction, the refusal raised below would undo what it reports.
        with transaction.atomic(durable=True):
            lock.prefetch(run_id)
            prepared_queries.revision_and_next_deadline.prefetch(run_id)
            rewinds.prefetch_inspection(marks)
            prefetch_more()
            if not (runs := lock(run_id)):
                raise Busy
            [(revision, first_due)] = prepared_queries.revision_and_next_deadline(run_id)
            # Before any deadline is applied, which would record that a call never ran.
            if (database := rewinds.inspect(marks)).is_sound:
                tx = Locked(runs[0], revision, database, is_hurried=most_batches < math.inf)
                if (first_due and first_due <= tx.now) or tx.run.is_overdue(tx.now):
                    if not tx.settle():
                        tx.flush()
                        batches += 1
                        continue  # which commits this batch, and lets others have the lock before the next
                    tx.keep()
                try:
                    yield tx
                    tx.flush()
                except DomainError as error:
                    if isinstance(error, Unavailable) or not tx.undo():
                        raise
                    refusal = error
        if refusal:
            raise refusal
        if database.is_sound:
            return
        _recover_from_rewind()
        tries += 1
    raise Unavailable("The database keeps changing its identity. Do its connections lead to different servers?")


def check_for_rewind() -> None:
    """For the sweeps, so that a rewind is noticed while no transition happens, also one that lost only a revocation."""
    if not rewinds.mark_newest_event():
        _recover_from_rewind()


def _recover_from_rewind() -> None:
    """Void what a database that went back in time could release again, unless another process just has."""
    with transaction.atomic(durable=True):
        rewinds.lock()
        if sign := rewinds.inspect(rewinds.marks()).rewind:
            counts: defaultdict[UUID, Counter[str]] = defaultdict(Counter)
            unclaimed = ApprovalRequest.objects.filter(OPEN_ANYWHERE, status__in=[Status.PENDING, Status.APPROVED])
            runs = Run.objects.filter(pk__in=unclaimed.values("run_id")).select_related("workspace").order_by("pk")
            for run in runs.select_for_update(no_key=True, of=["self"]):
                tx = Locked(run, run.workspace.revision)
                counts[run.workspace_id] += rewind_recovery.void_run(tx)
                tx.flush()
            for workspace_id in Workspace.objects.values_list("pk", flat=True):
                rewind_recovery.void_workspace(workspace_id, counts[workspace_id], sign)
            log.error("The database went back in time: %s. Run `secondkey doctor`.", sign)
        rewinds.accept(voided=bool(sign), warning=sign or "")
