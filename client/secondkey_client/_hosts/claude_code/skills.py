"""Infers how a skill's inline shell command ended. Claude Code reports only whether the whole skill loaded.

It first asks about each of the skill's commands, and then runs together those that no hook denied. If its own
permissions refuse one, it runs none.
"""

import re

from ..._base.json import digest
from ..._base.redaction import safe_error
from ..._execution.receipts import Receipt
from ..claims import Claim
from ..receipts import in_doubt, not_run

ERROR_PREFIX = "Shell command "
_REFUSED = "Shell command permission check failed"
_FAILED = r'(?s)Shell command failed for pattern "(?:!`([^`]*)`|```!(.*?)```)"'


def loader_of(claim: Claim) -> str | None:
    """The id of the tool call that loaded the skill. Where the user typed the skill's name, no call has that id."""
    return claim.call_id.rpartition(":")[0] if claim.inline_command else None


def receipt(claim: Claim, load_error: str | None) -> Receipt:
    if load_error is None:
        return Receipt("succeeded", {"note": "The skill loaded. Claude Code does not report this command's output."})
    if load_error.startswith(_REFUSED):
        return not_run(f"Claude Code refused the skill. {load_error}")
    failed = re.match(_FAILED, load_error)
    if failed and digest((failed[1] or failed[2] or "").strip()) == claim.inline_command:
        return Receipt("failed", {"error": safe_error(load_error)})
    return in_doubt(f"The skill did not load, and Claude Code does not say how this command ended. {load_error}")
