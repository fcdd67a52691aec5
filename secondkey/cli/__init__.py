"""The `secondkey` command.

Parsing comes before Django is set up, as `serve` and `demo` choose settings from their arguments. So a
command names its function, and that function's module is imported only afterwards.
"""

import gc
import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import django
from django.db import OperationalError, connection
from django.utils.module_loading import import_string

from core.errors import DomainError, SetupError
from secondkey.cli.parser import build_parser

# Their statements can take any time, and a stall of the database must not cost the work that they have done.
_LONG_COMMANDS = ("migrate", "backup", "restore", "move", "keys", "audit")


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names can hold letters that the locale lacks
    arguments = build_parser().parse_args(argv)
    os.environ["DJANGO_SETTINGS_MODULE"] = "secondkey.settings"
    try:
        if configure := getattr(arguments, "configure", None):
            configure(arguments)
        with _loading():
            django.setup()
            from secondkey import startup

            function = import_string(arguments.function)
        if arguments.command in _LONG_COMMANDS and (wait_for_answers := getattr(connection, "wait_for_answers", None)):
            wait_for_answers(None)
        try:
            if getattr(arguments, "prepare", True):
                startup.prepare(migrate=arguments.command == "migrate")
            status: int = function(arguments) or 0
            sys.stdout.flush()
            return status
        finally:
            startup.release_connections()
    except (SetupError, DomainError, OperationalError) as error:
        print(f"secondkey: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again when it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 141


@contextmanager
def _loading() -> Iterator[None]:
    """What imports make stays for good. Searching it for garbage, now and at exit, is a fifth of a short command."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
