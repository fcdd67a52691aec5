"""Who must approve a call, and whose votes count."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any

from workspaces.models import Member, Role, Rule

# The fields that are hashed by position. Never extend this: give a new field of `Requirement` a default instead.
_POSITIONAL = ("team", "quorum", "separate_duties", "escalate_to", "escalate_seconds")
_ALWAYS_DESCRIBED = ("team", "quorum", "separate_duties")


@dataclass(frozen=True, order=True)
class Requirement:
    """`quorum` approvals from reviewers in `team`, or from any reviewers if that is empty.

    Once a request has `waited` for `escalate_seconds`, reviewers in `escalate_to` count as well.
    With `requester`, the run's person is asked in place of any team. With `passkey`, only signed approvals count.
    It takes approvals once the requirements of every lower `stage` are met.
    """

    team: str = ""
    quorum: int = 1
    separate_duties: bool = False
    escalate_to: str = ""
    escalate_seconds: int = 0
    requester: bool = False
    passkey: bool = False
    stage: int = 1

    @classmethod
    def of(cls, rule: Rule, *, has_person: bool) -> "Requirement":
        """What the rule asks for in a run that has a verified person, or in one that has none."""
        escalation = rule.escalate_to, rule.escalate_seconds or 0
        stated = cls(rule.team, rule.quorum, rule.separate_duties, *escalation, passkey=rule.passkey, stage=rule.stage)
        if rule.approvers and has_person:
            return replace(stated, team="", requester=True)
        # Any reviewer may vote from the start, so there is nobody to escalate to.
        return stated if rule.team else replace(stated, escalate_to="", escalate_seconds=0)

    @classmethod
    def by_default(cls, *, has_person: bool) -> "Requirement":
        """Who has a say in a call that no rule sent to review: any reviewer, or its person, who alone sees it."""
        return cls(requester=has_person)

    def teams(self, waited: float = 0) -> list[str]:
        """The teams that may vote by now. An empty name stands for any reviewer."""
        first = [] if self.requester else [self.team]
        return [*first, self.escalate_to] if self.has_escalated(waited) else first

    def has_escalated(self, waited: float) -> bool:
        return bool(self.escalate_to) and waited >= self.escalate_seconds

    def described(self) -> dict[str, str | int | bool]:
        """Its fields by name. Those that are not `_ALWAYS_DESCRIBED` are left out while they have their default."""
        return dict(_described(self))

    def includes(self, member: Member, waited: float = 0, person: str = "") -> bool:
        """Whether the member is asked, and so may deny. `person` is the run's."""
        if self.asks_as_requester(member, person):
            return True
        return member.has(Role.REVIEWER) and not {"", *member.teams}.isdisjoint(self.teams(waited))

    def asks_as_requester(self, member: Member, person: str) -> bool:
        return self.requester and member.active and member.email == person

    def counts(self, member: Member, interested: Collection[str], waited: float = 0, person: str = "") -> bool:
        """Whether the member's approval counts. `interested` are the emails that separate duties bar."""
        return self.includes(member, waited, person) and not (self.separate_duties and member.email in interested)

    def __str__(self) -> str:
        who = "the requester" if self.requester else f"team {self.team}" if self.team else "any reviewer"
        escalated = f" (or {self.escalate_to}, once escalated)" if self.escalate_to else ""
        stage = f" in stage {self.stage}" if self.stage != 1 else ""
        return f"{self.quorum} from {who}{escalated}{stage}{', signed with a passkey' if self.passkey else ''}"


def in_turn(requirements: Iterable[Requirement]) -> list[Requirement]:
    """In the order in which they are asked."""
    return sorted(requirements, key=lambda each: each.stage)


def dump(requirements: Iterable[Requirement]) -> list[dict[str, str | int | bool]]:
    """The stored form: distinct and sorted, so that equal sets are equal lists."""
    return [each.described() for each in sorted(set(requirements))]


def load(rows: Iterable[dict[str, Any] | list[Any]]) -> list[Requirement]:
    """A missing field takes its default. Older rows are lists, which triggers keep from being rewritten."""
    named = (row if isinstance(row, dict) else dict(zip(_POSITIONAL, row, strict=False)) for row in rows)
    return [Requirement(**row) for row in named]


def for_hashing(requirements: Iterable[Requirement]) -> list[list[Any]]:
    """The form that verdicts and digests hash. Changing it for an existing requirement voids waiting requests.

    A field that is not in `_POSITIONAL` is appended by name, and only if it differs from its default.
    """
    return [list(_for_hashing(each)) for each in requirements]


@lru_cache(maxsize=1024)
def _described(need: Requirement) -> tuple[tuple[str, Any], ...]:
    values = ((field, getattr(need, field.name)) for field in fields(need))
    stated = {*_ALWAYS_DESCRIBED, *(_POSITIONAL if need.escalate_to else ())}
    return tuple((field.name, value) for field, value in values if field.name in stated or value != field.default)


@lru_cache(maxsize=1024)
def _for_hashing(need: Requirement) -> tuple[Any, ...]:
    described = need.described()
    others = sorted((name, value) for name, value in described.items() if name not in _POSITIONAL)
    return *(described[name] for name in _POSITIONAL if name in described), *others
