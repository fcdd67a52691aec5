"""`secondkey password`."""

import getpass
import sys
from argparse import Namespace

from audit.events import COMMAND_LINE
from core.errors import InvalidRequest, NotFound
from core.text import storable
from secondkey.accounts import proof
from workspaces import accounts, sign_in_rules
from workspaces.models import User


def set_password(arguments: Namespace) -> None:
    user = find_account(arguments.email)
    if requiring := sign_in_rules.requiring_sso(user):
        print(
            f"Workspace {requiring[0]} requires single sign-on, so no password signs {user} in. "
            "To let them in without it, use `secondkey sign-in-link`.",
            file=sys.stderr,
        )
    if proof.losses_of(user):
        print(
            f"{user} chose their password through an invitation. "
            "Setting a new one revokes their API tokens and unlinks their chat accounts.",
            file=sys.stderr,
        )
    accounts.set_password(user, ask_for_password(), by=COMMAND_LINE)
    print(f"The password of {user} is set.")


def find_account(given: str) -> User:
    email = User.objects.normalize_email(storable(given))
    if not (user := User.objects.filter(email=email, memberships__active=True).first()):
        raise NotFound(f"{given!r} is not a member of any workspace. Add them with `secondkey apply`.")
    return user


def ask_for_password() -> str:
    try:
        if sys.stdin.isatty():
            password = getpass.getpass()
            if getpass.getpass("Again: ") != password:
                raise InvalidRequest("password", "the two entries differ.")
        else:
            password = sys.stdin.readline().rstrip("\r\n")
    except EOFError:
        password = ""
    except UnicodeError:
        raise InvalidRequest("password", "is not valid text.") from None
    if not password:
        raise InvalidRequest("password", "none was given. Type it at the prompt, or pipe it in.")
    return password
