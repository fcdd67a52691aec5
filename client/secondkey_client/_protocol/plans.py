"""Plans: a dry run in which a tool works out its exact changes before submission, as `Files` does for its diffs."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from .._base.errors import InvalidCall
from .request import Proposal


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`function` runs instead of the tool. Its arguments, scope, changes and preconditions are submitted."""

    function: Callable[..., Any]
    arguments: dict[str, Any] = field(repr=False)
    scope: Mapping[str, str] = field(default_factory=dict)
    changes: Sequence[Mapping[str, Any]] | None = field(default=None, repr=False)
    preconditions: Callable[[], Mapping[str, str]] | None = None
    #: Why the call cannot work, such as "the text to replace is not in it". Only a new call is refused for this:
    #: on a rerun, the call's own earlier execution may be the cause.
    objection: str | None = None

    def applied_to(self, asked: Proposal) -> Proposal:
        given = asked.scope or {}
        if asked.changes or asked.preconditions or given.keys() & self.scope.keys():
            raise InvalidCall(f"{asked.tool} states its own changes, preconditions and scope.")
        scope = {**given, **self.scope} or None
        return asked.replace(
            arguments=self.arguments, scope=scope, changes=self.changes, preconditions=self.preconditions
        )


#: For each such tool, a function that takes the same arguments and gives the plan.
planners: WeakKeyDictionary[Callable[..., Any], Callable[..., Plan]] = WeakKeyDictionary()


def planner_of(function: Callable[..., Any]) -> Callable[..., Plan] | None:
    # Other callables may be impossible to hash or to refer to weakly.
    return planners.get(function) if inspect.isfunction(function) or inspect.ismethod(function) else None
