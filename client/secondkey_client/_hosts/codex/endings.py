"""Works out how a call of Codex's ended. Its event leaves out a command's exit code, and a failed tool has no event."""

import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..._execution.receipts import Receipt
from .. import transcripts
from ..claims import Claim
from ..event import Turn
from ..receipts import failed, in_doubt, not_run

# Codex writes its transcript beside the hook, so a row may be a moment late.
_TRANSCRIPT_SECONDS = 2
_EXIT_CODE = re.compile(r"Exit code: (-?\d+)\n")
_STILL_RUNNING = re.compile(r"(?:.*\n){1,2}Process running with session ID")
_REFUSED = re.compile(
    r"(?:Command|Tool call) blocked by PreToolUse hook|exec_command failed.*?: CreateProcess \{ message: .Rejected\("
    r"|apply_patch verification failed|patch rejected|approval policy is \w+; reject|unable to locate image"
)


@dataclass
class _Log:
    """What the transcript says of one call."""

    #: Codex's own record of the finished call, with its `status`.
    item: dict[str, Any] = field(default_factory=dict)
    #: What the model was told. It is written after the call's PostToolUse hooks, if there are any.
    output: str | None = None

    @classmethod
    def of(cls, claim: Claim) -> "_Log":
        log = cls()
        for row in transcripts.rows(claim, holding=claim.call_id):
            with suppress(AttributeError, KeyError, TypeError):
                payload = row["payload"]
                if payload["type"] == "item_completed" and payload["item"].get("id") == claim.call_id:
                    log.item = payload["item"]
                elif payload["type"].endswith("_output") and payload["call_id"] == claim.call_id:
                    log.output = str(payload["output"])
        return log


def reported(claim: Claim, response: object, *, is_ephemeral: bool) -> Receipt:
    """The receipt of a call that got a PostToolUse. An ephemeral session keeps no transcript."""
    if not isinstance(response, str):
        return Receipt.of_return(response)
    is_logged = os.path.exists(claim.transcript or "")
    if claim.tool == "Bash" and is_logged:
        stop_at = time.monotonic() + _TRANSCRIPT_SECONDS
        while not (item := _Log.of(claim).item) and time.monotonic() < stop_at:
            time.sleep(0.05)
        if isinstance(code := item.get("exit_code"), int):
            return _of_exit_code(code, response)
    if claim.tool in ("Bash", "apply_patch") and (stated := _EXIT_CODE.match(response)):
        return _of_exit_code(int(stated[1]), response)
    if claim.tool == "Bash" and (is_logged or is_ephemeral):
        return in_doubt(f"The command ended, but Codex logged no exit code for it. {response}".strip())
    return Receipt.of_return(response)


def unreported(claim: Claim, event_name: str, turn: Turn) -> Receipt | None:
    """The receipt of a call that got none. None while the call may still be waiting or running."""
    log = _Log.of(claim)
    # A subagent works on after its parent's turn.
    is_turn_over = event_name == "SessionEnd" or (
        event_name in ("Stop", "SubagentStop", "Interrupt") and claim.prompt == turn.prompt
    )
    output = log.output or ""
    is_in_background = _STILL_RUNNING.match(output)
    if not is_turn_over and (log.output is None or is_in_background):
        return None
    status = log.item.get("status")
    if status == "declined" or _REFUSED.match(output):
        return not_run(f"Codex refused it. {output}")
    if isinstance(code := log.item.get("exit_code"), int):
        return _of_exit_code(code, str(log.item.get("aggregated_output", "")))
    if is_in_background:
        return Receipt("succeeded", {"note": "The command started, and was still running when the turn ended."})
    if status == "completed":
        return Receipt.of_return(output)
    if status == "failed":
        return failed(output or "The tool failed.")
    return in_doubt(f"Codex did not report how this call ended. {output}".strip())


def _of_exit_code(code: int, output: str) -> Receipt:
    if code < 0:
        return in_doubt(f"The command was stopped. {output}")
    return failed(f"Exit code {code}\n{output}") if code else Receipt.of_return(output)
