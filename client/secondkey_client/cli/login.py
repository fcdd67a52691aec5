"""`secondkey-client login`: gets a personal runner token through the browser, and keeps it."""

import os
import socket
import sys
import threading
import webbrowser
from argparse import ArgumentParser

from .._base import saved_login
from .._base.errors import ConfigurationError, SecondkeyError
from .._base.saved_login import SavedLogin
from .._http import oauth
from .._http.settings import DEFAULT_URL, checked_url, is_same_server


def main(argv: list[str]) -> int:
    parser = ArgumentParser(
        prog="secondkey-client login",
        description="Gets a token that lets this computer's agents ask under your name. It can never decide a call.",
    )
    parser.add_argument("--url", help=f"default: SECONDKEY_URL, or that of the present login, or {DEFAULT_URL}")
    parser.add_argument("--runner", default="", metavar="NAME", help="default: choose in the browser")
    parser.add_argument("--workspace", default="", metavar="NAME", help="default: choose in the browser")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")
    options = parser.parse_args(argv)
    if not (options.runner + options.workspace).isprintable():
        parser.error("--runner and --workspace take a name")

    earlier = _earlier_login()
    url = checked_url(options.url or os.environ.get("SECONDKEY_URL") or (earlier.url if earlier else DEFAULT_URL))
    saved_login.require_writable()
    name = "".join(filter(str.isprintable, socket.gethostname()))[:80]
    started = oauth.start(url, device_name=name, runner=options.runner, workspace=options.workspace)
    print(f"Open {started.page} and type this code:\n\n    {started.user_code}\n", flush=True)
    if not options.no_browser:
        # Some browsers return only when they are closed.
        threading.Thread(target=webbrowser.open, args=[started.page], daemon=True).start()
    granted = oauth.wait_for_token(url, started)

    earlier = _earlier_login()
    saved_login.write(SavedLogin(url, granted.token))
    print(f"Logged in as {granted.person}, for the runner {granted.runner} in {granted.workspace}.")
    print(f"The token is in {saved_login.path()}.")
    if earlier:
        _revoke(earlier)
    _warn_of_variables(url)
    return 0


def _earlier_login() -> SavedLogin | None:
    try:
        return saved_login.read(even_if_exposed=True)
    except ConfigurationError:  # logging in is the way to mend it
        return None


def _revoke(earlier: SavedLogin) -> None:
    try:
        oauth.revoke(checked_url(earlier.url), earlier.token)
        print("The earlier login is revoked. Restart any agent or gateway that was using it.")
    except SecondkeyError as error:
        _warn(f"The earlier login is not revoked. {error} Revoke it in that portal, under API tokens.")


def _warn_of_variables(url: str) -> None:
    if os.environ.get("SECONDKEY_TOKEN", "").strip():
        _warn("SECONDKEY_TOKEN is set, and wins over this login. Unset it.")
    elif (named := os.environ.get("SECONDKEY_URL")) and not is_same_server(named, url):
        _warn(f"SECONDKEY_URL names another server, where this login is not used. Unset it, or set it to {url}.")


def _warn(text: str) -> None:
    print(f"secondkey-client: {text}", file=sys.stderr)
