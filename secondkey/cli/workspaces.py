"""Finds the workspace that a command's `--workspace` means."""

from core.errors import InvalidRequest, NotFound
from core.text import storable
from workspaces.models import Workspace


def find_workspace(name: str) -> Workspace:
    if found := Workspace.objects.filter(name=storable(name)).first():
        return found
    raise NotFound(f"There is no workspace {name!r}. {_choices()}")


def named_or_only_workspace(name: str | None, *, question: str) -> Workspace:
    """`question` completes "say ...", for when there is no name and not exactly one workspace."""
    if name:
        return find_workspace(name)
    if len(every := list(Workspace.objects.all())) != 1:
        raise InvalidRequest("--workspace", f"say {question}. {_choices()}")
    return every[0]


def _choices() -> str:
    known = ", ".join(Workspace.objects.values_list("name", flat=True))
    return f"There are: {known}." if known else "Make one with `secondkey init` or `secondkey apply`."
