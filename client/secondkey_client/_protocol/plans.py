"""Tools that look at the world before they are asked for, to say exactly what a call would do."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

from .._base.errors import InvalidCall
from .call import Proposal


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`function` runs in the tool's place, and the rest is frozen with the call."""

    function: Callable[..., Any]
    arguments: dict[str, Any] = field(repr=False)
    scope: Mapping[str, str] = field(default_factory=dict)
    changes: Sequence[Mapping[str, Any]] | None = field(default=None, repr=False)
    preconditions: Callable[[], Mapping[str, str]] | None = None
    #: Why the call cannot work as things stand. It stops a new call only: a known one may be the very cause.
    objection: str | None = None

    def applied_to(self, asked: Proposal) -> Proposal:
        given = asked.scope or {}
        if asked.changes or asked.preconditions or given.keys() & self.scope.keys():
            raise InvalidCall(f"{asked.tool} states its own changes, preconditions and scope.")
        scope = {**given, **self.scope} or None
        return replace(
            asked, arguments=self.arguments, scope=scope, changes=self.changes, preconditions=self.preconditions
        )


#: For each such tool, a function that takes the same arguments and gives the plan.
planners: WeakKeyDictionary[Callable[..., Any], Callable[..., Plan]] = WeakKeyDictionary()


def planner_of(function: Callable[..., Any]) -> Callable[..., Plan] | None:
    # Other callables may be impossible to hash or to refer to weakly.
    return planners.get(function) if inspect.isfunction(function) or inspect.ismethod(function) else None
