"""What a runner may call at all, before any rule has a say.

`approvals.rules.admission` asks this about real calls, and `trials` about examples, which have no run or request.
"""

from enum import Enum, auto

from workspaces.models import Runner
from workspaces.policy import patterns


class Barred(Enum):
    """The part of a call that is not allowed."""

    RUNNER = auto()
    RUNTIME = auto()
    TOOL = auto()


def of(runner: Runner, run_tools: list[str] | None) -> list[list[str]]:
    """The lists of patterns that a tool must each match: the runner's, and its run's if that has one."""
    return [runner.tools] if run_tools is None else [runner.tools, run_tools]


def barred(runner: Runner, tool: str, runtime: str | None, run_tools: list[str] | None = None) -> Barred | None:
    """A `runtime` of None is not checked, for an example that names none."""
    if not runner.enabled:
        return Barred.RUNNER
    if runtime is not None and not runner.allows_runtime(runtime):
        return Barred.RUNTIME
    return None if all(patterns.any_matches(each, tool) for each in of(runner, run_tools)) else Barred.TOOL
