"""The current totals of a workspace's `over` rules, for admins."""

from dataclasses import dataclass
from uuid import UUID

from approvals.memory import backlog, wording
from approvals.memory.totals import Tally
from approvals.models import ApprovalRequest, Total
from core import clock
from workspaces.models import Rule
from workspaces.policy.remembering import Over
from workspaces.policy.snapshot import Policy

MOST_LISTED = 50


@dataclass(frozen=True)
class Row:
    #: None if it comes from a masked value.
    used: str | None
    is_full: bool
    latest: ApprovalRequest


@dataclass(frozen=True)
class RuleTotals:
    rule: Rule
    max: str
    window: str
    rows: list[Row]
    #: There may be others, whose latest call is older.
    is_cut: bool


def current(policy: Policy) -> list[RuleTotals]:
    """For each rule, the totals that were added to most recently."""
    backlog.clear(policy.workspace.id)
    return [_of(rule, over, policy) for rule in policy.remembering if (over := rule.memory.over)]


def fresh_starts(before: Policy | None, after: Policy) -> list[str]:
    """A sentence for each rule that counts something that no rule counted before the change."""
    known = {rule.memory.over.counter for rule in (before.remembering if before else ()) if rule.memory.over}
    return [
        _fresh_start(rule, over, after.workspace.id)
        for rule in after.remembering
        if (over := rule.memory.over) and over.counter not in known
    ]


def _fresh_start(rule: Rule, over: Over, workspace_id: UUID) -> str:
    if Total.objects.filter(workspace_id=workspace_id, counter=over.counter).exclude(latest=None).exists():
        return f"Rule {rule} takes up the total of an earlier rule that counted the same. Calls since are not in it."
    return f"Rule {rule} counts something new, so its total starts from nothing."


def _of(rule: Rule, over: Over, policy: Policy) -> RuleTotals:
    stored = Total.objects.filter(workspace_id=policy.workspace.id, counter=over.counter).exclude(latest=None)
    recent = list(stored.select_related("latest").defer("latest__rules").order_by("-changed_at")[: MOST_LISTED + 1])
    used = {total: Tally.read(total.id).used(over.seconds, clock.now()) for total in recent[:MOST_LISTED]}
    rows = [
        Row(
            wording.number(amount) if wording.may_show(over.sum, rule.tools, policy, str(amount)) else None,
            amount >= over.max,
            total.latest,
        )
        for total, amount in used.items()
        if amount and total.latest
    ]
    return RuleTotals(rule, wording.number(over.max), wording.window(over.seconds), rows, len(recent) > MOST_LISTED)
