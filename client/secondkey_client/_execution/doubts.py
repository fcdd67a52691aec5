"""Whether an exception leaves it open that the other side acted.

Exceptions are known by the names of their package and class, so no library need be installed.
"""

from collections.abc import Callable, Iterable, Mapping

Kinds = Mapping[str, set[str]]

_HTTPX_DOUBTS = {"TimeoutException", "NetworkError", "RemoteProtocolError"}
#: What a socket or an event loop raises. It does not say at which stage of a request that happened.
_LOW_LEVEL_DOUBTS: Kinds = {
    "builtins": {"TimeoutError", "ConnectionError", "InterruptedError"},
    "asyncio": {"CancelledError", "IncompleteReadError"},
    "ssl": {"SSLEOFError", "SSLZeroReturnError"},
    "anyio": {"BrokenResourceError", "EndOfStream", "IncompleteRead"},
}
_OTHER_DOUBTS: Kinds = {
    "builtins": {"KeyboardInterrupt"},
    "concurrent": {"CancelledError", "BrokenExecutor"},
    "http": {"IncompleteRead"},
    "multiprocessing": {"TimeoutError"},
    "smtplib": {"SMTPServerDisconnected"},
    "subprocess": {"TimeoutExpired"},
    "aiohttp": {"ClientConnectionError", "ClientPayloadError"},
    "httpx": _HTTPX_DOUBTS,
    "httpx2": _HTTPX_DOUBTS,
    "requests": {"Timeout", "ConnectionError", "ChunkedEncodingError"},
    "urllib3": {"TimeoutError", "ProtocolError"},
}
_HTTPX_NO_CONNECTION = {"ConnectError", "ConnectTimeout", "PoolTimeout"}
#: Raised before anything was sent.
_NO_CONNECTION: Kinds = {
    "aiohttp": {"ClientConnectorError", "ConnectionTimeoutError"},
    "httpcore": _HTTPX_NO_CONNECTION,
    "httpcore2": _HTTPX_NO_CONNECTION,
    "httpx": _HTTPX_NO_CONNECTION,
    "httpx2": _HTTPX_NO_CONNECTION,
    "requests": {"ConnectTimeout"},
    "urllib3": {"ConnectTimeoutError", "NewConnectionError"},
}
#: Raised both for a connection that broke and for one that was never made. Its cause says which.
_WRAPPERS: Kinds = {"requests": {"ConnectionError"}}


def leaves_doubt(error: BaseException, unrelated: BaseException | None = None) -> bool:
    """`unrelated` is what the caller was already handling, which Python chains on as well.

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
        return _is(link, _OTHER_DOUBTS) or (_is(link, _LOW_LEVEL_DOUBTS) and id(link) not in while_connecting)

    return any(map(is_doubt, chain))


def _never_connected(error: BaseException) -> bool:
    return isinstance(error, ConnectionRefusedError) or _is(error, _NO_CONNECTION)


def _is(error: BaseException, kinds: Kinds) -> bool:
    return any(kind.__name__ in kinds.get(kind.__module__.partition(".")[0], ()) for kind in type(error).__mro__)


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
