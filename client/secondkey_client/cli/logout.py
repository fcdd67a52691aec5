"""`secondkey-client logout`: revokes the token that `login` got, and deletes its file."""

from argparse import ArgumentParser

from .._base import saved_login
from .._base.errors import ConfigurationError, SecondkeyError
from .._http import oauth
from .._http.settings import checked_url


def main(argv: list[str]) -> int:
    parser = ArgumentParser(
        prog="secondkey-client logout", description="Revokes the token that `login` got, and deletes its file."
    )
    parser.parse_args(argv)
    try:
        login = saved_login.read(even_if_exposed=True)
    except ConfigurationError:
        saved_login.remove()
        raise SecondkeyError(
            "The login's file could not be read, and is deleted. Revoke its token in the portal, under API tokens."
        ) from None
    if not login:
        print("Not logged in.")
        return 0
    try:
        oauth.revoke(checked_url(login.url), login.token)
    except SecondkeyError as error:
        raise SecondkeyError(
            f"Still logged in, as the token could not be revoked. {error} "
            f"Try again, or revoke it in the portal, under API tokens, and delete {saved_login.path()}."
        ) from None
    saved_login.remove()
    print(f"Logged out of {login.url}. The token is revoked.")
    return 0
