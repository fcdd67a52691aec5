"""Call ids that the Python client derives from a call, for callers that give none.

A derived id holds a digest of the call's arguments, so it must not let people test a guess at a secret among them.
The digest is either keyed with a seed that only the runner is told, or a plain hash, which people are never shown.
"""

import re

from core import crypto, strict_json
from runs.models import CallIdScheme, Run
from workspaces.models import Runner

PLAIN_ENDING = r":[0-9a-f]{20}:[0-9]+$"
_DERIVED = re.compile(r"(?P<tool>.+):(?P<keyed>auto-)?[0-9a-f]{20}:(?P<number>\d+)")


def seed(run: Run, runner: Runner) -> str:
    """What the runner derives ids from. A keyed seed is the same if the database loses the run and it is reopened."""
    if scheme_of_run(run) == CallIdScheme.PLAIN:
        return str(run.id)
    return crypto.digest("call id seed", strict_json.canonical(run.stable_names(runner)))


def scheme_of_run(run: Run) -> CallIdScheme:
    return CallIdScheme(run.call_id_scheme or CallIdScheme.PLAIN)


def scheme_of(call_id: str | None) -> CallIdScheme | None:
    """None for an id that its caller chose."""
    if match := _DERIVED.fullmatch(call_id or ""):
        return CallIdScheme.KEYED if match["keyed"] else CallIdScheme.PLAIN
    return None


def for_people(call_id: str | None) -> str | None:
    """The id as the audit log, the portal, webhooks and members' tokens show it."""
    match = _DERIVED.fullmatch(call_id or "")
    if not match or match["keyed"]:
        return call_id
    return f"{match['tool']}:hidden-{crypto.digest('shown call id', match[0].encode())[:20]}:{match['number']}"
