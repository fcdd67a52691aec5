"""The `secondkey-client` command.

A subcommand is a module of this package with `main(argv: list[str]) -> int`, which parses its own flags. Only the
chosen one is imported, because the hook starts on every tool call and the others may need optional libraries.
"""

import os
import sys
from importlib import import_module

COMMANDS: dict[str, str] = {
    # The name, which is also the module's, and its line in the help.
    "login": "get a personal runner token through the browser",
    "logout": "revoke that token, and delete its file",
    "exec": "run a command once it is approved",
    "setup": "put the hook into the settings of Claude Code, Codex or Gemini CLI",
    "hook": "gate a coding agent's tool calls",
    "mcp": "put an MCP server behind the gate, on stdio",
    "gateway": "put MCP servers behind the gate, as an HTTP service",
    "draft": "print a workspace file for an MCP server's tools",
    "verify": "check an export of the audit log, or an evidence file, offline",
}


def main(argv: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if argv is None else argv
    if not arguments or arguments[0] not in COMMANDS:
        return _explain(arguments[:1])

    from .._base.errors import SecondkeyError

    try:
        status: int = import_module(f"{__name__}.{arguments[0]}").main(arguments[1:])
    except SecondkeyError as error:
        print(f"secondkey-client: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again when it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 141
    return status


def _explain(arguments: list[str]) -> int:
    """Print the help, the version, or why this is no command."""
    from argparse import ArgumentParser
    from importlib.metadata import version

    parser = ArgumentParser(prog="secondkey-client", description="Runs an agent's tool calls through Secondkey.")
    parser.add_argument("--version", action="version", version=version("secondkey-client"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    parser.parse_args(arguments)
    return 2
