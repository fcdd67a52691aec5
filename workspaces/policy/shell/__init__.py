"""`shell(text, cwd)` in a condition: what a Bash command line runs, reads and writes.

Everything is an allowlist. Syntax that is not known cannot be evaluated, and a program or a flag that is not in
`programs/` is not read-only. The steps are `tokens`, `syntax`, `flow`, and for each command `words`, `arguments` and
`commands`. This package loads without Django.
"""

from functools import lru_cache

from workspaces.policy.errors import CannotEvaluate
from workspaces.policy.shell import flow, limits, paths
from workspaces.policy.shell.paths import Path, PathKind
from workspaces.policy.shell.results import Command, CommandLine, Redirection
from workspaces.policy.shell.words import Word

__all__ = ["Command", "CommandLine", "Path", "PathKind", "Redirection", "Word", "parse"]


def parse(text: str, cwd: str | None = None) -> CommandLine:
    """Raises CannotEvaluate for a line that is not understood. Relative paths need an absolute `cwd`."""
    if len(text) + len(cwd or "") > limits.CHARACTERS:
        raise limits.TooComplex
    result = _parse(text, cwd)
    if isinstance(result, str):
        raise CannotEvaluate(result)
    return result


# Small, because the largest result takes a few megabytes. Repeats come close together: several rules, then the page.
@lru_cache(maxsize=32)
def _parse(text: str, cwd: str | None) -> CommandLine | str:
    try:
        return CommandLine(tuple(flow.follow(text, (paths.absolute(cwd or "", None),), limits.Budget())))
    except CannotEvaluate as error:
        return str(error)
