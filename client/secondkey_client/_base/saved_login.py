"""The file in which `secondkey-client login` keeps its token, with the address of the server that it is for."""

import json
import os

from .errors import ConfigurationError
from .record import Record
from .state import StateFolder

_FILE = "login.json"


class SavedLogin(Record):
    url: str
    token: str


def path() -> str:
    return _folder() / _FILE


def read(*, even_if_exposed: bool = False) -> SavedLogin | None:
    """None if nobody has logged in. A file that others can reach may hold their token, or send ours to them."""
    try:
        with open(path(), "rb") as file:
            mode, saved = os.fstat(file.fileno()).st_mode, json.load(file)
        login = SavedLogin(saved["url"].strip(), saved["token"].strip())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is damaged"
        raise ConfigurationError(
            f"The login in {path()} cannot be read ({cause}). Run `secondkey-client login` again."
        ) from None
    if os.name == "posix" and mode & 0o077 and not even_if_exposed:
        raise ConfigurationError(
            f"Other users can read or change {path()}. Run `secondkey-client login` again, or `chmod 600` it."
        )
    return login


def require_writable() -> None:
    with (folder := _folder()).explaining_errors():
        folder.create()


def write(login: SavedLogin) -> None:
    with (folder := _folder()).explaining_errors():
        folder.write(_FILE, vars(login), fsync=True)


def remove() -> None:
    with _folder().explaining_errors():
        os.unlink(path())


def _folder() -> StateFolder:
    return StateFolder("login")
