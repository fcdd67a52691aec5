"""`secondkey serve` and `secondkey migrate`."""

import sys
from argparse import Namespace
from typing import Any

import uvicorn
from django.conf import settings

from secondkey import startup
from secondkey.cli.init import first_step
from secondkey.cli.ports import listen
from secondkey.operations.models import require_in_service
from secondkey.server import protocol

APPLICATION = "secondkey.asgi:application"


def migrate(arguments: Namespace) -> None:
    print("The database is up to date.")  # every command prepares the store; this one also on PostgreSQL


def serve(arguments: Namespace) -> None:
    listen(arguments.host, arguments.port).close()  # uvicorn would only log the failure, after our banner
    require_in_service()
    advice = first_step()
    startup.release_connections()
    print(f"Secondkey is at {settings.PUBLIC_URL}", file=sys.stderr, flush=True)
    if advice:
        print(advice, file=sys.stderr, flush=True)
    uvicorn.run(APPLICATION, host=arguments.host, port=arguments.port, workers=arguments.workers, **server_options())


def server_options() -> dict[str, Any]:
    return {
        "lifespan": "on",
        "http": protocol.Protocol,
        "ws": "none",
        "log_config": None,
        "access_log": False,
        "server_header": False,
        "forwarded_allow_ips": settings.TRUSTED_PROXIES,
        # Longer than a proxy's or a client's idle time, so that they never reuse a connection as we close it.
        "timeout_keep_alive": 75,
        "timeout_graceful_shutdown": 20,
        "timeout_worker_healthcheck": 30,
    }
