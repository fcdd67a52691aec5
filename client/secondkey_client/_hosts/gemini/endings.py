"""Works out how a call of Gemini CLI's ended."""

import re
from contextlib import suppress

from ..._base.json import digest
from ..._execution.receipts import Receipt
from .. import transcripts
from ..claims import Claim
from ..receipts import failed, in_doubt, not_run

_NOT_REPORTED = "Gemini CLI did not report how this call ended."
# The lines that Gemini CLI puts after a command's output. It leaves out an exit code of 0.
_TRAILER = (
    r"(?:\nExit Code: (?P<code>-?\d+))?(?P<signal>\nSignal: \w+)?(?:\nBackground PIDs: .*)?"
    r"(?:\nProcess Group PGID: .*)?(?:\n</untrusted_context>)?\s*\Z"
)
_CANCELLED = r"(?:<untrusted_context>\n)?Command was (?:automatically )?cancelled"
_IN_BACKGROUND = r"(?:<untrusted_context>\n)?Command (?:moved to|is running in) background"
_REFUSED = (
    r"\[Operation Cancelled\] Reason: User denied|Tool execution (?:blocked|denied by policy)"
    r'|Tool execution for "[^"]*" (?:denied by policy|requires user confirmation)'
)


def reported(claim: Claim, response: object, *, asked_for_background: bool) -> Receipt:
    """The receipt of a call that got an AfterTool, which also follows a failure."""
    is_command = claim.tool == "run_shell_command"
    if not isinstance(response, dict):
        return in_doubt(_NOT_REPORTED) if is_command or response is None else Receipt.of_return(response)
    content = response.get("llmContent")
    output = content if is_command and isinstance(content, str) else ""
    trailer = re.search(_TRAILER, output[-1000:])
    if re.match(_CANCELLED, output) or (trailer and trailer["signal"]):
        return in_doubt(output)
    if error := response.get("error"):
        return failed(str(error.get("message", error) if isinstance(error, dict) else error))
    if trailer and int(trailer["code"] or 0):
        return failed(f"Exit code {trailer['code']}\n{output}")
    # The user can send a command to the background, and no event tells of its end.
    if is_command and (not output or (re.match(_IN_BACKGROUND, output) and not asked_for_background)):
        return in_doubt(f"{_NOT_REPORTED} {output}".strip())
    return Receipt.of_return(response)


def unreported(claim: Claim, is_turn_over: bool) -> Receipt | None:
    """The receipt of a call that got none. None while the call may still be waiting or running."""
    errors = _logged_errors(claim)
    # Identical calls cannot be told apart, so this one was refused only if all were.
    if errors and all(re.match(_REFUSED, error) for error in errors):
        return not_run(f"Gemini CLI refused it. {errors[0]}")
    return in_doubt(_NOT_REPORTED) if is_turn_over else None


def _logged_errors(claim: Claim) -> list[str]:
    """The error of each identical call in the transcript, or an empty string. A later row replaces an earlier one."""
    errors = {}
    for row in transcripts.rows(claim, holding="toolCalls"):
        with suppress(AttributeError, KeyError, TypeError):
            for call in row["toolCalls"]:
                if call["name"] == claim.tool and digest(call["args"]) in (claim.arguments, claim.replaced):
                    errors[call["id"]] = ""
                    with suppress(LookupError, TypeError):
                        errors[call["id"]] = str(call["result"][0]["functionResponse"]["response"]["error"])
    return list(errors.values())
