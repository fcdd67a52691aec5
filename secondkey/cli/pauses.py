"""`secondkey pause`, `unpause` and `pauses`."""

from argparse import Namespace

from approvals.actions import pauses
from audit.sentences import printable
from core.errors import NotFound
from secondkey.cli.workspaces import find_workspace, named_or_only_workspace
from workspaces.models import Pause


def pause(arguments: Namespace) -> None:
    workspace = named_or_only_workspace(arguments.workspace, question="which workspace to pause")
    print(pauses.pause(workspace.id, by=None, reason=arguments.reason, runner=arguments.runner, tool=arguments.tool).id)


def unpause(arguments: Namespace) -> None:
    if not (found := Pause.objects.filter(pk=arguments.id).first()):
        raise NotFound(f"There is no pause {arguments.id}. See `secondkey pauses`.")
    pauses.lift(found, by=None)
    print(f"The pause of {found} is lifted.")
    for other in found.workspace.pauses.filter(lifted_at=None).order_by("created_at"):
        print(f"Still in force: {_line(other)}")


def show(arguments: Namespace) -> None:
    in_force = Pause.objects.filter(lifted_at=None).order_by("created_at")
    if arguments.workspace is not None:
        in_force = in_force.filter(workspace=find_workspace(arguments.workspace))
    for each in in_force:
        print(_line(each))


def _line(pause: Pause) -> str:
    since = f"{pause.created_at:%Y-%m-%d %H:%MZ}"
    return printable(f"{pause.id}  {pause.workspace}  {since}  {pause}, by {pause.who}: {pause.reason}")
