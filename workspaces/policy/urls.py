"""Reads only those URLs on which browsers, curl and the usual libraries agree."""

import ipaddress
import re
import string
from dataclasses import dataclass

from workspaces.policy import hosts
from workspaces.policy.errors import CannotEvaluate

_URL = re.compile(
    r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*+)://"
    r"(?:(?P<user>[A-Za-z0-9._~%!$&'()*+,=:-]*+)@)?"
    r"(?:\[(?P<ipv6>[0-9A-Fa-f:]++)\]|(?P<host>[^/?#:@\[\]]*+))"
    r"(?::(?P<port>[1-9][0-9]{0,4}))?"
    # Some parsers end the host only at a slash, and so find another in `https://a.example#@b.example`.
    r"(?![^/@]*+@)"
    r"(?P<path>/[^?#]*+)?(?:[?#].*)?"
)
_DEFAULT_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443, "ftp": 21}
_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
_AMBIGUOUS_PATH = re.compile(r"/\.\.?(?:[/;]|$)|//|%(?:2F|5C|00|252E|252F)", re.IGNORECASE)


@dataclass(frozen=True)
class Url:
    scheme: str
    host: str
    port: int | None
    has_user: bool
    written_path: str

    @property
    def path(self) -> str:
        path = re.sub(r"%([0-9A-Fa-f]{2})", _decode_unreserved, self.written_path) or "/"
        if _AMBIGUOUS_PATH.search(path):
            raise CannotEvaluate("clients and servers could read the URL's path differently")
        return path


def parse(text: str) -> Url:
    if "\\" in text or " " in text or not text.isprintable():
        raise CannotEvaluate("the URL holds a backslash, a space or an unprintable character")
    if not (found := _URL.fullmatch(text)):
        raise CannotEvaluate("the URL is not plainly scheme://host/path")
    scheme = found["scheme"].lower()
    port = int(found["port"]) if found["port"] else _DEFAULT_PORTS.get(scheme)
    if port and port > 65535:
        raise CannotEvaluate("the URL's port is out of range")
    if found["ipv6"]:
        host = _ipv6(found["ipv6"])
    else:
        host = "" if text[:8].lower() == "file:///" else hosts.canonical(found["host"])
    return Url(scheme, host, port, found["user"] is not None, found["path"] or "")


def _ipv6(text: str) -> str:
    try:
        address = ipaddress.IPv6Address(text)
    except ValueError:
        raise CannotEvaluate("the URL's IPv6 address is malformed") from None
    if address.ipv4_mapped:
        raise CannotEvaluate("the URL's IPv6 address stands for an IPv4 address")
    return address.compressed


def _decode_unreserved(escape: re.Match[str]) -> str:
    character = chr(int(escape[1], 16))
    return character if character in _UNRESERVED else escape[0].upper()
