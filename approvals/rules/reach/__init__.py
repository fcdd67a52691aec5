"""Which calls are like the one that a standing approval was given for.

Without a pattern, a call must have the same arguments, but for those that the reviewer left free. A pattern says how
one argument may vary instead: `commands` by their first words, and paths by their `folder`.

Prefixes and folders are content of the reviewed call, so a pattern stores only positions in that call and keyed
digests. The words themselves stay encrypted with the call, and are erased with it.
"""

from collections.abc import Collection
from typing import Any

from approvals.content.calls import Call
from approvals.models import StandingApproval
from approvals.rules.reach import commands, folders
from approvals.rules.reach.candidate import Candidate
from core import crypto, strict_json
from workspaces.policy.evaluation import Evaluation


def fingerprint(candidate: Candidate, free: Collection[int], pattern: dict[str, Any] | None) -> str | None:
    """A digest of all that must stay the same, such as the run's person. None if the pattern cannot apply here."""
    of_call = _of_pattern(candidate, pattern) if pattern else _of_arguments(candidate.call, free)
    if of_call and candidate.run.person:
        return crypto.digest("standing", strict_json.canonical([candidate.run.person, of_call]))
    return of_call


def includes(standing: StandingApproval, candidate: Candidate, evaluation: Evaluation) -> bool:
    """Whether the call is within its reach. `evaluation` is the call's. Its time, uses and maker are not checked."""
    if standing.run_id not in (None, candidate.run.id):
        return False
    if standing.fingerprint != fingerprint(candidate, standing.free, standing.pattern):
        return False
    # Where a hook says that the words lead is in no fingerprint, so the rules that it sets off must bound it.
    is_bound_to_rules = standing.pattern or candidate.call.identifying_scope.keys() != candidate.call.scope.keys()
    if is_bound_to_rules and standing.rules not in (None, review_rules(evaluation)):
        return False
    if standing.pattern and standing.pattern["kind"] == commands.KIND:
        return commands.includes(standing.pattern, candidate, evaluation)
    return True


def review_rules(evaluation: Evaluation) -> list[str]:
    return sorted(match.rule.name for match in evaluation.deciding)


def _of_pattern(candidate: Candidate, pattern: dict[str, Any]) -> str | None:
    fixed = commands.fixed(candidate) if pattern["kind"] == commands.KIND else folders.fixed(candidate, pattern)
    return fixed and crypto.digest("standing", strict_json.canonical([pattern["kind"], candidate.call.tool, fixed]))


def _of_arguments(call: Call, free: Collection[int]) -> str:
    """Every key counts, free or not: an argument that the reviewer never saw, such as `force`, is not covered."""
    pinned = [
        [key] if place in free else [key, call.arguments[key]] for place, key in enumerate(sorted(call.arguments))
    ]
    return crypto.digest("standing", strict_json.canonical([call.tool, call.identifying_scope, pinned]))
