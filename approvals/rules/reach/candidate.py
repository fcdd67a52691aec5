"""A call that a standing approval might cover, with what it takes to ask policy about it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from approvals.content.calls import Call
from approvals.models import ApprovalRequest
from runs.models import Run
from workspaces.policy.evaluation import Facts
from workspaces.policy.snapshot import Policy

#: Arguments that do not change what a call does. Under any pattern they may vary, or be left out.
HARMLESS = ("description", "explanation", "justification", "timeout", "timeout_ms", "wait_for_previous")

Value = TypeVar("Value")


@dataclass(frozen=True)
class Candidate:
    call: Call
    request: ApprovalRequest
    run: Run
    policy: Policy

    def facts(self, call: Call) -> Facts:
        """What conditions would see of another call, made in its place."""
        return call.facts(self.policy, self.run, self.request.submitted_at)

    def arguments_of_format(self, name: str) -> list[str]:
        """The names of its arguments that the workspace declares to have this format."""
        formats = self.policy.formats(self.call.tool)
        return sorted(each for each in self.call.arguments if name in (formats.get(each), formats.get(f"{each}.*")))

    def arguments_except(self, varying: Collection[str]) -> dict[str, Any]:
        """Its arguments without these. One that holds a declared path or command stays, whatever it is called."""
        declared = {path.partition(".")[0] for path in self.policy.formats(self.call.tool)}
        return without(self.call.arguments, [] if "*" in declared else set(varying) - declared)


def without(mapping: Mapping[str, Value], keys: Collection[str]) -> dict[str, Value]:
    return {key: value for key, value in mapping.items() if key not in keys}
