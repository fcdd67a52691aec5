"""Sends the hook's requests through a proxy, with urllib."""

from collections.abc import Callable
from http.client import HTTPException
from urllib.error import URLError
from urllib.parse import urlsplit
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler, Request, getproxies, proxy_bypass

from .._base.errors import ConfigurationError
from .connection import tls_context
from .effects import Response, SendRequest
from .settings import Settings
from .wire import request_failure


def sender(settings: Settings) -> Callable[[SendRequest], Response] | None:
    """None if no proxy applies to the server's address."""
    address, proxies = urlsplit(settings.url), getproxies()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(address.netloc):
        return None
    # urllib would speak plain HTTP to any other kind, and so send the proxy's password unencrypted.
    if "://" in proxy and urlsplit(proxy).scheme != "http":
        raise ConfigurationError("The hook can use only an http:// proxy. Name one, or list the server in NO_PROXY.")
    # Not `build_opener`, whose default handlers follow redirects and raise on an error status.
    opener = OpenerDirector()
    opener.add_handler(HTTPHandler() if settings.is_plain_http else HTTPSHandler(context=tls_context()))
    opener.add_handler(ProxyHandler({address.scheme: proxy}))

    def send(effect: SendRequest) -> Response:
        request = Request(settings.api_url + effect.path, effect.body, settings.headers, method=effect.method)
        try:
            with opener.open(request, timeout=effect.timeout) as response:
                return Response(response.status, response.read())
        except (OSError, HTTPException) as error:
            raise request_failure(settings, error, [error.reason if isinstance(error, URLError) else error]) from None

    return send
