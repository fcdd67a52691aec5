"""Judging a new or edited call under every rule, in two steps.

`prepare` runs the conditions, before any lock. `weigh` then looks up what the remembering rules need, under locks that
are always taken in this order: the run, the runner, the totals by key, and last a standing approval.
"""

from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import Any

from django.db.models import Q, QuerySet

from approvals.content import calls
from approvals.content.calls import Call
from approvals.memory import backfill, backlog, totals, traces
from approvals.memory.totals import Tally
from approvals.models import ApprovalRequest
from approvals.states import UNCOUNTED
from approvals.transaction.lock import Locked
from approvals.transaction.slow_work import outside_lock
from core import clock, statements
from core.django_internals import is_stored
from core.errors import Unavailable
from core.statements import prepared
from runs.models import Run
from workspaces.models import Rule, Runner
from workspaces.policy import questions
from workspaces.policy.evaluation import Evaluation, Facts, Match, evaluate
from workspaces.policy.questions import Addition, Question, Sighting
from workspaces.policy.remembering import Earlier
from workspaces.policy.snapshot import Policy


@dataclass(frozen=True)
class Judged:
    """A call with every condition evaluated. `evaluation` has no remembering rule in it yet."""

    policy: Policy
    facts: Facts
    evaluation: Evaluation
    questions: list[Question]
    sightings: list[Sighting]
    #: Whether calls that can no longer run may still count against it.
    may_have_backlog: bool = False

    @property
    def additions(self) -> list[Addition]:
        return [each.addition for each in self.questions if each.addition]

    @property
    def lookbacks(self) -> list[tuple[Rule, Earlier]]:
        asked = (each for each in self.questions if not each.error)
        return [(each.rule, earlier) for each in asked for earlier in each.rule.memory.earlier.values()]


@dataclass(frozen=True)
class Matched:
    """A rule that earlier calls made match."""

    rule: Rule
    total_key: str | None
    #: Whether a lookback across runs names an unclaimed call. Even if a claimed one would match too, the finding must
    #: not name a call that is over.
    found_unclaimed: bool


@dataclass
class Weighed:
    """The whole evaluation, and what must be stored so that later calls remember this one."""

    evaluation: Evaluation
    sightings: list[Sighting]
    findings: list[dict[str, Any]] = field(default_factory=list)
    matched: list[Matched] = field(default_factory=list)
    amounts: dict[str, Decimal] = field(default_factory=dict)
    tallies: dict[str, Tally] = field(default_factory=dict)

    @property
    def fields(self) -> dict[str, Any]:
        """For the request's row."""
        return {"remembered": self.findings or None, "is_counted": bool(self.amounts or self.sightings)}

    def store(self, tx: Locked, request: ApprovalRequest) -> None:
        """Call last, when the request has its status and nothing can refuse it any more."""
        counts = request.status not in UNCOUNTED
        if counts:
            statements.insert(traces.of(request, tx.run, each) for each in self.sightings)
        for key, tally in self.tallies.items():
            tally.store(request, self.amounts[key] if counts else None, tx.now)


def prepared_once(call: Call, policy: Policy, run: Run, now: datetime) -> Judged:
    """`prepare` for an action's one new call. It is done again only if policy or the run has changed."""
    return outside_lock(("judged", calls.judging_key(run, policy)), lambda: prepare(call, policy, run, now))


def prepare(call: Call, policy: Policy, run: Run, now: datetime) -> Judged:
    """Call outside any transaction."""
    judged = _judge(policy, call.facts(policy, run, now))
    for rule, earlier in judged.lookbacks:
        backfill.ensure(rule, earlier, run, policy)
    if judged.additions or any(each.across_runs for _, each in judged.lookbacks):
        return replace(judged, may_have_backlog=backlog.may_exist(run.workspace_id))
    return judged


def weigh(tx: Locked, call: Call, request: ApprovalRequest) -> Weighed:
    """Under the run's lock. An edited `request` is weighed without its own earlier version."""
    judged = prepared_once(call, tx.policy, tx.run, request.submitted_at)
    if any(each.across_runs for _, each in judged.lookbacks) and any(
        each.earlier.across_runs for each in judged.sightings
    ):
        # Or two such calls in different runs could each miss the other.
        _lock_runner(tx.run.runner_id)
    counters = {_total_key(judged, each): each.counter for each in judged.additions}
    weighed = _weigh(judged, Tally.lock(tx.run.workspace_id, counters), tx.run, request, tx.now)
    is_observed = tx.runner.observe and not is_stored(request)  # an edit can be refused on an observed runner too
    _require_no_backlog(judged, weighed.matched, tx.run, is_observed=is_observed)
    return weighed


def forecast(judged: Judged, request: ApprovalRequest) -> Evaluation:
    """What an edit would be told now. It stores nothing of the edit."""

    def weighed() -> Weighed:
        keys = {_total_key(judged, each) for each in judged.additions}
        return _weigh(judged, {key: Tally.read(key) for key in keys}, request.run, request, clock.now())

    if judged.may_have_backlog:
        _require_no_backlog(judged, weighed().matched, request.run, is_observed=False)
    return weighed().evaluation


def _require_no_backlog(judged: Judged, matched: list[Matched], run: Run, *, is_observed: bool) -> None:
    """A backlog can only make a rule match, so a call waits only for the backlog of the rules that it matched.

    Under the lock, this starts the action again once the backlog is closed.
    """
    if judged.may_have_backlog:
        if not _clear_backlog([each for each in matched if not (is_observed or each.rule.observe)], run):
            raise Unavailable("Calls that have ended still count against this one. Try again.")
        # Observed rules too, so that their record is right. Running out of time for those refuses nothing.
        _clear_backlog(matched, run)


def _clear_backlog(matched: list[Matched], run: Run) -> bool:
    keys = frozenset(each.total_key for each in matched if each.total_key)
    looks_back = any(each.found_unclaimed for each in matched)
    if not (keys or looks_back):
        return True
    calls_in_question = backlog.in_totals(keys) | (Q(runner_id=run.runner_id, person=run.person) if looks_back else Q())
    return outside_lock(("backlog", keys, looks_back), partial(backlog.clear, run.workspace_id, calls_in_question))


def _judge(policy: Policy, facts: Facts) -> Judged:
    return Judged(
        policy, facts, evaluate(policy, facts), questions.about(policy, facts), questions.sightings(policy, facts)
    )


def _weigh(judged: Judged, tallies: dict[str, Tally], run: Run, request: ApprovalRequest, now: datetime) -> Weighed:
    weighed, matches = Weighed(judged.evaluation, judged.sightings, tallies=tallies), []
    own = totals.held_by(request) if tallies and request.is_counted else {}
    for question in judged.questions:
        rule, memory = question.rule, question.rule.memory
        finding: dict[str, Any] = {"rule": rule.name, "signature": memory.signature, "error": question.error}
        holds, key, found_unclaimed = True, None, False
        if memory.over and question.addition:
            key, amount = _total_key(judged, question.addition), question.addition.amount
            weighed.amounts[key] = amount
            used = totals.EXACT.subtract(tallies[key].used(memory.over.seconds, now), Decimal(own.get(key, 0)))
            holds = totals.add(used, amount) > memory.over.max
            finding["over"] = {"used": str(used), "adds": str(amount)}
        for name, earlier in memory.earlier.items():
            if holds and not question.error:
                found = traces.latest(earlier, run, question.same[name], now=now, besides=request.id)
                holds, call = traces.in_the_way(found) if name == "unless_after" else _any(found)
                finding[name] = call and {"id": str(call.request_id), "is_doubtful": call.is_doubtful}
                found_unclaimed |= bool(earlier.across_runs and call and not call.is_claimed)
        if holds and not question.error:
            weighed.matched.append(Matched(rule, key, found_unclaimed))
        if holds or question.error:
            matches.append(Match(rule, question.error))
            weighed.findings.append(
                finding | {"stated": rule.remembered_keys(), "tools": rule.tools, "observed": rule.observe}
            )
    return replace(weighed, evaluation=judged.evaluation.adding(matches))


def _any(found: list[traces.Found]) -> tuple[bool, traces.Found | None]:
    """Whether `after` matches, and the call to show for it: a sure one if there is one."""
    return bool(found), max(found, key=lambda each: (not each.is_doubtful, each), default=None)


def _total_key(judged: Judged, addition: Addition) -> str:
    return totals.key(judged.policy.workspace.id, addition.counter, addition.per)


@prepared
def _lock_runner(runner_id: int) -> QuerySet[Runner, int]:
    return Runner.objects.select_for_update(no_key=True).filter(pk=runner_id).order_by().values_list("pk", flat=True)
