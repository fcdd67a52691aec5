"""Observe mode: what a call gets while a rule or its runner is only observed, and what it would have got."""

from dataclasses import dataclass, replace

from workspaces.models import Level, Runner
from workspaces.policy.evaluation import STRICTNESS, Evaluation

_STOPPING = (Level.REVIEW, Level.DENY)


@dataclass(frozen=True)
class WouldBe:
    """The level that a call would have got with nothing observed. With no `rules`, the default would have set it."""

    level: Level
    rules: list[str]


def lets_through(runner: Runner, evaluation: Evaluation) -> bool:
    """Whether the rules would hold or deny a new call, and it is allowed because its runner is observed."""
    return runner.observe and evaluation.level in _STOPPING


def applied(runner: Runner, evaluation: Evaluation) -> Evaluation:
    """The evaluation that a new call is bound to. So it loses its verdict when its runner is no longer observed."""
    return replace(evaluation, level=Level.ALLOW, requirements=[]) if lets_through(runner, evaluation) else evaluation


def would_be(runner: Runner, evaluation: Evaluation, got: str, *, at_least: Level = Level.ALLOW) -> WouldBe | None:
    """None if observing made no difference to the level. A built-in rule can set `at_least`."""
    candidates = [evaluation.if_enforced or evaluation]
    if runner.observe:
        # An observed rule that would allow the call must not hide that today's rules would stop it.
        candidates.append(evaluation)
    strictest = max(candidates, key=lambda each: STRICTNESS.index(each.level))
    level = max(strictest.level, at_least, key=STRICTNESS.index)
    return None if level == got else WouldBe(level, [match.rule.name for match in strictest.deciding])
