"""Rules whose answer holds only for a while. A call that one of them judged cannot be given more time."""

from workspaces.models import Rule
from workspaces.policy import conditions
from workspaces.policy.evaluation import Facts, covers, evaluate
from workspaces.policy.snapshot import Policy


def candidates(policy: Policy, tool: str, runner: str) -> list[Rule]:
    """The rules that could have such a say in a call of this tool. No condition is evaluated."""
    rules = (rule for rule in policy.rules if not rule.observe and covers(rule, tool, runner))
    return [rule for rule in rules if (rule.when and conditions.uses_now(rule.when)) or _remembers_by_the_clock(rule)]


def timed_rule(policy: Policy, facts: Facts) -> Rule | None:
    """A rule in which the time of day or a timed `unless_after` had a say, whether or not the rule matched.

    One that denies calls at night has a say in a call made by day, which more time would carry into the night.
    """
    for rule in candidates(policy, facts.tool, facts.runner):
        if rule.otherwise and any(match.displaces_default for match in evaluate(policy, facts).matches):
            continue
        holds = _whatever_the_time(rule.when, facts) if rule.when else True
        if holds is None or (holds and _remembers_by_the_clock(rule)):
            return rule
    return None


def _whatever_the_time(condition: str, facts: Facts) -> bool | None:
    """What the condition gives without `now`. `args.amount > 100 && now.getHours() < 9` is false for a small amount."""
    try:
        return conditions.is_true(condition, {name: fact for name, fact in vars(facts).items() if name != "now"})
    except conditions.CannotEvaluate:
        return None


def _remembers_by_the_clock(rule: Rule) -> bool:
    over, earlier = rule.memory.over, rule.memory.earlier
    if "unless_after" in earlier and earlier["unless_after"].seconds:
        return True
    sources = [*([over.sum, *over.per] if over else [])]
    sources += [source for each in earlier.values() for source in (each.when, *each.same)]
    return any(map(conditions.uses_now, filter(None, sources)))
