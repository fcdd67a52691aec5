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


@dataclass(frozen=True)
class Email:
    address: str
    domain: str


def parse(value: Any) -> list[Email]:
    """Every address in a text, a list or nested lists. Nulls are skipped."""
    if isinstance(value, str):
        return list(_in_text(value))
    if isinstance(value, list):
        return [email for entry in value for email in parse(entry)]
    if value is not None:
        raise CannotEvaluate("a recipient is neither text nor a list")
    return []


def _in_text(text: str) -> Iterator[Email]:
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
        mailbox, _, host = address.partition("@")
        domain = hosts.canonical(host)
        # Only ASCII letters: the Kelvin sign's lower case is `k`, which names another mailbox.
        yield Email(f"{mailbox.encode().lower().decode()}@{domain}", domain)
        position, more = found.end(), bool(found["more"])
