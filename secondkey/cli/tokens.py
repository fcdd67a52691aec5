"""`secondkey token`."""

from argparse import Namespace
from datetime import datetime

from django.db.models import QuerySet

from audit.events import COMMAND_LINE
from audit.sentences import printable
from core.errors import NotFound
from core.text import storable
from secondkey.cli.workspaces import find_workspace
from workspaces import tokens
from workspaces.models import Principal, Token, User


def create(arguments: Namespace) -> None:
    name = " ".join(storable(arguments.name, 100).split())
    _, text = tokens.create(_holder(arguments), by=COMMAND_LINE, name=name, days=arguments.days)
    print(text)


def show(arguments: Namespace) -> None:
    rows = [["ID", "WORKSPACE", "HOLDER", "STATE", "CREATED", "LAST USED", "EXPIRES", "NAME"]]
    for token in _tokens(arguments).order_by("created_at"):
        times = map(_day, (token.created_at, token.last_used_at, token.expires_at))
        rows.append([str(token.id), token.workspace.name, str(token.holder), token.state, *times, token.name])
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def revoke(arguments: Namespace) -> None:
    if not (token := _tokens(arguments).filter(pk=arguments.id).first()):
        raise NotFound(f"There is no token {arguments.id}. See `secondkey token list`.")
    tokens.revoke(token, by=COMMAND_LINE)
    print(f"Revoked the {token}.")


def _tokens(arguments: Namespace) -> QuerySet[Token]:
    every = Token.objects.select_related("workspace", "runner", "member__user")
    return every.filter(workspace=find_workspace(arguments.workspace)) if arguments.workspace is not None else every


def _holder(arguments: Namespace) -> Principal:
    workspace = find_workspace(arguments.workspace)
    if arguments.runner is not None:
        if runner := workspace.runners.filter(name=storable(arguments.runner)).first():
            return runner
        raise NotFound(f"Workspace {workspace} has no runner {arguments.runner!r}.")
    email = User.objects.normalize_email(storable(arguments.user))
    if member := workspace.members.filter(user__email=email, active=True).first():
        return member
    raise NotFound(f"Workspace {workspace} has no member {arguments.user!r}.")


def _day(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%MZ}" if moment else "never"
