"""Sets up the demo's workspace, and runs the server and the agent side by side."""

import asyncio
import secrets
import shutil
from argparse import Namespace
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn
from django.conf import settings
from django.db import connections

from audit.events import COMMAND_LINE
from secondkey import startup
from secondkey.cli.serve import APPLICATION, server_options
from secondkey.demo import agent
from secondkey.demo.plant import Plant
from secondkey.demo.screen import Screen
from secondkey_client import SecondkeyError
from workspaces import accounts, tokens
from workspaces.file import applying, reading
from workspaces.models import Member
from workspaces.passkeys import enrolment

_LEGIBLE = "abcdefghjkmnpqrstuvwxyz23456789"


def demo(arguments: Namespace) -> None:
    screen, plant, url = Screen(), Plant(arguments.scratch / "files"), settings.PUBLIC_URL
    plant.fill()
    document = reading.read(Path(__file__).with_name("workspace.yaml").read_bytes())
    workspace = applying.apply(document, by=COMMAND_LINE, environ={}).workspace
    member = workspace.members.get()
    user, local = member.user, "http://{}:{}".format(*arguments.listener.getsockname())
    password = "-".join("".join(secrets.choice(_LEGIBLE) for _ in range(4)) for _ in range(4))
    accounts.set_password(user, password, by=COMMAND_LINE)
    _, token = tokens.create(workspace.runners.get(), by=COMMAND_LINE)
    startup.release_connections()

    async def perform() -> None:
        screen.welcome(url=url, email=user.email, password=password, files=plant.folder)
        try:
            await agent.work(plant, screen, url=local, token=token)
        except (SecondkeyError, OSError) as error:  # such as its runner being disabled in admin
            screen.failed(error)
        screen.idle(url)
        while not (fingerprint := await asyncio.to_thread(_confirm_first_passkey, member)):
            await asyncio.sleep(1)
        screen.confirmed(fingerprint)
        try:
            await agent.stop_the_pump(plant, screen, url=local, token=token)
        except (SecondkeyError, OSError) as error:
            screen.failed(error)

    with suppress(KeyboardInterrupt):
        _ServerWithAgent(perform).run([arguments.listener])
    shutil.rmtree(arguments.scratch, ignore_errors=True)
    screen.goodbye()


def _confirm_first_passkey(member: Member) -> str | None:
    """As the operator would, since the demo has no second admin. Returns its fingerprint."""
    try:
        if passkey := member.user.passkeys.first():
            enrolment.confirm(passkey, member, by=COMMAND_LINE)
        return passkey.fingerprint if passkey else None
    finally:
        connections.close_all()


class _ServerWithAgent(uvicorn.Server):
    """The agent starts once the server answers, and stops first, so that it never meets an outage."""

    def __init__(self, perform: Callable[[], Coroutine[Any, Any, None]]) -> None:
        super().__init__(uvicorn.Config(APPLICATION, **server_options()))
        self._perform = perform

    async def main_loop(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            performing = tasks.create_task(self._perform())
            await super().main_loop()
            performing.cancel()
