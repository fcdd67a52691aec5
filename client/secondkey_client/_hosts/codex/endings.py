"""Works out how a call of Codex's ended. Its event leaves out a command's exit code, and a failed tool has no event."""

import os
import re
import time
from contextlib import suppress
from typing import Any

from ..._execution.receipts import Receipt
from .. import transcripts
from ..claims import Claim
from ..event import Turn
from ..receipts import failed, in_doubt, not_run

# Codex writes its transcript beside the hook, so a row may be a moment late.
_TRANSCRIPT_SECONDS = 2
_EXIT_CODE = r"Exit code: (-?\d+)\n"
_STILL_RUNNING = r"(?:.*\n){1,2}Process running with session ID"
_REFUSED = (
    r"(?:Command|Tool call) blocked by PreToolUse hook|exec_command failed.*?: CreateProcess \{ message: .Rejected\("
    r"|apply_patch verification failed|patch rejected|approval policy is \w+; reject|unable to locate image"
)


class _Log:
    """What the transcript says of one call."""

    def __init__(self, claim: Claim) -> None:
        #: Codex's own record of the finished call, with its `status`.
        self.item: dict[str, Any] = {}
        #: What the model was told. It is written after the call's PostToolUse hooks, if there are any.
        self.output: str | None = None
        for row in transcripts.rows(claim, holding=claim.call_id):
            with suppress(AttributeError, KeyError, TypeError):
                payload = row["payload"]
                if payload["type"] == "item_completed" and payload["item"].get("id") == claim.call_id:
                    self.item = payload["item"]
                elif payload["type"].endswith("_output") and payload["call_id"] == claim.call_id:
                    self.output = str(payload["output"])

    @property
    def exit_code(self) -> int | None:
        code = self.item.get("exit_code")
        return code if isinstance(code, int) else None


def reported(claim: Claim, response: object) -> Receipt:
    """The receipt of a call that got a PostToolUse. A command gets one whatever its exit code."""
    # A command's response is its own output, so nothing in it can be taken for its exit code.
    if claim.tool == "Bash":
        if (code := _logged_exit_code(claim)) is not None:
            return _of_exit_code(code, response)
        return in_doubt(f"The command ended, but Codex logged no exit code for it. {response or ''}".strip())
    if claim.tool == "apply_patch" and (stated := re.match(_EXIT_CODE, str(response))):
        return _of_exit_code(int(stated[1]), response)
    return Receipt.of_return(response)


def unreported(claim: Claim, event_name: str, turn: Turn) -> Receipt | None:
    """The receipt of a call that got none. None while the call may still be waiting or running."""
    log = _Log(claim)
    output = log.output or ""
    if re.match(_STILL_RUNNING, output):
        # A command in the background outlives its turn. During a turn, its own PostToolUse may be on its way.
        is_over = log.exit_code is not None and event_name != "PostToolUse"
    else:
        # By the turn's id, as a subagent works on after its parent's turn.
        is_turn_over = event_name in ("Stop", "SubagentStop", "Interrupt") and claim.prompt == turn.prompt
        is_over = is_turn_over or log.output is not None
    if not is_over and event_name != "SessionEnd":
        return None
    status = log.item.get("status")
    if status == "declined" or re.match(_REFUSED, output):
        return not_run(f"Codex refused it. {output}")
    if log.exit_code is not None:
        return _of_exit_code(log.exit_code, log.item.get("aggregated_output", ""))
    # Only an exit code shows that a command succeeded, unless Codex applied it as a patch.
    if status == "completed" and (claim.tool != "Bash" or log.item.get("type") == "FileChange"):
        return Receipt.of_return(output)
    if status == "failed":
        return failed(output or "The tool failed.")
    return in_doubt(f"Codex did not report how this call ended. {output}".strip())


def _logged_exit_code(claim: Claim) -> int | None:
    # An ephemeral session keeps no transcript.
    if not os.path.exists(claim.transcript or ""):
        return None
    stop_at = time.monotonic() + _TRANSCRIPT_SECONDS
    while not (log := _Log(claim)).item and time.monotonic() < stop_at:
        time.sleep(0.05)
    return log.exit_code


def _of_exit_code(code: int, output: object) -> Receipt:
    if code < 0:
        return in_doubt(f"The command was stopped. {output}")
    return failed(f"Exit code {code}\n{output}") if code else Receipt.of_return(output)
