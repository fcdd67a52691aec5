"""What the remembering rules need to know about one call, with every expression evaluated and nothing yet looked up."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from core import strict_json
from workspaces.models import Rule
from workspaces.policy import conditions, patterns, sandbox
from workspaces.policy.conditions import CannotEvaluate
from workspaces.policy.evaluation import Facts, Match, covers
from workspaces.policy.remembering import Earlier, Over
from workspaces.policy.snapshot import Policy


@dataclass(frozen=True)
class Addition:
    """What a call adds to a total. `counter` and the call's `per` values say to which."""

    amount: Decimal
    counter: str
    per: list[Any]


@dataclass
class Question:
    """A remembering rule that covers the call. With `error`, it matches whatever the history."""

    rule: Rule
    error: str | None = None
    addition: Addition | None = None
    #: The call's `same` values, for `after` and `unless_after`.
    same: dict[str, list[Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Sighting:
    """A call of a tool that some rule looks back for. `same` is None if the rule could not be evaluated on it."""

    earlier: Earlier
    same: list[Any] | None
    #: The rule's `when` is false of it. That is kept too, as retention may leave nothing to evaluate again.
    is_miss: bool = False


def about(policy: Policy, facts: Facts) -> list[Question]:
    covering = (rule for rule in policy.remembering if covers(rule, facts.tool, facts.runner))
    return [question for rule in covering if (question := _question(rule, vars(facts)))]


def watched(policy: Policy, runner: str) -> Iterator[tuple[Rule, Earlier]]:
    """What the rules look back for among this runner's calls."""
    for rule in policy.remembering:
        if not rule.runners or runner in rule.runners:
            yield from ((rule, earlier) for earlier in rule.memory.earlier.values())


def sightings(policy: Policy, facts: Facts) -> list[Sighting]:
    distinct = {earlier.watch: earlier for _, earlier in watched(policy, facts.runner)}
    return [seen for earlier in distinct.values() if (seen := sighting(earlier, facts))]


def sighting(earlier: Earlier, facts: Facts) -> Sighting | None:
    if not patterns.any_matches(earlier.tools, facts.tool):
        return None
    try:
        if earlier.when and not conditions.is_true(earlier.when, vars(facts)):
            return Sighting(earlier, None, is_miss=True)
        return Sighting(earlier, _values("same", earlier.same, vars(facts)))
    except CannotEvaluate:
        return Sighting(earlier, None)


def as_first_call(policy: Policy, facts: Facts) -> list[Match]:
    """The remembering rules that match if no call came before this one."""
    return [
        Match(each.rule, each.error)
        for each in about(policy, facts)
        if each.error or ("after" not in each.same and _is_over_alone(each))
    ]


def _is_over_alone(question: Question) -> bool:
    over = question.rule.memory.over
    return not over or not question.addition or question.addition.amount > over.max


def _question(rule: Rule, facts: dict[str, Any]) -> Question | None:
    question = Question(rule)
    try:
        if rule.when and not conditions.is_true(rule.when, facts):
            return None
    except CannotEvaluate as error:
        # The rule may cover it, so if it goes on to run, it still counts.
        question.error = str(error)
    try:
        if rule.memory.over:
            question.addition = _addition(rule.memory.over, facts)
        question.same = {key: _values("same", each.same, facts) for key, each in rule.memory.earlier.items()}
    except CannotEvaluate as error:
        question.error = question.error or str(error)
    return question


def _addition(over: Over, facts: dict[str, Any]) -> Addition:
    amount = _values("sum", (over.sum,), facts)[0] if over.sum else 1
    if type(amount) not in (int, float):
        raise CannotEvaluate("`sum` is not a number")
    if amount < 0:
        raise CannotEvaluate("`sum` is negative")
    return Addition(Decimal(repr(abs(amount))), over.counter, _values("per", over.per, facts))


def _values(key: str, sources: tuple[str, ...], facts: dict[str, Any]) -> list[Any]:
    try:
        values = [conditions.value(source, facts) for source in sources]
    except CannotEvaluate as error:
        raise CannotEvaluate(f"in `{key}`, {error}") from None
    if any(value is None for value in values):
        raise CannotEvaluate(f"a value of `{key}` is null")
    # They are looked up under the lock, so long ones are hashed now. No real values start with a null.
    return values if sandbox.is_small(values) else [None, hashlib.sha256(strict_json.canonical(values)).hexdigest()]
