"""Reading `approve`, `deny` and `reject` from a message's text."""

import re
from dataclasses import dataclass

from approvals.states import Decision

_COMMAND = re.compile(
    r"(?:/(?P<command>approve|deny|reject)(?:@\w+)?|(?P<word>approve|deny|reject))[.!]?"
    r"(?:\s+(?:(?P<whole>[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12})|(?P<short>[0-9a-f]{8}(?:-[0-9a-f]{4})?)))?"
    r"(?:[\s:,]+(?P<words>.*))?",
    re.IGNORECASE | re.DOTALL | re.ASCII,
)


@dataclass(frozen=True)
class Command:
    decision: Decision
    # The hex digits that the request's id starts with: none, 8 or all 32.
    id_prefix: str
    # The id as a card shows it, if it was typed that way. After an edit it also names the version.
    short_id: str
    words: str


def parse(text: str) -> Command | None:
    if not (found := _COMMAND.fullmatch(text.strip())):
        return None
    decision = Decision.APPROVE if (found["command"] or found["word"]).lower() == "approve" else Decision.DENY
    whole, short = (found["whole"] or "").lower().replace("-", ""), (found["short"] or "").lower()
    return Command(decision, whole or short[:8], short, found["words"] or "")
