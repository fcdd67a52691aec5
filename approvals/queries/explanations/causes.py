"""Finds which parts of a call needed its review, by asking the rules about each part alone."""

import copy
from dataclasses import dataclass, replace
from typing import Any

from approvals.content import story
from approvals.content.calls import DISK_SCOPE
from approvals.models import ApprovalRequest
from workspaces.models import Level
from workspaces.policy.evaluation import Evaluation, Facts, evaluate
from workspaces.policy.snapshot import Policy

# The keys and indexes that lead to a value in the arguments.
Place = tuple[str | int, ...]
HOLDS = (Level.REVIEW, Level.DENY)
# Stands among the rules' names for the default.
_DEFAULT = ""


@dataclass(frozen=True)
class Mark:
    # Empty for the default.
    rules: list[str]
    is_denied: bool
    # False if other rules decided the call, and these would hold the part if it came alone.
    decided_the_call: bool


def still_holds(request: ApprovalRequest, whole: Evaluation) -> bool:
    """Whether today's rules hold the call as those on its record did."""
    recorded = {(rule["name"], rule["when"]) for rule in story.matched_rules(request) if not _remembers(rule)}
    matching = {(match.rule.name, match.rule.when) for match in whole.matches}
    # An edited call's record also has the rules that matched its earlier versions.
    return whole.level in HOLDS and (matching <= recorded if request.edited_fingerprint else matching == recorded)


def _remembers(rule: dict[str, Any]) -> bool:
    return any(rule.get(key) for key in ("over", "after", "unless_after"))


class Inquiry:
    """`empty` gives, for each declared argument, a value that holds no part."""

    def __init__(self, policy: Policy, facts: Facts, empty: dict[Place, Any]) -> None:
        # Without its tools, as an emptied argument need not fit their schemas.
        self._policy = replace(policy, tools=[])
        self.whole = evaluate(self._policy, facts)
        # What a hook reported is about the whole call. An empty `leads_to` still tells the rules that a hook looked.
        scope = {key: value for key, value in facts.scope.items() if key not in DISK_SCOPE}
        scope |= {"leads_to": ""} if "leads_to" in facts.scope else {}
        self._emptied = replace(facts, args=_with(facts.args, empty), scope=scope)

    def ask(self, values: dict[Place, Any]) -> Evaluation:
        return evaluate(self._policy, replace(self._emptied, args=_with(self._emptied.args, values)))

    def marks(self, answers: list[Evaluation]) -> list[Mark | None]:
        """For each part's answer from `ask`, the rules that hold it, other than those that hold every part and none."""
        nothing = self.ask({})
        # These fail only because an argument was emptied, which says nothing about any part.
        confused = _failed(nothing) - _failed(self.whole)
        causes = [_causes(each, confused) for each in answers]
        everywhere = _causes(nothing, confused).intersection(*causes)
        actual = _causes(self.whole, set())
        return [_mark(answer, found - everywhere, actual) for answer, found in zip(answers, causes, strict=True)]


def _mark(answer: Evaluation, causes: set[str], actual: set[str]) -> Mark | None:
    if not causes:
        return None
    names = causes & actual or causes
    is_denied = answer.level == Level.DENY and any(each.rule.name in names for each in answer.deciding)
    is_denied = is_denied or (answer.level == Level.DENY and not answer.deciding)
    return Mark(sorted(names - {_DEFAULT}), is_denied, decided_the_call=bool(causes & actual))


def _failed(evaluation: Evaluation) -> set[str]:
    return {match.rule.name for match in evaluation.matches if match.error}


def _causes(evaluation: Evaluation, confused: set[str]) -> set[str]:
    """The names of the rules that hold or deny, and the default if it does."""
    failed = _failed(evaluation) & confused
    matches = [match for match in evaluation.matches if match.rule.name not in failed]
    # Had a confused rule been evaluated, it might have displaced the default and the rules that stand in for it.
    causes = {each.rule.name for each in matches if each.rule.level in HOLDS and not (failed and each.rule.otherwise)}
    is_displaced = any(not each.error for each in matches)
    return causes | {_DEFAULT} if evaluation.basis[0] in HOLDS and not failed and not is_displaced else causes


def _with(arguments: dict[str, Any], values: dict[Place, Any]) -> dict[str, Any]:
    """A copy with these values, which shares all that they leave alone."""
    changed = dict(arguments)
    for (*parents, last), value in values.items():
        container: Any = changed
        for step in parents:
            container[step] = copy.copy(container[step])
            container = container[step]
        container[last] = value
    return changed
