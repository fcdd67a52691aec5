"""What is asked and decided. It all follows from a call's id, so a restarted runner asks for the same again."""

from enum import StrEnum
from typing import Any

CALLS_IN_A_RUN = 10
EDITED_BY = 100
# A call that is still open after this long is tried again later, so a dead process's claim holds up no thread.
WAIT_SECONDS = 2.5
FORSAKEN_SECONDS = 4


class Fate(StrEnum):
    ALLOW = "allowed by policy"
    FORBID = "denied by policy"
    APPROVE = "approved"
    EDIT = "edited, then approved"
    DENY = "denied"
    REGRET = "approved, then denied in a race with the claim"
    IGNORE = "left to expire"


_MIX = [Fate.ALLOW, Fate.APPROVE] * 6 + [Fate.ALLOW] * 4 + [Fate.FORBID, Fate.EDIT, Fate.DENY, Fate.REGRET]
_AMOUNTS = {Fate.ALLOW: 20, Fate.FORBID: 50_000}

# Each run asks for five small refunds, so the cap must deny one of them.
ALLOWED_IN_A_RUN = 4

RULES = [
    {"name": "small", "tools": ["refund"], "when": "args.amount <= 50", "level": "allow"},
    {"name": "large", "tools": ["refund"], "when": "args.amount > 50", "level": "review", "editable": True},
    {"name": "huge", "tools": ["refund"], "when": "args.amount > 10000", "level": "deny"},
    {
        "name": "few",
        "tools": ["refund"],
        "when": "args.amount <= 50",
        "over": {"per": ["run.key"], "max": ALLOWED_IN_A_RUN},
        "level": "deny",
    },
    # Never reached. Every run adds to this one total, which is checked at the end.
    {"name": "total", "tools": ["refund"], "over": {"sum": "args.amount", "max": 10**12}, "level": "deny"},
]


def run_key(runner: int, number: int) -> str:
    return f"{runner}.{number}"


def call_ids(key: str) -> list[str]:
    return [f"{key}.{place}" for place in range(CALLS_IN_A_RUN)]


def run_of(call_id: str) -> str:
    key, _, place = call_id.rpartition(".")
    return key if place.isdigit() else call_id


def forsaken(key: str) -> str:
    """The key, and the one call id, of a run that its runner walks away from."""
    return f"{key}.forsaken"


def fate(call_id: str) -> Fate:
    _, number, place = call_id.split(".")
    return _MIX[(int(number) * CALLS_IN_A_RUN + int(place)) % len(_MIX)] if place.isdigit() else Fate.IGNORE


def arguments(call_id: str) -> dict[str, Any]:
    return {"order": call_id, "amount": _AMOUNTS.get(fate(call_id), 500)}


def approved_arguments(call_id: str) -> dict[str, Any] | None:
    asked = arguments(call_id)
    if fate(call_id) == Fate.EDIT:
        return asked | {"amount": asked["amount"] - EDITED_BY}
    return asked if fate(call_id) in (Fate.ALLOW, Fate.APPROVE, Fate.REGRET) else None


def for_typescript() -> dict[str, Any]:
    """The same plan as data, for client-ts/test/storm-runner.ts."""
    return {
        "callsInARun": CALLS_IN_A_RUN,
        "amounts": [arguments(f"0.0.{place}")["amount"] for place in range(len(_MIX))],
        "forsakenAmount": arguments(forsaken("0.0"))["amount"],
        "forsakenSeconds": FORSAKEN_SECONDS,
        "waitSeconds": WAIT_SECONDS,
    }
