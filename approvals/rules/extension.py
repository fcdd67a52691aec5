"""How far a pending request's deadline may be moved."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from approvals.content import calls
from approvals.content.calls import Call
from approvals.models import ApprovalRequest
from approvals.transaction.slow_work import outside_lock
from core import limits
from runs.models import Run
from workspaces.models import Rule
from workspaces.policy import timed_rules
from workspaces.policy.snapshot import Policy


@dataclass(frozen=True, order=True)
class Limit:
    """The latest deadline that a request may be given. `why` completes "because"."""

    at: datetime
    why: str


def limit(request: ApprovalRequest, run: Run, policy: Policy) -> Limit:
    if rule := timed_rule(request, run, policy):
        return Limit(request.expires_at, f"rule {rule} judged this call by the time at which it was made")
    bounds = [
        (request.created_at + timedelta(seconds=limits.MAX_SECONDS), "a request waits for 30 days at most"),
        (run.deadline, "its run ends at its deadline"),
        (request.host_deadline, "the agent's host stops waiting when the hook's --timeout runs out"),
    ]
    return min(Limit(at, why) for at, why in bounds if at)


def timed_rule(request: ApprovalRequest, run: Run, policy: Policy, edited: Call | None = None) -> Rule | None:
    # Look at the rules first: if none goes by the clock, the call need not be decrypted.
    if not timed_rules.candidates(policy, request.tool, policy.runners[run.runner_id].name):
        return None

    def find() -> Rule | None:
        return timed_rules.timed_rule(policy, (edited or calls.read(request)).facts(policy, run, request.submitted_at))

    return outside_lock(("timed rule", request.content_id, bool(edited), calls.judging_key(run, policy)), find)
