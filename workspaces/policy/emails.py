"""Reads recipients, in the forms that every mail library reads alike: `a@b.example` and `Name <a@b.example>`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from workspaces.policy import hosts
from workspaces.policy.errors import CannotEvaluate

# No `%`, `!` or quotes before the @: with those, a mail server can pass the message on to another domain.
_ATOM = r"[\w#$&'*+/=?^`{|}~-]++"
_ADDRESS = rf"{_ATOM}(?:\.{_ATOM})*+@[^\s@<>,;]++"
_NAME = r'(?:"[^"\\]*+"|[^"\\@<>()\[\]:;,])*+'
_RECIPIENT = re.compile(rf" *+(?:(?P<bare>{_ADDRESS})|(?P<name>{_NAME})<(?P<named>{_ADDRESS})>) *+(?P<more>[,;]|\Z)")

# Checking one takes milliseconds.
MOST_INTERNATIONAL_DOMAINS = 100


@dataclass(frozen=True)
class Email:
    address: str
    domain: str


def parse(value: Any) -> list[Email]:
    """Every address in a text, a list or nested lists. Nulls are skipped."""
    addresses = [address.split("@") for address in _addresses(value)]
    written = dict.fromkeys(host for _, host in addresses)
    if sum(not host.isascii() for host in written) > MOST_INTERNATIONAL_DOMAINS:
        raise CannotEvaluate(f"the recipients have over {MOST_INTERNATIONAL_DOMAINS} international domains")
    domains = {host: hosts.canonical(host) for host in written}
    # Only ASCII letters: the Kelvin sign's lower case is `k`, which names another mailbox.
    return [Email(f"{mailbox.encode().lower().decode()}@{domains[host]}", domains[host]) for mailbox, host in addresses]


def _addresses(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from _in_text(value)
    elif isinstance(value, list):
        for entry in value:
            yield from _addresses(entry)
    elif value is not None:
        raise CannotEvaluate("a recipient is neither text nor a list")


def _in_text(text: str) -> Iterator[str]:
    if not text.isprintable():
        raise CannotEvaluate("a recipient holds a line break or an unprintable character")
    position, more = 0, True
    while more:
        if not (found := _RECIPIENT.match(text, position)):
            raise CannotEvaluate("a recipient is no plain email address")
        address, name = found["bare"] or found["named"], (found["name"] or "").strip(' "')
        # A library that decodes a name, or splits at commas first, would find another address there.
        if "=?" in found[0] or ("@" in name and name.lower() != address.lower()):
            raise CannotEvaluate("a recipient's name could hide another address")
        yield address
        position, more = found.end(), bool(found["more"])
