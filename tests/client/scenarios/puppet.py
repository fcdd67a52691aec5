"""Does what the scenarios say, with the Python client. client-ts/test/puppet.ts is its twin.

Each method of `Commands` is a command. Names travel in camel case.
"""

import asyncio
import dataclasses
import json
import logging
import os
import re
import signal
import sys

from secondkey_client import AsyncClient, current_grant, gated
from secondkey_client.resumes import AsyncResumeWorker


def emit(**message):
    print(json.dumps(message, default=jsonable), flush=True)


def jsonable(value):
    if not dataclasses.is_dataclass(value):
        return str(value)
    fields = vars(value) | {"ok": getattr(value, "ok", None)}
    return {re.sub(r"_(.)", lambda match: match[1].upper(), name): item for name, item in fields.items()}


def snake_case(details):
    return {re.sub(r"[A-Z]", lambda match: f"_{match[0].lower()}", name): item for name, item in details.items()}


class Commands:
    def __init__(self):
        self.tasks, self._runs, self._held = {}, {}, []

    async def connect(self, state_home, **settings):
        """A new client, as at the start of a program."""
        for task in set(self.tasks.values()) - {asyncio.current_task()}:
            task.cancel()
        os.environ["XDG_STATE_HOME"] = state_home
        self._client = AsyncClient(**settings, on_wait=lambda outcome: emit(event="waits", id=outcome.id))

    async def open(self, key, **options):
        self._runs[key] = await self._client.run(key, **options)
        return self._runs[key].id

    async def call(self, key, **call):
        tool, args, options = self._entry(**call)
        return await self._runs[key].call(tool, args, **options)

    async def batch(self, key, calls, wait=None):
        return await self._runs[key].call_all([self._entry(**snake_case(call)) for call in calls], wait=wait)

    async def script(self, key, tool, args):
        """A whole script of one gated call."""
        async with self._client.run(key):
            return await gated(self._tool_that("return"), tool=tool)(**args)

    async def abort(self, call):
        self.tasks[call].cancel()

    async def release(self):
        """Lets the tools that hold return."""
        while self._held:
            self._held.pop().set()

    async def end(self, key):
        await self._runs[key].end()

    async def restart(self, key):
        await self._runs[key].restart()

    async def resumes(self, fails):
        async def resume(command):
            assert not fails

        return await AsyncResumeWorker(resume, self._client).run_once()

    def _entry(self, args, does="return", readings=None, **options):
        return self._tool_that(does), args, options | {"preconditions": readings and (lambda: readings.pop(0))}

    def _tool_that(self, does):
        async def tool(**args):
            emit(event="ran", args=args, idempotencyKey=current_grant().idempotency_key)
            if does == "die":
                os.kill(os.getpid(), signal.SIGKILL)
            if does == "throw":
                raise ValueError(args["text"])
            if does == "time out":
                await asyncio.wait_for(asyncio.Event().wait(), 0.001)
            if does == "give no JSON":
                return {1}
            if does == "hold":
                self._held.append(asyncio.Event())
                await self._held[-1].wait()
            return args

        return tool


async def answer(number, work):
    try:
        emit(reply=number, value=await work)
    except (Exception, asyncio.CancelledError) as error:
        name = "AbortError" if isinstance(error, asyncio.CancelledError) else type(error).__name__
        emit(reply=number, error={"name": name, "code": getattr(error, "code", None), "message": str(error)})


async def main():
    logging.getLogger("secondkey_client").setLevel(logging.ERROR)
    commands = Commands()
    while line := await asyncio.to_thread(sys.stdin.readline):
        asked = json.loads(line, object_hook=lambda each: int(each["$int"]) if "$int" in each else each)
        work = getattr(commands, asked["command"])(**snake_case(asked["details"]))
        commands.tasks[asked["id"]] = asyncio.create_task(answer(asked["id"], work))
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(main())
