"""What policy says about one call."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

from core import clock, strict_json
from workspaces.changes import describe
from workspaces.models import Level, Rule
from workspaces.policy import conditions, patterns, requirements, schemas
from workspaces.policy.requirements import Requirement
from workspaces.policy.snapshot import Policy

Time = Literal["review_seconds", "start_seconds", "execution_seconds"]
STRICTNESS = tuple(Level.values)


@dataclass(frozen=True)
class Facts:
    """What conditions can see."""

    tool: str
    args: dict[str, Any]
    runner: str
    scope: dict[str, str] = field(default_factory=dict)
    run: dict[str, Any] = field(default_factory=dict)
    #: When the call was submitted.
    now: datetime = field(default_factory=lambda: clock.now())
    parsed: conditions.Parsed = field(default_factory=conditions.Parsed, compare=False, repr=False)


@dataclass(frozen=True)
class Match:
    """A rule that holds for the call, or, with `error`, one whose condition could not be evaluated."""

    rule: Rule
    error: str | None = None

    @property
    def displaces_default(self) -> bool:
        """Only an ordinary rule that truly matched does, so a broken condition can only add to the default."""
        return not self.error and not self.rule.otherwise and not self.rule.remembers


@dataclass(frozen=True)
class Evaluation:
    level: Level
    matches: list[Match]
    requirements: list[Requirement]
    schemas: list[str]
    # How the call breaks a schema. It quotes these keys from the call, so show it through `error_masking.py`.
    violation: str | None
    violation_keys: tuple[str, ...]
    #: What policy would say if its observed rules were enforced. None if none of them matched.
    if_enforced: "Evaluation | None" = None
    #: What it was concluded from: the workspace's default, and every match, even one that is observed or displaced.
    basis: tuple[str, Sequence[Match]] = (Level.DENY, ())
    #: Whether the run has a verified person, whom `approvers: requester` then asks.
    has_person: bool = False

    def adding(self, remembered: Sequence[Match]) -> "Evaluation":
        """With these remembering rules matching too. No condition is evaluated."""
        if not remembered:
            return self
        default, matches = self.basis
        matches = sorted([*matches, *remembered], key=lambda match: match.rule.name)
        return _conclude(default, matches, self.schemas, self.violation, self.violation_keys, self.has_person)

    @property
    def verdict(self) -> str:
        """What a request is bound to. Names, times and conditions of rules are no part of it."""
        timeless = sorted({replace(each, escalate_seconds=0) for each in self.requirements})
        parts = [self.level, requirements.for_hashing(timeless), self.schemas]
        # In a run with no person, the requirements do not show that a rule would rather ask the requester.
        if self.level == Level.REVIEW and any(match.rule.approvers for match in self.deciding):
            parts.append("requester")
        return hashlib.sha256(strict_json.dumps(parts)).hexdigest()

    @property
    def deciding(self) -> list[Match]:
        """The matches that set the level. One that failed to evaluate has a say only against the call."""
        strict = self.level in (Level.REVIEW, Level.DENY)
        return [match for match in self.matches if match.rule.level == self.level and (strict or not match.error)]

    @property
    def grounds(self) -> str:
        """What set the level, to end a sentence with."""
        names = [
            f"rule {match.rule}" + (f" (its condition could not be evaluated: {match.error})" if match.error else "")
            for match in self.deciding
        ]
        return " and ".join(names) or "the workspace's default"

    @property
    def messages(self) -> list[str]:
        """What the rules that set the level have to tell the model, as sentences."""
        texts = dict.fromkeys(match.rule.message for match in self.deciding if match.rule.message)
        return [f"{text}." if text[-1].isalnum() else text for text in texts]

    @property
    def editable(self) -> bool:
        reviews = [match for match in self.matches if match.rule.level == Level.REVIEW]
        return any(not match.error for match in reviews) and all(match.rule.editable for match in reviews)

    @property
    def allows_standing(self) -> bool:
        """A condition that could not be evaluated is a doubt, which a person must see. So is a limit that is passed."""
        matches = self.deciding if self.level == Level.REVIEW else []
        return bool(matches) and all(each.rule.standing and not (each.error or each.rule.remembers) for each in matches)

    def seconds(self, time: Time, default: int) -> int:
        """The shortest time that a deciding rule sets. One that could not be evaluated can only shorten it."""
        times = [(seconds, match.error) for match in self.deciding if (seconds := getattr(match.rule, time))]
        sure = min((seconds for seconds, error in times if not error), default=default)
        return int(min([sure, *(seconds for seconds, _ in times)]))

    def rules(self) -> list[dict[str, Any]]:
        """The matching rules as they stand now, to be kept on the record."""
        return [{**describe(match.rule), "error": match.error} for match in self.matches]


def evaluate(policy: Policy, facts: Facts) -> Evaluation:
    """What the rules say, but for those that remember: see `Evaluation.adding`.

    Whether the runner is observed is a matter for `observing`.
    """
    matches = [match for rule in policy.rules if not rule.remembers and (match := _match(rule, facts))]
    tools = policy.tools_for(facts.tool)
    texts = sorted({strict_json.canonical(tool.schema).decode() for tool in tools if tool.schema})
    violation, keys = schemas.violation(texts, facts.args) or (None, ())
    return _conclude(policy.workspace.default, matches, texts, violation, keys, bool(facts.run.get("person")))


def _conclude(
    default: str, matches: list[Match], texts: list[str], violation: str | None, keys: tuple[str, ...], has_person: bool
) -> Evaluation:
    enforced = [match for match in matches if not match.rule.observe]
    combined = _combine(enforced, default, has_person)
    evaluation = Evaluation(*combined, texts, violation, keys, basis=(default, matches), has_person=has_person)
    if len(enforced) == len(matches):
        return evaluation
    if_enforced = Evaluation(*_combine(matches, default, has_person), texts, violation, keys)
    return replace(evaluation, if_enforced=if_enforced)


def _combine(matches: list[Match], default: str, has_person: bool) -> tuple[Level, list[Match], list[Requirement]]:
    """The level that these matches and the default give, the matches that have a say, and who must approve."""
    if any(match.displaces_default for match in matches):
        matches, floor = [match for match in matches if not match.rule.otherwise], []
    else:
        stand_ins = [match for match in matches if match.rule.otherwise]
        floor = [] if stand_ins and not any(match.error for match in stand_ins) else [default]
    level = Level(max([*floor, *(match.rule.level for match in matches)], key=STRICTNESS.index))
    needed = []
    if level == Level.REVIEW:
        needed = [Requirement()] if Level.REVIEW in floor else []
        for rule in (match.rule for match in matches if match.rule.level == Level.REVIEW):
            needed.append(Requirement.of(rule, has_person=has_person))
    return level, matches, sorted(set(needed))


def covers(rule: Rule, tool: str, runner: str) -> bool:
    """Whether the rule is about this call, whatever its condition then says."""
    return patterns.any_matches(rule.tools, tool) and (not rule.runners or runner in rule.runners)


def _match(rule: Rule, facts: Facts) -> Match | None:
    if not covers(rule, facts.tool, facts.runner):
        return None
    try:
        return Match(rule) if not rule.when or conditions.is_true(rule.when, vars(facts)) else None
    except conditions.CannotEvaluate as error:
        return Match(rule, str(error))
