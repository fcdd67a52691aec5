"""Whether a call is admitted: refused outright, sent to review, or allowed.

The checks come in this order: the allowlists, the tool's schema, policy's rules, and the built-in rules on repeats.
An observed runner is spared policy's rules, and nothing else.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from approvals.content import error_masking
from approvals.models import ApprovalRequest
from approvals.rules.repeats import denies_repeats, earlier_call
from approvals.states import Refusal
from approvals.transaction.lock import Locked
from approvals.transaction.slow_work import outside_lock
from runs.models import Run
from workspaces.models import Level, Runner
from workspaces.policy import allowlists, observing, requirements
from workspaces.policy.evaluation import Evaluation
from workspaces.policy.requirements import Requirement

# A runner chooses its run's patterns. Up to this many `*` are matched in well under a millisecond.
_FEW_WILDCARDS = 1000


@dataclass(frozen=True)
class Ruling:
    level: Level
    needed: list[Requirement] = field(default_factory=list)
    refusal: Refusal | None = None
    reason: str = ""
    #: The earlier, identical call on account of which this one is denied or sent to review.
    repeats: ApprovalRequest | None = None


def rule(tx: Locked, request: ApprovalRequest, evaluation: Evaluation, unscoped_fingerprint: str | None) -> Ruling:
    """The ruling on a new call."""
    if refusal := refused(request.tool, tx.run, tx.runner, evaluation):
        return refusal
    earlier = earlier_call(tx, request.tool, request.fingerprint, request.twin_group)
    if not earlier and unscoped_fingerprint:
        # A gateway's call that named no upstream may have gone to this one.
        earlier = earlier_call(tx, request.tool, unscoped_fingerprint)
    if earlier and denies_repeats(earlier):
        return Ruling(evaluation.level, refusal=Refusal.PERSON, reason=earlier.reason, repeats=earlier)
    if earlier and earlier.asks_for_changes:
        return Ruling(Level.REVIEW, same_review(earlier, tx.run, evaluation), repeats=earlier)
    return replace(admitted(tx.runner, evaluation, is_repeat=bool(earlier)), repeats=earlier)


def same_review(sent_back: ApprovalRequest, run: Run, evaluation: Evaluation) -> list[Requirement]:
    """Who must approve a call that comes back unchanged: those asked before, and any whom the rules now add."""
    before = requirements.load(sent_back.requirements) or evaluation.requirements
    return sorted({*before, *evaluation.requirements}) or [Requirement.by_default(has_person=bool(run.person))]


def barred(tool: str, run: Run, runner: Runner) -> allowlists.Barred | None:
    check, run_tools = partial(allowlists.barred, runner, tool, run.runtime, run.tools), " ".join(run.tools or ())
    if run_tools.count("*") <= _FEW_WILDCARDS:
        return check()
    of_runner = runner.enabled, runner.allows_runtime(run.runtime), tuple(runner.tools)
    return outside_lock(("barred", tool, run_tools, of_runner), check)


def refused(tool: str, run: Run, runner: Runner, evaluation: Evaluation) -> Ruling | None:
    """The refusal of a call that the allowlists, the schema or policy's rules keep out."""
    # A submission with a disabled runner or the wrong runtime fails before this, so its reason can only be the tool.
    if barred(tool, run, runner):
        return Ruling(Level.DENY, refusal=Refusal.TOOL, reason=f"{tool} is not among this run's tools.")
    if evaluation.violation:
        return Ruling(Level.DENY, refusal=Refusal.ARGUMENTS, reason=error_masking.violation(evaluation))
    if evaluation.level == Level.DENY and not runner.observe:
        reason = " ".join([f"Denied by {evaluation.grounds}.", *evaluation.messages])
        return Ruling(Level.DENY, refusal=Refusal.POLICY, reason=reason)
    return None


def admitted(runner: Runner, evaluation: Evaluation, *, is_repeat: bool) -> Ruling:
    """The ruling on a call that nothing refuses. A repeat of one in doubt goes to review even if policy allows it."""
    if observing.lets_through(runner, evaluation) and not is_repeat:
        return Ruling(Level.ALLOW, reason=f"Allowed because runner {runner} is observed.")
    if is_repeat or evaluation.level == Level.REVIEW:
        return Ruling(Level.REVIEW, evaluation.requirements or [Requirement()])
    return Ruling(evaluation.level, reason=f"Allowed by {evaluation.grounds}.")


def verdict(runner: Runner, evaluation: Evaluation, ruling: Ruling) -> str:
    """What a new request is bound to. One that waits for people keeps the rules' verdict, observed or not."""
    return (observing.applied(runner, evaluation) if ruling.level == Level.ALLOW else evaluation).verdict


def would_be(runner: Runner, evaluation: Evaluation, ruling: Ruling) -> dict[str, Any]:
    """The request's `would_be` and `would_be_rules`, for its row and its audit event."""
    found = None
    if ruling.refusal in (None, Refusal.POLICY):
        at_least = Level.REVIEW if ruling.repeats else Level.ALLOW
        found = observing.would_be(runner, evaluation, ruling.level, at_least=at_least)
    return {"would_be": found and found.level, "would_be_rules": found and found.rules}
