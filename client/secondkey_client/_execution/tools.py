"""Python functions as tools: the checks before submission, and the one place where a tool starts."""

import inspect
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from .._base.errors import InvalidCall
from .._base.json import plain
from .._http.effects import CallFunction, Steps
from .grant import Grant, active_grant
from .receipts import NotStarted, Receipt

Function = Callable[..., Any]

#: For each function that `gated` made: the function inside it, and the tool and scope of its calls.
gates: WeakKeyDictionary[Function, tuple[Function, dict[str, Any]]] = WeakKeyDictionary()


def is_async(function: Function) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def resolve(function: Function, tool: str | None) -> tuple[Function, dict[str, Any]]:
    """The function to run, with its `tool` and any `scope`. A gated one is unwrapped, to ask only once."""
    if not callable(function):
        raise InvalidCall(f"A tool must be a function, not of type {type(function).__name__}.")
    if inspect.isfunction(function) and function in gates:
        function, defaults = gates[function]
    else:
        defaults = {"tool": getattr(function, "__name__", "<unnamed>")}
    name = defaults["tool"] if tool is None else tool
    if name in ("<lambda>", "<unnamed>"):
        raise InvalidCall("This function has no name of its own. Name the tool with tool=.")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InvalidCall(f"{name} is a generator, whose work would happen after its receipt. Return a list.")
    return function, defaults | {"tool": name}


def check_fit(function: Function, tool: str, arguments: Mapping[str, Any]) -> None:
    try:
        outer, inner = inspect.signature(function, follow_wrapped=False), inspect.signature(function)
    except (TypeError, ValueError):
        return
    try:
        outer.bind(**arguments)
        # A decorator that passes everything on may still supply some of the inner function's parameters.
        if all(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in outer.parameters.values()):
            inner.bind_partial(**arguments)
    except TypeError as error:
        raise InvalidCall(f"The arguments do not fit {tool}: {error}.") from None


def execute(function: Function, grant: Grant, stop_conditions: Sequence[Steps[str]] = ()) -> Steps[Receipt]:
    """Run the tool under its grant. An interruption comes back in the receipt, to be raised again."""
    unrelated, entered = sys.exception(), threading.Event()
    token = active_grant.set(grant)
    try:
        value = yield CallFunction(
            partial(_start, function, grant, entered), may_block=not is_async(function), stop_conditions=stop_conditions
        )
    except GeneratorExit:
        raise
    except BaseException as error:
        receipt = Receipt.of_error(error, unrelated=unrelated)
    else:
        receipt = Receipt.of_return(value)
    active_grant.reset(token)
    # A tool that did start may raise the NotStarted of a nested call, which must not count as `not_run`.
    return receipt.replace(not_run=False) if entered.is_set() else receipt


def _start(function: Function, grant: Grant, entered: threading.Event) -> Any:
    # The tool gets a copy, so that the grant still says what was released.
    arguments = plain(grant.arguments, "arguments")
    # Checked on the tool's own thread, because the wait for a free thread uses up the grant too.
    if grant.seconds_left <= 0:
        raise NotStarted("The tool was not run: its grant ran out before it could start.")
    entered.set()
    return function(**arguments)
