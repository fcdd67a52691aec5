"""The sample agent. Its plan is fixed and needs no model; its client, calls and effects are real."""

import asyncio
from collections.abc import Callable

from secondkey.demo.plant import READINGS, WORK_ORDER, Plant, work_order_text
from secondkey.demo.screen import Screen
from secondkey_client import AsyncClient, Files, Outcome

PROMPT = "Check pump P-101, order any repair that it needs, and clear out old readings."


async def work(plant: Plant, screen: Screen, *, url: str, token: str) -> None:
    client = AsyncClient(url, token, on_wait=screen.waiting)
    files = Files(plant.folder, group="maintenance")
    async with client.run("pump-check", title="Check pump P-101") as run:

        async def change(function: Callable[..., str], arguments: dict[str, str], *, tool: str, reason: str) -> Outcome:
            outcome = await run.call(function, arguments, tool=tool, prompt=PROMPT, reason=reason)
            screen.ended(outcome)
            return outcome

        screen.task(PROMPT)
        lookup = await run.call(plant.look_up_asset, {"asset": "P-101"}, prompt=PROMPT)
        if not lookup.ok:
            screen.ended(lookup)
            return
        finding = "{name} {asset} vibrates at {vibration} mm/s; its limit is {limit}.".format(**lookup.result)
        screen.allowed(lookup, finding)

        order = work_order_text("P-101", task="Stop the pump and replace its bearings.", priority="high")
        why_delete = "These readings are months old, and look unused."
        outcomes = await asyncio.gather(
            change(files.delete_file, {"path": READINGS}, tool="delete_file", reason=why_delete),
            change(files.write_file, {"path": WORK_ORDER, "content": order}, tool="create_work_order", reason=finding),
        )
    screen.report([lookup, *outcomes], sorted(file.name for file in plant.folder.iterdir()))


async def stop_the_pump(plant: Plant, screen: Screen, *, url: str, token: str) -> None:
    """A further call, under a rule that asks for a passkey."""
    async with AsyncClient(url, token, on_wait=screen.waiting).run("pump-stop", title="Stop pump P-101") as run:
        reason = "Its bearings are about to fail."
        screen.ended(await run.call(plant.stop_pump, {"asset": "P-101"}, prompt=PROMPT, reason=reason))
