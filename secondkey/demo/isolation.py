"""Points the settings at a scratch folder. It runs before Django is set up."""

import atexit
import os
import shutil
import signal
import socket
import tempfile
from argparse import Namespace
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from core.errors import SetupError
from secondkey.cli.ports import listen
from secondkey.environment import PREFIX

HOST = "127.0.0.1"
DEFAULT_PORT = 8000


def configure(arguments: Namespace) -> None:
    """Adds `listener` and `scratch` to the arguments."""
    if not find_spec("secondkey_client"):
        raise SetupError(
            "The demo's agent needs the secondkey-client distribution. "
            "In a checkout of Secondkey, run `pip install ./client`, or `make demo`."
        )
    # A closed terminal or a `kill` should clean up as Ctrl-C does.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)

    arguments.listener = listen(HOST, arguments.port) if arguments.port else _any_listener()
    print("Setting up the demo ...", flush=True)
    arguments.scratch = Path(tempfile.mkdtemp(prefix="secondkey-demo-"))
    atexit.register(shutil.rmtree, arguments.scratch, ignore_errors=True)

    for name in [name for name in os.environ if name.upper().startswith(PREFIX)]:
        del os.environ[name]
    os.environ[f"{PREFIX}DATA_DIR"] = str(arguments.scratch / "data")
    # By name, as browsers offer no passkeys to an IP address.
    os.environ[f"{PREFIX}PUBLIC_URL"] = f"http://localhost:{arguments.listener.getsockname()[1]}"


def _any_listener() -> socket.socket:
    with suppress(SetupError):
        return listen(HOST, DEFAULT_PORT)
    return listen(HOST, 0)
