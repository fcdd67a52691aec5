"""`secondkey-client mcp`: the gateway on stdio."""

import math
from argparse import ArgumentParser

from ._loading import loading


def main(argv: list[str]) -> int:
    parser = ArgumentParser(
        prog="secondkey-client mcp",
        usage="%(prog)s [--name NAME] [--run KEY] [--hold SECONDS] [--runtime NAME] -- COMMAND...",
        description="Serves MCP on stdio, and sends each tool call through Secondkey to the server COMMAND.",
    )
    parser.add_argument("--name", help="the server's name, for reviewers and policy (default: made from the command)")
    parser.add_argument("--run", metavar="KEY", help="default: made from the name, the command and the current folder")
    parser.add_argument(
        "--hold",
        type=float,
        default=50,
        metavar="SECONDS",
        help="how long a call waits for review before it is answered as pending (default: 50)",
    )
    parser.add_argument("--runtime", metavar="NAME", help="for a runner that lists its runtimes")
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="a stdio MCP server, with its arguments")
    options = parser.parse_args(argv)
    if not 0 <= options.hold < math.inf:
        parser.error("--hold must be a number of seconds, 0 or more")

    with loading():
        from ..gateway import names, process, stdio

    if options.name is not None and not names.UPSTREAM_NAME.fullmatch(options.name):
        parser.error("--name must be 1 to 40 letters, digits, `_` or `-`, and start with a letter or digit")
    process.run(
        lambda: stdio.serve(
            options.command, name=options.name, run_key=options.run, runtime=options.runtime, hold_seconds=options.hold
        )
    )
    return 0
