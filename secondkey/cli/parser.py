"""The commands and their flags. Nothing here may need Django's settings."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from uuid import UUID

from secondkey.demo import isolation
from workspaces import starters


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="secondkey", description="A person between an AI agent and its dangerous calls.")
    parser.add_argument("--version", action="version", version=version("secondkey"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    serve = commands.add_parser("serve", help="run the API and the portal")
    serve.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    serve.add_argument("--port", type=whole(1, 65535), default=8000, help="default: %(default)s")
    serve.add_argument("--workers", type=whole(1, 256), default=1, help="web processes (default: %(default)s)")
    serve.set_defaults(function="secondkey.cli.serve.serve", configure=default_public_url)

    init = commands.add_parser("init", help="make a first workspace, its admin and a runner token")
    init.add_argument("--email", help="the admin's address (default: ask)")
    init.add_argument("--starter", choices=starters.NAMES, help="the policy to start from (default: review every call)")
    init.add_argument("--workspace", metavar="NAME", help="default: the starter's, or main")
    init.add_argument("--runner", metavar="NAME", help="default: the starter's, or agent")
    init.set_defaults(function="secondkey.cli.init.init")

    migrate = commands.add_parser("migrate", help="bring the database up to date, and make any keys it needs")
    migrate.set_defaults(function="secondkey.cli.serve.migrate")

    apply = commands.add_parser("apply", help="make a workspace match its file")
    apply.add_argument("file", type=Path, metavar="FILE")
    apply.add_argument("--prune", action="store_true", help="also remove invited members that the file omits")
    apply.add_argument("--dry-run", action="store_true", help="change nothing; show the effect on recent calls")
    apply.set_defaults(function="secondkey.cli.apply.apply")

    export = commands.add_parser("export", help="print a workspace as a file that `apply` takes back")
    export.add_argument("--workspace", help="needed if there are several")
    export.set_defaults(function="secondkey.cli.export.export")

    schema = commands.add_parser("schema", help="print the workspace file's JSON Schema")
    schema.set_defaults(function="secondkey.cli.export.schema")

    _add_pauses(commands.add_parser)

    _add_token(commands.add_parser("token", help="create, list and revoke API tokens"))
    _add_passkey(commands.add_parser("passkey", help="list, confirm and remove people's passkeys"))
    _add_audit(commands.add_parser("audit", help="search and export the audit log"))

    _add_keys(commands.add_parser("keys", help="list and rotate the keys"))

    _add_operations(commands.add_parser)

    password = commands.add_parser("password", help="set a member's password, from a prompt or standard input")
    password.add_argument("email", metavar="EMAIL")
    password.set_defaults(function="secondkey.cli.password.set_password")

    link = commands.add_parser("sign-in-link", help="let a member in once, without single sign-on or a password")
    link.add_argument("email", metavar="EMAIL")
    link.set_defaults(function="secondkey.cli.sign_in_link.create")

    reset_totp = commands.add_parser("reset-totp", help="remove a person's lost authenticator app and recovery codes")
    reset_totp.add_argument("email", metavar="EMAIL")
    reset_totp.set_defaults(function="secondkey.cli.totp.reset_totp")

    demo = commands.add_parser("demo", help="try Secondkey with a sample agent, apart from any real data")
    demo.add_argument("--port", type=whole(1, 65535), help="default: 8000, or any free port if that is busy")
    demo.set_defaults(function="secondkey.demo.command.demo", configure=isolation.configure)

    return parser


def _add_operations(add: Callable[..., ArgumentParser]) -> None:
    """These take the store as they find it: none may begin by migrating it or making keys."""
    doctor = add("doctor", help="check the store, keys, Redis, sweeps and channels, and say how to fix them")
    doctor.add_argument(
        "--dismiss-rewind", action="store_true", help="first clear the warning that the database went back in time"
    )
    doctor.set_defaults(function="secondkey.cli.doctor.doctor", prepare=False)

    backup = add("backup", help="write the data and the keys to one file, also beside a running server")
    backup.add_argument("file", metavar="FILE", help="a new file, or - for standard output")
    backup.add_argument("--without-keys", action="store_true", help="leave the keys out, if you keep them elsewhere")
    backup.set_defaults(function="secondkey.cli.backups.backup", prepare=False)

    restore = add("restore", help="fill an empty database from a backup, and void what was open in it")
    source = restore.add_mutually_exclusive_group(required=True)
    source.add_argument("file", nargs="?", metavar="FILE", help="a backup, or - for standard input")
    source.add_argument("--void-only", action="store_true", help="only void, after a restore with your own tools")
    restore.set_defaults(function="secondkey.cli.backups.restore", prepare=False)

    move = add("move", help="move from SQLite to the empty PostgreSQL database in SECONDKEY_DATABASE_URL")
    move.add_argument("--from", dest="source", type=Path, metavar="FILE", help="default: the data folder's database")
    move.set_defaults(function="secondkey.cli.backups.move", prepare=False)


def _add_pauses(add: Callable[..., ArgumentParser]) -> None:
    pause = add("pause", help="stop new calls and claims at once, and print the pause's id")
    pause.add_argument("--workspace", help="needed if there are several")
    pause.add_argument("--runner", metavar="NAME", help="only this runner's calls")
    pause.add_argument("--tool", metavar="PATTERN", help="only calls to these tools, such as refund or 'crm.*'")
    pause.add_argument("--reason", metavar="TEXT", required=True, help="members and the paused agents see it")
    pause.set_defaults(function="secondkey.cli.pauses.pause")

    unpause = add("unpause", help="lift a pause")
    unpause.add_argument("id", type=UUID, metavar="ID", help="from `pause` or `pauses`")
    unpause.set_defaults(function="secondkey.cli.pauses.unpause")

    listing = add("pauses", help="list the pauses in force")
    listing.add_argument("--workspace")
    listing.set_defaults(function="secondkey.cli.pauses.show")


def _add_token(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    create = actions.add_parser("create", help="print a new token, which cannot be shown again")
    create.add_argument("--workspace", required=True)
    holder = create.add_mutually_exclusive_group(required=True)
    holder.add_argument("--runner", metavar="NAME")
    holder.add_argument("--user", metavar="EMAIL")
    create.add_argument("--for", dest="person", metavar="EMAIL", help="with a personal --runner: whom it acts for")
    create.add_argument("--name", default="", help="a note on where it is used")
    create.add_argument("--days", type=whole(1, 3650), help="expire after this many days (default: never)")
    create.set_defaults(function="secondkey.cli.tokens.create")

    listing = actions.add_parser("list", help="list tokens, without their secrets")
    listing.add_argument("--workspace")
    listing.set_defaults(function="secondkey.cli.tokens.show")

    revoke = actions.add_parser("revoke", help="revoke a token at once")
    revoke.add_argument("id", type=UUID, metavar="ID", help="from `token list`")
    revoke.add_argument("--workspace")
    revoke.set_defaults(function="secondkey.cli.tokens.revoke")


def _add_passkey(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    listing = actions.add_parser("list", help="list passkeys, and where each is confirmed")
    listing.set_defaults(function="secondkey.cli.passkeys.show")

    confirm = actions.add_parser("confirm", help="let a passkey approve, once its owner has told you its fingerprint")
    confirm.add_argument("--workspace", help="default: each of the person's workspaces")
    confirm.set_defaults(function="secondkey.cli.passkeys.confirm")

    remove = actions.add_parser("remove", help="remove a lost or stolen passkey")
    remove.set_defaults(function="secondkey.cli.passkeys.remove")

    for action in (confirm, remove):
        action.add_argument("email", metavar="EMAIL")
        action.add_argument("fingerprint", metavar="FINGERPRINT")


def _add_keys(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    listing = actions.add_parser("list", help="list the keys by id, with how many rows each encrypts")
    listing.set_defaults(function="secondkey.cli.keys.show")

    rotate = actions.add_parser("rotate", help="make a new current key, and move encrypted data to it")
    rotate.add_argument("kind", nargs="?", choices=["encryption", "signing"], default="encryption")
    rotate.set_defaults(function="secondkey.cli.keys.rotate")

    reencrypt = actions.add_parser("reencrypt", help="move encrypted data to the current key; safe to interrupt")
    reencrypt.set_defaults(function="secondkey.cli.keys.reencrypt")

    retire = actions.add_parser("retire", help="stop needing the old encryption keys")
    retire.add_argument("--now", action="store_true", help="skip the wait for requests that began under an old key")
    retire.set_defaults(function="secondkey.cli.keys.retire")


def _add_audit(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def add(name: str, function: str, summary: str) -> ArgumentParser:
        action = actions.add_parser(name, help=summary, description=summary)
        action.add_argument("--workspace", help="needed if there are several")
        action.set_defaults(function=f"secondkey.cli.audit.{function}")
        return action

    events = add("events", "events", "print events, oldest first")
    events.add_argument("--format", choices=("text", "csv", "jsonl"), default="text", help="default: %(default)s")
    events.add_argument("--from", metavar="DAY", help="the first day (2030-01-31), or an RFC 3339 time")
    events.add_argument("--to", metavar="DAY", help="the last day or time, which is included")
    events.add_argument("--tz", metavar="ZONE", help="the time zone of those days (default: UTC)")
    events.add_argument("--run", metavar="ID")
    events.add_argument("--approval", metavar="ID")
    events.add_argument("--actor", metavar="NAME", help="a person's email or a runner's name")
    events.add_argument("--event", metavar="NAME", help="an event's name, or a family such as 'approval.*'")
    events.add_argument("--search", dest="q", metavar="WORDS", help="words that the event must all hold")

    export = add("export", "export", "write the whole log, its checkpoint and the keys, ready to verify")
    export.add_argument("folder", type=Path, metavar="FOLDER")
    add("checkpoint", "checkpoint", "seal what has committed, and print its signed checkpoint")
    add("keys", "keys", "print the verifier keys, the current one first")
    add("evidence", "take_evidence", "print the evidence file for one call").add_argument("id", type=UUID, metavar="ID")


def whole(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise ArgumentTypeError(f"use a whole number from {least} to {most}")
        return int(text)

    return parse


def default_public_url(arguments: Namespace) -> None:
    """Unless the operator says otherwise, links point to where the server listens."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(arguments.host, arguments.host)
    if not os.environ.get("SECONDKEY_PUBLIC_URL"):
        os.environ["SECONDKEY_PUBLIC_URL"] = f"http://{f'[{host}]' if ':' in host else host}:{arguments.port}"
