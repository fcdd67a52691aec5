"""How a workspace's calls have gone lately: in all, by day, by tool and by rule."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta, tzinfo
from statistics import median
from typing import Any

from approvals.content import story
from approvals.queries import observed
from approvals.queries.observed import DEFAULT
from approvals.rules import access
from approvals.states import CLAIMED, Decision, Status
from core import clock
from workspaces.models import Level, Member
from workspaces.policy import snapshot

MOST_CALLS = 20_000
# Fewer decisions than this say little about a rule.
ENOUGH_TO_JUDGE = 10


@dataclass
class Tally:
    name: str = ""
    calls: int = 0
    asked: int = 0  # sent to review
    approved: int = 0
    edited: int = 0
    denied: int = 0
    expired: int = 0  # with no decision
    started: int = 0  # including those that may have started
    unknown: int = 0  # at some point, even if a person or a late receipt has settled it since
    waits: list[float] = field(default_factory=list)

    @property
    def median_seconds(self) -> float | None:
        return median(self.waits) if self.waits else None

    @property
    def approval_rate(self) -> float | None:
        return _share(self.approved, self.approved + self.denied)

    @property
    def expiry_rate(self) -> float | None:
        return _share(self.expired, len(self.waits) + self.expired)

    @property
    def unknown_rate(self) -> float | None:
        return _share(self.unknown, self.started)

    @property
    def is_always_approved(self) -> bool:
        return self.approved >= ENOUGH_TO_JUDGE and not (self.denied or self.edited or self.expired)

    def add(self, call: dict[str, Any], now: datetime) -> None:
        status, overdue = call["status"], call["due_at"] is not None and call["due_at"] <= now
        # A person can also deny a call that policy or a standing approval had let through. That was no review.
        by_people = bool(call["decided_by"]) and not call["standing_id"] and call["level"] == Level.REVIEW
        self.calls += 1
        self.asked += by_people or not call["decision"]
        self.expired += not call["decision"] and (overdue or status == Status.EXPIRED)
        self.edited += call["version"] > 1
        if by_people:
            self.approved += call["decision"] == Decision.APPROVE
            self.waits.append((call["decided_at"] - call["created_at"]).total_seconds())
        self.denied += bool(call["decided_by"]) and call["decision"] == Decision.DENY
        if status in CLAIMED and not call["never_ran"]:
            self.started += 1
            self.unknown += overdue or call["was_unknown"]


@dataclass(frozen=True)
class Insights:
    total: Tally
    days: dict[date, Tally]
    tools: list[Tally]
    rules: list[Tally]
    # Review rules of today that people approved every time, unedited: candidates for `notify`.
    always_approved: list[Tally]
    is_partial: bool
    # Observe mode, over the whole period: for each rule, how many calls it would have given each level.
    would_be: dict[str, Counter[str]]


def gather(member: Member, days: int, zone: tzinfo) -> Insights:
    """Over the last `days` days in this zone, today included, or their latest `MOST_CALLS` calls."""
    now = clock.now()
    start = datetime.combine(now.astimezone(zone).date() - timedelta(days=days - 1), time.min, zone)
    recent = access.requests_for(member).filter(created_at__range=(start, now)).order_by("-created_at")
    calls = recent.values(
        *("tool", "rules", "status", "due_at", "created_at", "level"),
        *("decision", "decided_at", "decided_by", "standing_id", "version"),
        was_unknown=story.WAS_UNKNOWN,
        never_ran=story.NEVER_RAN,
    )
    total, by_day = Tally(), {(start + timedelta(days=day)).date(): Tally() for day in range(days)}
    by_tool: dict[str, Tally] = defaultdict(Tally)
    by_rule: dict[str, Tally] = defaultdict(Tally)
    for call in calls[:MOST_CALLS].iterator():
        names = [rule["name"] for rule in call["rules"]] or [DEFAULT]
        for tally in (
            total,
            by_day[call["created_at"].astimezone(zone).date()],
            by_tool[call["tool"]],
            *map(by_rule.__getitem__, names),
        ):
            tally.add(call, now)
    rules = _ranked(by_rule)
    reviewing = {rule.name for rule in snapshot.current(member.workspace_id).rules if rule.level == Level.REVIEW}
    candidates = [each for each in rules if each.name in reviewing and each.is_always_approved]
    return Insights(
        total, by_day, _ranked(by_tool), rules, candidates, total.calls == MOST_CALLS, observed.by_rule(recent)
    )


def _ranked(tallies: dict[str, Tally]) -> list[Tally]:
    for name, tally in tallies.items():
        tally.name = name
    return sorted(tallies.values(), key=lambda each: (-each.calls, each.name))


def _share(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None
