"""`secondkey sign-in-link`."""

import sys
from argparse import Namespace

from audit.events import COMMAND_LINE
from secondkey.accounts import operator_links
from secondkey.cli.password import find_account


def create(arguments: Namespace) -> None:
    user = find_account(arguments.email)
    print(operator_links.create(user, by=COMMAND_LINE))
    print(f"It signs in as {user}, once, within {operator_links.LIFE.seconds // 60} minutes.", file=sys.stderr)
