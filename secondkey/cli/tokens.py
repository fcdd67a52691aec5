"""`secondkey token`."""

import sys
from argparse import Namespace
from datetime import datetime

from django.db.models import QuerySet

from audit.events import COMMAND_LINE
from audit.sentences import printable
from core.errors import InvalidRequest, NotFound
from core.text import storable
from secondkey.cli.workspaces import find_workspace
from workspaces import tokens
from workspaces.models import Member, Principal, Token, User, Workspace


def create(arguments: Namespace) -> None:
    name = " ".join(storable(arguments.name, 100).split())
    token, text = tokens.create(_holder(arguments), by=COMMAND_LINE, name=name, days=arguments.days)
    print(text)
    if reason := token.suspension:
        print(f"Warning: the token is suspended. {reason}", file=sys.stderr)


def show(arguments: Namespace) -> None:
    rows = [["ID", "WORKSPACE", "HOLDER", "STATE", "CREATED", "LAST USED", "EXPIRES", "NAME"]]
    for token in _tokens(arguments).order_by("created_at"):
        times = map(_day, (token.created_at, token.last_used_at, token.expires_at))
        rows.append([str(token.id), token.workspace.name, token.holder_label, token.state, *times, token.name])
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
    if arguments.runner is None:
        if arguments.person is not None:
            raise InvalidRequest("--for", "goes with --runner: it makes a personal runner token.")
        return _member(workspace, arguments.user)
    if not (runner := workspace.runners.filter(name=storable(arguments.runner)).first()):
        raise NotFound(f"Workspace {workspace} has no runner {arguments.runner!r}.")
    return runner if arguments.person is None else runner.acting_for(_member(workspace, arguments.person))


def _member(workspace: Workspace, given: str) -> Member:
    email = User.objects.normalize_email(storable(given))
    if member := workspace.members.filter(user__email=email, active=True).first():
        return member
    raise NotFound(f"Workspace {workspace} has no member {given!r}.")


def _day(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%MZ}" if moment else "never"
