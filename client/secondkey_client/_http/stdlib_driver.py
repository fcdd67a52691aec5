"""The hook's driver. It sends with urllib, because importing httpx2 would about double each hook process's time."""

import os
import ssl
from http.client import HTTPException
from urllib.error import URLError
from urllib.parse import urlsplit
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler, Request, getproxies, proxy_bypass

from .._base.errors import ConfigurationError
from .drivers import drive_blocking, request_failure
from .effects import Response, SendRequest, Steps, T
from .settings import Settings


def drive(settings: Settings, steps: Steps[T]) -> T:
    # urllib follows IDNA 2003, which would send the token for straße.example to strasse.example.
    if not settings.url.isascii():
        raise ConfigurationError("The hook needs SECONDKEY_URL in ASCII. Write the host in its xn-- form.")
    # Not `build_opener`, whose default handlers follow redirects and raise on an error status.
    opener = OpenerDirector()
    opener.add_handler(HTTPHandler() if settings.is_plain_http else HTTPSHandler(context=_tls_context()))
    if settings.may_use_proxy:
        opener.add_handler(ProxyHandler(_proxies(settings)))

    def send(effect: SendRequest) -> Response:
        request = Request(settings.api_url + effect.path, effect.body, settings.headers, method=effect.method)
        try:
            with opener.open(request, timeout=effect.timeout) as response:
                return Response(response.status, response.read())
        except (OSError, HTTPException) as error:
            raise request_failure(settings, error, [error.reason if isinstance(error, URLError) else error]) from None

    return drive_blocking(steps, send)


def _proxies(settings: Settings) -> dict[str, str]:
    address, proxies = urlsplit(settings.url), getproxies()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(address.netloc):
        return {}
    # urllib would speak plain HTTP to any other kind, and so send the proxy's password unencrypted.
    if "://" in proxy and urlsplit(proxy).scheme != "http":
        raise ConfigurationError("The hook can use only an http:// proxy. Name one, or list the server in NO_PROXY.")
    return {address.scheme: proxy}


def _tls_context() -> ssl.SSLContext:
    """As in httpx2: the certificates that the environment names, or else the operating system's."""
    cafile = os.environ.get("SSL_CERT_FILE") or None
    if cafile or os.environ.get("SSL_CERT_DIR"):
        return ssl.create_default_context(cafile=cafile)
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
