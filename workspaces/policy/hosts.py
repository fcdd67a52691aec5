"""One spelling for each host, so that a rule can compare it as text."""

import ipaddress
import re
import unicodedata

from workspaces.policy.errors import CannotEvaluate

_LONGEST = 253
_NAME = re.compile(r"[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*")
_ENDS_IN_A_NUMBER = re.compile(r"(?:.*\.)?(?:[0-9]+|0x[0-9a-f]*)")


def canonical(host: str) -> str:
    """A name in lower-case ASCII with no final dot, or an IPv4 address."""
    host = host.removesuffix(".")
    if len(host) > _LONGEST:
        raise CannotEvaluate("a host name is too long")
    host = host.lower() if host.isascii() else _punycode(host)
    if not _NAME.fullmatch(host):
        raise CannotEvaluate("a host name is missing or malformed")
    if _ENDS_IN_A_NUMBER.fullmatch(host):
        # Resolvers read 2130706433, 0x7f.1 and 0177.0.0.1 as 127.0.0.1, and other parsers as names.
        try:
            ipaddress.IPv4Address(host)
        except ValueError:
            raise CannotEvaluate("an IP address is not written as four decimal numbers") from None
    return host


def _punycode(host: str) -> str:
    """Both IDNA standards are in use. They send faß.de to different hosts, and only some clients fold look-alikes."""
    import idna

    try:
        older, newer = host.lower().encode("idna"), idna.encode(unicodedata.normalize("NFC", host.lower()), strict=True)
        if older == newer == idna.encode(host, uts46=True) and unicodedata.is_normalized("NFKC", host):
            return newer.decode()
    except UnicodeError:
        pass
    raise CannotEvaluate("clients could read an international host name differently")
