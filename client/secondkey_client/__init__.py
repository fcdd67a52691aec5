"""Runs an agent's tool calls through a Secondkey server."""

from importlib import import_module

# Names load on first use, because a hook imports this package once for every tool call.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._base.errors import (
        ConfigurationError,
        InvalidCall,
        OutcomeError,
        Paused,
        SecondkeyError,
        Unavailable,
        UnexpectedAnswer,
    )
    from ._base.outcome import Outcome
    from ._client import AsyncClient, AsyncRun, Client, Run
    from ._decorator import gated
    from ._execution.grant import Grant, current_grant
    from ._files import Files

__all__ = [
    "AsyncClient",
    "AsyncRun",
    "Client",
    "ConfigurationError",
    "Files",
    "Grant",
    "InvalidCall",
    "Outcome",
    "OutcomeError",
    "Paused",
    "Run",
    "SecondkeyError",
    "Unavailable",
    "UnexpectedAnswer",
    "current_grant",
    "gated",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in __all__:
            for home in ("_base.errors", "_base.outcome", "_execution.grant", "_client", "_decorator", "_files"):
                if found := getattr(import_module(f"{__name__}.{home}"), name, None):
                    globals()[name] = found
                    return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
