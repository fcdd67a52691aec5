"""Decides whether a tool's exception means `unknown` (the remote side may have acted) rather than `failed`.

A library's exception types are listed by module and looked up in `sys.modules`. A library that has raised is already
imported, and the others need not be installed.
"""

import sys
from collections.abc import Callable, Iterable, Mapping

ErrorTypes = Mapping[str, Iterable[str]]

#: Like the built-in socket errors, these do not say whether the request had been sent.
_LOW_LEVEL_DOUBTS: ErrorTypes = {
    "asyncio": {"CancelledError", "IncompleteReadError"},
    "ssl": {"SSLEOFError", "SSLZeroReturnError"},
    "anyio": {"BrokenResourceError", "EndOfStream", "IncompleteRead"},
}
_OTHER_DOUBTS: ErrorTypes = {
    "concurrent.futures": {"CancelledError", "BrokenExecutor"},
    "http.client": {"IncompleteRead"},
    "multiprocessing": {"TimeoutError"},
    "smtplib": {"SMTPServerDisconnected"},
    "subprocess": {"TimeoutExpired"},
    "aiohttp": {"ClientConnectionError", "ClientPayloadError"},
    **dict.fromkeys(["httpx", "httpx2"], ("TimeoutException", "NetworkError", "RemoteProtocolError")),
    "requests.exceptions": {"Timeout", "ConnectionError", "ChunkedEncodingError"},
    "urllib3.exceptions": {"TimeoutError", "ProtocolError"},
}
#: Raised before anything was sent.
_NO_CONNECTION: ErrorTypes = {
    "aiohttp": {"ClientConnectorError", "ConnectionTimeoutError"},
    **dict.fromkeys(["httpcore", "httpcore2", "httpx", "httpx2"], ("ConnectError", "ConnectTimeout", "PoolTimeout")),
    "requests.exceptions": {"ConnectTimeout"},
    "urllib3.exceptions": {"ConnectTimeoutError", "NewConnectionError"},
}
#: Raised both for a connection that broke and for one that was never made. Its cause says which.
_WRAPPERS: ErrorTypes = {"requests.exceptions": {"ConnectionError"}}


def leaves_doubt(error: BaseException, unrelated: BaseException | None = None) -> bool:
    """`unrelated` is an exception that the caller was already handling. Python chains it on, and it is ignored.

    The whole chain counts: a retry that cannot connect may follow a first try that timed out.
    """
    chain = _reachable(error, _links, unrelated)
    # For example, the TimeoutError behind a ConnectTimeout.
    while_connecting = {
        id(cause) for link in chain if _is(link, _NO_CONNECTION) for cause in _reachable(link, _causes, unrelated)
    }

    def is_doubt(link: BaseException) -> bool:
        if _never_connected(link):
            return False
        if _is(link, _WRAPPERS):
            return not any(map(_never_connected, _reachable(link, _causes, unrelated)))
        if isinstance(link, KeyboardInterrupt) or _is(link, _OTHER_DOUBTS):
            return True
        is_low_level = isinstance(link, TimeoutError | ConnectionError | InterruptedError) or _is(
            link, _LOW_LEVEL_DOUBTS
        )
        return is_low_level and id(link) not in while_connecting

    return any(map(is_doubt, chain))


def _never_connected(error: BaseException) -> bool:
    return isinstance(error, ConnectionRefusedError) or _is(error, _NO_CONNECTION)


def _is(error: BaseException, listed: ErrorTypes) -> bool:
    types = (getattr(sys.modules.get(module), name, None) for module, names in listed.items() for name in names)
    return any(isinstance(each, type) and isinstance(error, each) for each in types)


def _causes(error: BaseException) -> Iterable[object]:
    # An async time-out works by cancellation, and is raised while that is being handled.
    is_timeout = isinstance(error, TimeoutError) and not isinstance(error.__context__, Exception)
    return [error.__cause__, *error.args, error.__context__ if is_timeout else None]


def _links(error: BaseException) -> Iterable[object]:
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    return [error.__cause__, error.__context__, *error.args, *members]


def _reachable(
    error: BaseException, follow: Callable[[BaseException], Iterable[object]], unrelated: BaseException | None
) -> list[BaseException]:
    found, seen = [error], {id(error), id(unrelated)}
    for link in found:
        for each in follow(link):
            if isinstance(each, BaseException) and id(each) not in seen:
                seen.add(id(each))
                found.append(each)
    return found
