"""Asking policy about a call that nobody made, or asking a policy that is not saved yet."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from workspaces.models import Example, Level, Rule, Runner, Tool, Workspace
from workspaces.policy import allowlists, questions
from workspaces.policy.allowlists import Barred
from workspaces.policy.evaluation import Evaluation, Facts, covers, evaluate
from workspaces.policy.snapshot import Policy

_RUN = {"key": "example", "attempt": 1, "resumable": False, "person": None}
_AS_FIRST_CALL = "An example is judged as the first call: every total is zero, and no call came before."
_WHY_BARRED = {
    Barred.RUNNER: "is not enabled",
    Barred.RUNTIME: "does not list this runtime",
    Barred.TOOL: "does not list this tool",
}


@dataclass(frozen=True)
class Trial:
    """`level` is the evaluation's, unless the call is refused before any rule has a say.

    It is the same whether or not the runner is observed, so examples keep testing the rules meanwhile.
    """

    level: Level
    grounds: str
    evaluation: Evaluation


def try_call(policy: Policy, call: Example) -> Trial:
    """A rule that remembers takes the call for the first of all: every total is zero, and no call came before."""
    facts = Facts(call.tool, call.arguments, call.runner, call.scope, _RUN | call.run, call.submitted_at)
    evaluation = evaluate(policy, facts).adding(questions.as_first_call(policy, facts))
    if call.runner:
        runner = next((each for each in policy.runners.values() if each.name == call.runner), None)
        # A runtime that is stated, even as null, is checked.
        runtime = (call.run["runtime"] or "") if "runtime" in call.run else None
        if barred := (allowlists.barred(runner, call.tool, runtime) if runner else Barred.RUNNER):
            return Trial(Level.DENY, f"runner {call.runner}, which {_WHY_BARRED[barred]}", evaluation)
    if evaluation.violation:
        return Trial(Level.DENY, f"the tool's schema ({evaluation.violation})", evaluation)
    return Trial(evaluation.level, evaluation.grounds, evaluation)


def broken_examples(policy: Policy, examples: Iterable[Example] | None = None) -> dict[str, str]:
    """What is wrong with each example that this policy disagrees with, by its name. By default, the stored ones."""
    if examples is None:
        examples = Example.objects.filter(workspace_id=policy.workspace.id).order_by("name")
    return {example.name: problem for example in examples if (problem := disagreement(policy, example))}


def disagreement(policy: Policy, example: Example) -> str | None:
    # Otherwise a misspelt runner would satisfy every example that expects a denial.
    if example.runner and all(runner.name != example.runner for runner in policy.runners.values()):
        return f"Example `{example}` names the runner {example.runner}, which does not exist."
    trial = try_call(policy, example)
    remembers = any(covers(rule, example.tool, example.runner) for rule in policy.remembering)
    grounds = f"{trial.grounds}. {_AS_FIRST_CALL}" if remembers else f"{trial.grounds}."
    if trial.level != example.level:
        return f"Example `{example}` expects {example.level}, but gets {trial.level} from {grounds}"
    asked = {each.team for each in trial.evaluation.requirements if each.team and trial.level == Level.REVIEW}
    if example.teams is not None and set(example.teams) != asked:
        expected, got = (", ".join(sorted(teams)) or "no team" for teams in (set(example.teams), asked))
        return f"Example `{example}` expects review by {expected}, but gets review by {got} from {grounds}"
    return None


def draft(policy: Policy, part: Workspace | Runner | Tool | Rule, *, removed: bool = False) -> Policy:
    """The policy as it would be with this part saved, or removed."""
    if isinstance(part, Workspace):
        return replace(policy, workspace=part)
    if isinstance(part, Runner):
        return replace(policy, runners={**policy.runners, part.pk: part})

    def swapped(parts: Any) -> Any:
        others = [each for each in parts if each.pk != part.pk]
        return others if removed else sorted([*others, part], key=str)

    if isinstance(part, Rule):
        return replace(policy, rules=swapped(policy.rules))
    return replace(policy, tools=swapped(policy.tools))
