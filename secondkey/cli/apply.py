"""`secondkey apply`."""

import os
import sys
from argparse import Namespace

from approvals.queries import simulation, totals
from audit.events import COMMAND_LINE
from workspaces.changes import Change, differences
from workspaces.file import applying, reading
from workspaces.file.nodes import FileError
from workspaces.models import Workspace
from workspaces.policy import snapshot
from workspaces.policy.snapshot import Policy

_MOST_LISTED = 20


def apply(arguments: Namespace) -> None:
    try:
        document = reading.read(arguments.file.read_bytes())
        stored = Workspace.objects.filter(name=document.workspace.values["workspace"]).first()
        before = snapshot.current(stored.pk) if stored else None
        applied = applying.apply(
            document,
            by=COMMAND_LINE,
            environ=os.environ,
            prune=arguments.prune,
            dry_run=arguments.dry_run,
        )
    except OSError as error:
        raise FileError(f"{arguments.file}: {error.strerror}.") from None
    except FileError as error:
        raise FileError(f"{arguments.file}: {error} Nothing was changed.") from None
    if arguments.dry_run:
        print("Dry run: nothing was changed.")
    for change in applied.changes:
        print(_describe(change))
    for note in totals.fresh_starts(before, applied.policy):
        print(note)
    if not applied.changes:
        print(f"Workspace {applied.workspace} already matches the file: no changes.")
    elif arguments.dry_run and stored:
        _replay(applied.policy)
    for warning in applied.warnings:
        print(f"Warning: {warning}", file=sys.stderr)


def _replay(proposed: Policy) -> None:
    result = simulation.simulate(snapshot.current(proposed.workspace.id), proposed)
    print(f"\n{result.history_summary}")
    for shift in result.shifts:
        print(f"    {shift}")
    print(result.open_summary)
    for request in result.losing[:_MOST_LISTED]:
        print(f"    {request.tool} {request.url}")
    if len(result.losing) > _MOST_LISTED:
        print(f"    and {len(result.losing) - _MOST_LISTED} more")


def _describe(change: Change) -> str:
    lines = [f"{change.action} {change.kind} {change.name}"]
    if change.action == "changed":
        lines += [f"    {key}: {before} -> {after}" for key, before, after in differences(change.before, change.after)]
    return "\n".join(lines)
