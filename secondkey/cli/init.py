"""`secondkey init`: a first workspace, its admin and a runner token. A repeat makes only what is missing."""

import contextlib
import shlex
import sys
from argparse import Namespace

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

from audit.events import COMMAND_LINE
from core.errors import Conflict, InvalidRequest
from core.text import storable
from secondkey.cli.starter import Starter
from secondkey.environment import DEFAULT_PUBLIC_URL
from workspaces import accounts, changes, invitations, tokens
from workspaces.models import Member, Role, Runner, User, Workspace
from workspaces.policy import advice, snapshot

_FIRST_CALLS = {
    None: "Then try a call, and approve it in the inbox:\n\n     secondkey-client exec -- echo hello",
    "coding": "Then put the hook into your agent:\n\n     secondkey-client setup claude-code    # or codex, gemini",
    "support": "Then gate its tools as look_up_order, refund and send_email.",
    "files": "Then start the MCP filesystem server behind the gateway:\n\n     secondkey-client mcp -- COMMAND",
    "database": "Then gate its tools as query, list_tables and describe_table.",
}


def init(arguments: Namespace) -> None:
    email = User.objects.normalize_email(storable(arguments.email or _ask_for_email()))
    starter = Starter(arguments.starter) if arguments.starter else None
    name, runner = (starter.workspace, starter.runner) if starter else ("main", "agent")
    name = name if arguments.workspace is None else storable(arguments.workspace)
    runner = runner if arguments.runner is None else storable(arguments.runner)
    try:
        with transaction.atomic():
            workspace = _workspace(name, starter, runner)
            admin = _admin(workspace, email, teams=starter.teams if starter else [])
            signing_in, connecting = _way_in(admin), _runner_token(workspace, runner, arguments.starter)
    except IntegrityError:
        raise Conflict("conflict", "Someone else set this workspace up at the same moment. Try again.") from None
    print(
        f"The workspace {workspace} is ready, and {admin} is its admin.\n\n"
        "1. Start the server, unless it is running:\n\n     secondkey serve\n\n"
        f"2. {signing_in}\n\n3. {connecting}"
    )
    if starter:
        print(f"\nTo change its policy, use admin, or edit and apply a copy of {starter.path}")
        for warning in advice.warnings(snapshot.current(workspace.id)):
            print(f"Warning: {warning}", file=sys.stderr)


def first_step() -> str | None:
    """What `serve` tells the operator of an empty installation."""
    if Workspace.objects.exists():
        return None
    # `serve` may have taken its address from its flags, which `init` cannot see.
    url = settings.PUBLIC_URL
    address = "" if url == DEFAULT_PUBLIC_URL else f"SECONDKEY_PUBLIC_URL={shlex.quote(url)} "
    return f"There is no workspace yet. In another terminal, run:\n\n  {address}secondkey init\n"


def _ask_for_email() -> str:
    if sys.stdin.isatty():
        with contextlib.suppress(EOFError, UnicodeError):
            return input("Your email address: ")
    raise InvalidRequest("--email", "is required: the address that you will sign in with.")


def _workspace(name: str, starter: Starter | None, runner: str) -> Workspace:
    if workspace := Workspace.objects.filter(name__iexact=name).first():
        changes.lock(workspace)
        if starter and not starter.is_in(workspace):
            raise InvalidRequest(
                "--starter",
                f"{workspace} has a policy of its own, which is kept. Name a new --workspace, or edit and apply a copy "
                f"of {starter.path}",
            )
        return workspace
    workspace = Workspace(name=name)
    _save(workspace, "--workspace")
    if starter:
        # Saved first, so that a bad name is blamed on its flag and not on the file.
        _save(Runner(workspace=workspace, name=runner), "--runner")
        return starter.apply(workspace.name, workspace.runners.get().name)
    return workspace


def _admin(workspace: Workspace, email: str, *, teams: list[str]) -> Member:
    admins = changes.admins(workspace)
    if admin := next((each for each in admins if each.email == email), None):
        return admin
    if admins:
        raise InvalidRequest(
            "--email",
            f"{workspace} has an admin already, {admins[0]}, who can invite others. Or name a new --workspace.",
        )
    try:
        User._meta.get_field("email").clean(email, None)
    except ValidationError:
        raise InvalidRequest("--email", f"{email!r} is not an email address.") from None
    user = User.objects.for_email(email)
    admin = workspace.members.filter(user=user).first() or Member(workspace=workspace, user=user)
    # As one who was invited, they outlast a first workspace file that forgets to list them.
    admin.active = admin.invited = True
    admin.give([Role.ADMIN.value, Role.REVIEWER.value], teams)
    _save(admin, "--email")
    return admin


def _way_in(admin: Member) -> str:
    if invitations.may_choose_password(admin.email, admin.workspace):
        _, link = invitations.create(admin.workspace, admin.email, roles=admin.roles, by=COMMAND_LINE)
        return f"Choose your password. This link works once, within {invitations.LIFE.days} days:\n\n     {link}"
    command = f"secondkey password {shlex.quote(admin.email)}"
    if accounts.needs_proof(admin.user) or not admin.user.has_usable_password():
        return f"Set your password with `{command}`, and sign in at {settings.PUBLIC_URL}"
    return f"Sign in at {settings.PUBLIC_URL} (`{command}` replaces a lost password)."


def _runner_token(workspace: Workspace, name: str, starter: str | None) -> str:
    if not workspace.runners.exists():
        _save(Runner(workspace=workspace, name=name, tools=["*"]), "--runner")
    runner = workspace.runners.filter(name=name).first()
    # Not even after a revocation: whoever revoked a token did not ask for another.
    if runner is None or runner.tokens.exists():
        holder = shlex.quote(runner.name) if runner else "NAME"
        command = f"secondkey token create --workspace {shlex.quote(workspace.name)} --runner {holder}"
        return f"No new token was made. For one, run:\n\n     {command}"
    _, text = tokens.create(runner, by=COMMAND_LINE, name="secondkey init")
    return (
        f"Give your agent these. The token is the runner {runner}'s, and cannot be shown again:\n\n"
        f"     export SECONDKEY_URL={shlex.quote(settings.PUBLIC_URL)}\n     export SECONDKEY_TOKEN={text}\n\n"
        f"   {_FIRST_CALLS[starter]}"
    )


def _save(part: changes.Part, flag: str) -> None:
    try:
        changes.save(part, by=COMMAND_LINE)
    except ValidationError as error:
        raise InvalidRequest(flag, error.messages[0]) from None
