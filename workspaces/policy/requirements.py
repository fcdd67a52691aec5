"""Who must approve a call, and whose votes count."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from typing import Any

from workspaces.models import Member, Role, Rule

# The fields that are hashed by position. Never extend this: give a new field of `Requirement` a default instead.
_POSITIONAL = ("team", "quorum", "separate_duties", "escalate_to", "escalate_seconds")


@dataclass(frozen=True, order=True)
class Requirement:
    """`quorum` approvals from reviewers in `team`, or from any reviewers if that is empty.

    Once a request has `waited` for `escalate_seconds`, reviewers in `escalate_to` count as well.
    """

    team: str = ""
    quorum: int = 1
    separate_duties: bool = False
    escalate_to: str = ""
    escalate_seconds: int = 0

    @classmethod
    def of(cls, rule: Rule) -> "Requirement":
        return cls(rule.team, rule.quorum, rule.separate_duties, rule.escalate_to, rule.escalate_seconds or 0)

    def teams(self, waited: float = 0) -> list[str]:
        return [self.team, self.escalate_to] if self.escalate_to and waited >= self.escalate_seconds else [self.team]

    def described(self) -> dict[str, str | int | bool]:
        """Its fields by name. The two escalation fields are left out if it does not escalate."""
        return {name: value for name, value in vars(self).items() if self.escalate_to or "escalate" not in name}

    def includes(self, member: Member, waited: float = 0) -> bool:
        """Whether the member may deny."""
        return member.has(Role.REVIEWER) and (not self.team or any(team in member.teams for team in self.teams(waited)))

    def counts(self, member: Member, interested: Collection[str], waited: float = 0) -> bool:
        """Whether the member's approval counts. `interested` are the emails that separate duties bar."""
        return self.includes(member, waited) and not (self.separate_duties and member.email in interested)

    def __str__(self) -> str:
        who = f"team {self.team}" if self.team else "any reviewer"
        return f"{self.quorum} from {who}" + (f" (or {self.escalate_to}, once escalated)" if self.escalate_to else "")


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
    rows = []
    for each in requirements:
        described = each.described()
        others = (field for field in fields(each) if field.name not in _POSITIONAL)
        changed = {field.name: value for field in others if (value := getattr(each, field.name)) != field.default}
        rows.append([*(described[name] for name in _POSITIONAL if name in described), *sorted(changed.items())])
    return rows
