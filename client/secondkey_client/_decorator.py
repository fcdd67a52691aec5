"""`@gated`: a plain function that goes through the gate whenever it is called."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar, overload

from ._base.errors import ConfigurationError, InvalidCall, OutcomeError
from ._base.outcome import Outcome
from ._client import AsyncRun, BaseRun, Run, entered_runs
from ._execution import tools
from ._http.drivers import AsyncDriver, BlockingDriver
from ._http.effects import Steps
from ._protocol.options import CallOptions

P = ParamSpec("P")
R = TypeVar("R")


@overload
def gated(
    function: Callable[P, R],
    /,
    *,
    tool: str | None = None,
    scope: Mapping[str, str] | None = None,
    run: Run | AsyncRun | None = None,
) -> Callable[P, R]: ...


@overload
def gated(
    *, tool: str | None = None, scope: Mapping[str, str] | None = None, run: Run | AsyncRun | None = None
) -> Callable[[Callable[P, R]], Callable[P, R]]: ...


def gated(
    function: tools.Function | None = None,
    /,
    *,
    tool: str | None = None,
    scope: Mapping[str, str] | None = None,
    run: Run | AsyncRun | None = None,
) -> tools.Function:
    """Send each call through `run`, by default the one whose `with` block encloses the call.

    The function returns its result, fresh or replayed, or raises `OutcomeError`.
    """
    if function is None:
        return partial(gated, tool=tool, scope=scope, run=run)
    inner, defaults = tools.resolve(function, tool)
    name = defaults["tool"]
    options: CallOptions = {"tool": name, "scope": scope or defaults.get("scope")}
    signature = _keyword_signature(inner, name)

    def steps(owner: BaseRun, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Steps[Outcome]:
        return owner._protocol.call(inner, _by_name(signature, name, args, kwargs), options)

    @wraps(inner)
    def blocking(*args: Any, **kwargs: Any) -> Any:
        owner = run or _enclosing_run(name)
        driver = owner._driver if isinstance(owner, Run) else BlockingDriver(owner._protocol.api.settings)
        return _result(driver.drive(steps(owner, args, kwargs)))

    @wraps(inner)
    async def awaiting(*args: Any, **kwargs: Any) -> Any:
        owner = run or _enclosing_run(name)
        # A driver of its own, because a framework may run the function on another event loop than the run's.
        driver = AsyncDriver(owner._protocol.api.settings)
        return _result(await driver.drive(steps(owner, args, kwargs)))

    wrapper = awaiting if tools.is_async(inner) else blocking
    tools.gates[wrapper] = inner, dict(options)
    return wrapper


def _keyword_signature(function: tools.Function, name: str) -> inspect.Signature:
    signature = inspect.signature(function)
    for parameter in signature.parameters.values():
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
            raise InvalidCall(f"{name} cannot be gated: `{parameter}` cannot be passed by name.")
    return signature


def _by_name(signature: inspect.Signature, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        raise InvalidCall(f"The arguments do not fit {name}: {error}.") from None
    return dict(zip(signature.parameters, args, strict=False)) | kwargs


def _enclosing_run(name: str) -> BaseRun:
    if runs := entered_runs.get():
        return runs[-1]
    raise ConfigurationError(
        f"{name} is gated, and was called outside any run. Call it inside `with client.run(...)`, "
        "or, from another thread, use gated(function, run=run)."
    )


def _result(outcome: Outcome) -> Any:
    if outcome.ok and not (outcome.replayed and outcome.result_omitted):
        return outcome.result
    raise OutcomeError(outcome) from outcome.error
