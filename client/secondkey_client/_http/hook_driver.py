"""The hook's driver. Importing httpx2 would take longer than all else that a hook process does."""

import os
import sys
from collections.abc import Callable

from .._base.errors import ConfigurationError
from .connection import Connection
from .effects import Response, SendRequest, Steps, T, drive_blocking
from .settings import Settings


class HookDriver:
    def __init__(self, settings: Settings) -> None:
        # Python follows IDNA 2003, which would send the token for straße.example to strasse.example.
        if not settings.url.isascii():
            raise ConfigurationError("The hook needs SECONDKEY_URL in ASCII. Write the host in its xn-- form.")
        self._send = _through_proxy(settings) or Connection(settings).send

    def drive(self, steps: Steps[T]) -> T:
        return drive_blocking(steps, self._send)


def _through_proxy(settings: Settings) -> Callable[[SendRequest], Response] | None:
    # urllib is slow to import too. It finds proxies in these variables and, except on Linux, in the system's settings.
    may_have_proxy = sys.platform != "linux" or any(name.lower().endswith("_proxy") for name in os.environ)
    if not (may_have_proxy and settings.may_use_proxy):
        return None
    from . import proxies

    return proxies.sender(settings)
