"""`secondkey-client setup`: puts the hook into a coding agent's settings, checks it, or takes it out."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .._hosts.setup import check, entries
from .._hosts.setup.claude_code import ClaudeCodeSettings
from .._hosts.setup.codex import CodexSettings
from .._hosts.setup.gemini import GeminiSettings
from .._hosts.setup.host_settings import HostSettings, Obstacle
from .._hosts.setup.settings_file import SettingsFile
from .hook import seconds

_HOSTS: dict[str, type[HostSettings]] = {
    each.dialect.name: each for each in (ClaudeCodeSettings, CodexSettings, GeminiSettings)
}


def main(argv: list[str]) -> int:
    options = _parse(argv)
    host = _HOSTS[options.host]()
    if options.managed:
        print(f"Put this in {host.managed_file}, as an administrator:", file=sys.stderr)
        print(host.managed(options.timeout))
        return 0
    file = SettingsFile(options.settings or (host.project_file if options.project else host.user_file))
    if options.undo:
        _undo(host, file)
        return 0
    if not options.check:
        _install(host, file, options.timeout)
    warnings = list(host.warnings(file)) if any(file.installed()) else []
    _report(host, warnings, options.timeout)
    check.require_answer(host.dialect, file)
    print("The hook answers, and the server accepts its token.")
    if not options.check:
        print(
            f"Start {host.dialect.title} anew from this shell{', once the warnings are dealt with' * bool(warnings)}."
        )
    return int(options.check and bool(warnings))


def _parse(argv: list[str]) -> Namespace:
    parser = ArgumentParser(
        prog="secondkey-client setup",
        description="Merges the hook into a coding agent's settings, and checks that it answers.",
    )
    parser.add_argument("host", choices=_HOSTS)
    place = parser.add_mutually_exclusive_group()
    place.add_argument("--project", action="store_true", help="use the current folder's settings, not your own")
    place.add_argument("--settings", type=lambda text: Path(text).absolute(), metavar="FILE", help="use this JSON file")
    parser.add_argument(
        "--timeout",
        type=seconds,
        default=entries.REVIEW_SECONDS,
        metavar="SECONDS",
        help="how long a call may wait for its review (default: %(default)g)",
    )
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--undo", action="store_true", help="take the hook out again")
    action.add_argument("--check", action="store_true", help="change nothing, and exit 1 on a fault or a warning")
    action.add_argument("--managed", action="store_true", help="print the settings for an administrator to enforce")
    return parser.parse_args(argv)


def _install(host: HostSettings, file: SettingsFile, timeout: float) -> None:
    file.install(host.dialect, timeout)
    drops_bom = file.has_bom and not host.reads_bom
    file.has_bom &= not drops_bom
    print(f"Put the hook in {file.path}." if file.save() else f"The hook is already in {file.path}.")
    if drops_bom:
        print(f"Removed the file's byte order mark, which {host.dialect.title} cannot read.")
    if done := host.activate(file):
        print(done)


def _undo(host: HostSettings, file: SettingsFile) -> None:
    if not any(file.installed()):
        print(f"The hook is not in {file.path}.")
        return
    file.uninstall(host.dialect)
    file.save()
    print(f"Took the hook out of {file.path}.")


def _report(host: HostSettings, warnings: list[Obstacle], timeout: float) -> None:
    # Before the warnings, which would otherwise scroll away.
    if any(warning.is_preventable for warning in warnings):
        print(f"Hooks can be switched off here. An administrator prevents that with this in {host.managed_file}:\n")
        print(f"{host.managed(timeout)}\n")
    sys.stdout.flush()
    for warning in warnings:
        print(f"Warning: {warning.text}", file=sys.stderr)
