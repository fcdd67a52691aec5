"""Cancels an async tool as soon as one of its stop conditions is met."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any


class Stopped(TimeoutError):
    """The tool was cancelled part of the way through, so its effect is in doubt."""


async def run_until_stopped(work: Awaitable[Any], stop_conditions: Sequence[Callable[[], Awaitable[str]]]) -> Any:
    """Await `work` in this task, and cancel it when the first condition returns its reason."""
    import asyncio

    import anyio

    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        loop = None
    # An anyio scope would also cancel the awaits in the tool's `finally`, which asyncio code does not expect.
    timeout, scope = asyncio.timeout(None), anyio.CancelScope()
    reasons: list[str] = []
    results: list[Any] = []
    failure: BaseException | None = None

    async def stop_when(condition: Callable[[], Awaitable[str]]) -> None:
        reason = await condition()
        if not reasons and not group.cancel_scope.cancel_called:
            reasons.append(reason)
            timeout.reschedule(loop.time()) if loop else scope.cancel()

    async with anyio.create_task_group() as group:
        for condition in stop_conditions:
            group.start_soon(stop_when, condition)
        try:
            if loop:
                async with timeout:
                    results.append(await work)
            else:
                with scope:
                    results.append(await work)
        except BaseException as error:
            # Raised after the block, as the task group would wrap it in an ExceptionGroup.
            failure = error
        group.cancel_scope.cancel()
    if results:
        return results[0]
    if failure is None or (reasons and isinstance(failure, Exception)):
        raise Stopped(f"The tool was cancelled, because {reasons[0]}.") from failure
    raise failure
