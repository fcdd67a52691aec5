"""What a change of policy would have done to recent calls, and what it would do to open ones."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import QuerySet

from approvals.content import calls
from approvals.content.calls import Call
from approvals.content.observed import WOULD_HAVE_BEEN
from approvals.models import ApprovalRequest
from approvals.rules import admission, authority
from approvals.rules.quorum import Panel
from approvals.states import Refusal, Status
from audit import events
from audit.names import EventName
from core import clock, django_internals
from core.errors import Unavailable
from workspaces.changes import Part, describe
from workspaces.models import Level, Member, Rule, Tool
from workspaces.policy import questions, requirements
from workspaces.policy.evaluation import Evaluation, covers
from workspaces.policy.requirements import Requirement
from workspaces.policy.snapshot import Policy

# Limits for each of the two passes: over recent calls, and over open requests.
MOST_CALLS = 1000
MOST_SECONDS = 3.0

_WAS = {"allow": "allowed call", "notify": "notified call", "review": "review", "deny": "denied call"}
_WOULD = {**WOULD_HAVE_BEEN, Level.REVIEW: "sent to review"}


@dataclass(frozen=True)
class _Result:
    level: str
    needed: list[Requirement]
    #: The level with nothing observed, if that differs.
    would_be: str | None = field(default=None, compare=False)

    @property
    def unobserved(self) -> str:
        return self.would_be or self.level


@dataclass(frozen=True)
class Shift:
    """Calls that had one level and would have had another, or, from review to review, other reviewers."""

    was: str
    would: str
    requests: list[ApprovalRequest]
    #: Observe mode keeps them from getting `would`, so they would only be marked with it.
    is_observed: bool = False

    @property
    def denied(self) -> list[ApprovalRequest]:
        """Those that a person refused, and that would now have run unasked."""
        if self.would not in (Level.ALLOW, Level.NOTIFY):
            return []
        return [each for each in self.requests if each.refusal == Refusal.PERSON and each.decided_by]

    @property
    def samples(self) -> list[ApprovalRequest]:
        return list(dict.fromkeys([*self.denied[:5], *self.requests[:5]]))[:5]

    def __str__(self) -> str:
        outcome = "needed other approvals" if self.was == self.would else f"been {_WOULD[self.would]}"
        if self.is_observed:
            outcome += " with nothing observed"
        sentence = f"{_count(len(self.requests), _WAS[self.was])} would have {outcome}"
        if denied := len(self.denied):
            sentence += f"; {denied} of those {'was' if denied == 1 else 'were'} denied by a person"
        return f"{sentence}."


@dataclass
class RuleTally:
    """How many of the past calls a rule covers, and why its condition could not be evaluated on some."""

    rule: Rule
    covered: int = 0
    errors: Counter[str] = field(default_factory=Counter)

    @property
    def always_failed(self) -> bool:
        return 0 < self.covered == self.errors.total()

    def __str__(self) -> str:
        which = "any call" if self.always_failed else _count(self.errors.total(), "call")
        causes = "; ".join(cause for cause, _ in self.errors.most_common(3))
        return f"Rule {self.rule} could not be evaluated on {which} of the {self.covered} that it covers: {causes}."


@dataclass
class Simulation:
    examined: int = 0
    unreadable: int = 0
    shifts: list[Shift] = field(default_factory=list)
    # The rules being tried whose conditions could not be evaluated on some calls.
    failures: list[RuleTally] = field(default_factory=list)
    # Open requests that would lose their authority: a running one becomes unknown, any other stale.
    losing: list[ApprovalRequest] = field(default_factory=list)
    all_open_examined: bool = True
    # The names of the remembering rules that are new, or now match other calls.
    not_replayed: list[str] = field(default_factory=list)

    @property
    def history_summary(self) -> str:
        if not self.examined and not self.unreadable:
            return "There are no calls to replay yet."
        changed = sum(len(shift.requests) for shift in self.shifts if not shift.is_observed)
        sentences = [str(each) for each in self.failures]
        # If a rule failed on every call, "none would have gone differently" would falsely reassure.
        if changed or not any(each.always_failed for each in self.failures):
            sentences += [
                f"Of the last {_count(self.examined, 'call')}, {changed or 'none'} would have gone differently."
            ]
        if self.unreadable:
            sentences += [f"{self.unreadable} more could not be read."]
        sentences += [
            f"Rule {name} remembers earlier calls, and was not replayed: this leaves out what it would have changed."
            for name in self.not_replayed
        ]
        return " ".join(sentences)

    @property
    def open_summary(self) -> str:
        running = sum(each.status == Status.RUNNING for each in self.losing)
        waiting = len(self.losing) - running
        parts = [f"{_count(waiting, 'waiting request') if waiting else 'No waiting request'} would go stale."]
        if running:
            parts.append(f"{_count(running, 'running call')} would become unknown.")
        if not self.all_open_examined:
            parts.append("There may be more: not every open request could be checked.")
        return " ".join(parts)


def record(part: Part, *, by: Member) -> None:
    """Audit that an admin tries a condition or a schema on past calls, as the outcome can reveal a masked value.

    Its text stays out of the log, as it may be a correct guess at that value.
    """
    if (isinstance(part, Rule) and (part.when or part.remembers)) or (isinstance(part, Tool) and part.schema):
        data = {"kind": "rule" if isinstance(part, Rule) else "tool", "name": part.name}
        with transaction.atomic():
            events.record(EventName.POLICY_REPLAYED, data, workspace_id=by.workspace_id, by=by.actor)


def simulate(current: Policy, proposed: Policy, *, trying: Part | None = None) -> Simulation:
    """Report what would differ under `proposed`, leaving out what already differs under `current`.

    It also reports conditions that cannot be evaluated, in the changed rules and in `trying`.
    """
    known = {rule.memory.signature for rule in current.remembering}
    result = Simulation(not_replayed=[rule.name for rule in proposed.remembering if rule.memory.signature not in known])
    saved = {rule.name: describe(rule) for rule in current.rules}
    tallies = [RuleTally(rule) for rule in proposed.rules if rule is trying or describe(rule) != saved.get(rule.name)]
    rows = ApprovalRequest.objects.filter(workspace_id=current.workspace.id, runner_id__in=list(current.runners))
    shifted = defaultdict(list)
    for request, call in _read(rows, original=True):
        if call is None:
            result.unreadable += 1
            continue
        result.examined += 1
        request.run.attempt = request.attempt
        evaluation = call.judge(proposed, request.run, request)
        _tally(tallies, request, call, proposed, evaluation)
        was = _Result(request.level, requirements.load(request.requirements))
        would = _result(request, proposed, evaluation)
        if would == was and not would.would_be and not request.would_be:
            continue
        today = _result(request, current, call.judge(current, request.run, request))
        if would not in (was, today):
            shifted[was.level, would.level, False].append(request)
        elif would == today and would.unobserved != today.unobserved:
            shifted[today.unobserved, would.unobserved, True].append(request)
    result.failures = [tally for tally in tallies if tally.errors]
    result.shifts = [
        Shift(was, would, requests, is_observed) for (was, would, is_observed), requests in shifted.items()
    ]
    result.shifts.sort(key=lambda shift: (-len(shift.denied), -len(shift.requests)))

    still_open = rows.filter(due_at__gt=clock.now())
    unchecked = still_open.count()
    for request, call in _read(still_open, original=False):
        if call is not None:
            unchecked -= 1
            if not _keeps_authority(request, call, proposed) and _keeps_authority(request, call, current):
                result.losing.append(request)
    result.all_open_examined = unchecked <= 0
    return result


def _read(rows: QuerySet[ApprovalRequest], *, original: bool) -> Iterator[tuple[ApprovalRequest, Call | None]]:
    """The newest requests with their calls, of which only one is in memory at a time."""
    stop = time.monotonic() + MOST_SECONDS
    for request in rows.select_related("run").defer("rules").order_by("-created_at", "-id")[:MOST_CALLS]:
        try:
            call = calls.read(request, original=original)
        except Unavailable:
            call = None
        django_internals.forget_related(request, "original" if original else "content")
        yield request, call
        if time.monotonic() > stop:
            return


def _tally(
    tallies: Sequence[RuleTally], request: ApprovalRequest, call: Call, policy: Policy, evaluation: Evaluation
) -> None:
    errors = {match.rule.name: match.error for match in evaluation.matches}
    if any(tally.rule.remembers for tally in tallies):
        asked = questions.about(policy, call.facts(policy, request.run, request.submitted_at))
        errors |= dict.fromkeys(rule.name for rule in policy.remembering) | {
            each.rule.name: each.error for each in asked
        }
    for tally in tallies:
        if covers(tally.rule, request.tool, policy.runners[request.runner_id].name):
            tally.covered += 1
            if error := errors.get(tally.rule.name):
                tally.errors[error] += 1


def _result(request: ApprovalRequest, policy: Policy, evaluation: Evaluation) -> _Result:
    runner = policy.runners[request.runner_id]
    ruling = admission.refused(request.tool, request.run, runner, evaluation)
    if not ruling and request.repeats_id and request.refusal == Refusal.PERSON and not request.decided_by:
        # It was denied as a repeat of an earlier call, and only that earlier call is counted.
        return _Result(request.level, requirements.load(request.requirements))
    ruling = ruling or admission.admitted(runner, evaluation, is_repeat=bool(request.repeats_id))
    return _Result(ruling.level, ruling.needed, admission.would_be(runner, evaluation, ruling)["would_be"])


def _keeps_authority(request: ApprovalRequest, call: Call, policy: Policy) -> bool:
    return (
        not admission.barred(request.tool, request.run, policy.runners[request.runner_id])
        and authority.verdict_still_applies(request, call.judge(policy, request.run, request), request.run, policy)
        and not (request.status == Status.APPROVED and Panel.of(request, request.run, policy).disqualified(request))
    )


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
