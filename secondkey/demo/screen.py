"""What the demo prints."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from secondkey_client import Outcome

BOLD, DIM, RED, GREEN, YELLOW, CYAN = "1", "2", "31", "32", "33", "36"
_TOOL_WIDTH = len("create_work_order")
_WORD_WIDTH = len("cancelled")


class Screen:
    def __init__(self) -> None:
        self._colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        self._waiting = 0

    def welcome(self, *, url: str, email: str, password: str, files: Path) -> None:
        self._say("", f"{self._paint('Secondkey demo', BOLD)}: an agent asks, and you decide.", "")
        self._say(
            f"  Portal    {self._paint(url, CYAN)}",
            f"  Email     {self._paint(email, BOLD)}",
            f"  Password  {self._paint(password, BOLD)}",
            f"  Files     {files}",
            "",
            self._paint("It all lives in a scratch folder, which is removed when you press Ctrl-C.", DIM),
        )

    def task(self, prompt: str) -> None:
        self._say("", self._paint("The agent's task", BOLD), f"  {prompt}", "")

    def allowed(self, outcome: Outcome, finding: str) -> None:
        self._call("done", GREEN, outcome, "Policy allows it, so it ran at once.", finding)

    def waiting(self, outcome: Outcome) -> None:
        self._call("waiting", YELLOW, outcome, "Needs your decision.", self._paint(outcome.url, CYAN))
        self._waiting += 1
        if self._waiting == 2:
            self._say("", f"{self._paint('Your turn.', BOLD)} Sign in, approve one call and deny the other.", "")

    def ended(self, outcome: Outcome) -> None:
        if outcome.ok:
            self._call("done", GREEN, outcome, f"Approved, and run once. {outcome.result}")
        elif outcome.code == "approval_denied":
            self._call("denied", RED, outcome, "Not run. The agent is told:", outcome.message)
        else:
            self._call(outcome.status, RED, outcome, outcome.message)

    def report(self, outcomes: Sequence[Outcome], files: Sequence[str]) -> None:
        self._say("", self._paint("The agent's report", BOLD))
        for outcome in outcomes:
            status = self._paint(outcome.status, GREEN if outcome.ok else RED)
            reason = f": {outcome.reason}" if outcome.status == "denied" and outcome.reason else ""
            self._say(f"  {outcome.tool:<{_TOOL_WIDTH}}  {status}{reason}")
        self._say(f"  {'Files now':<{_TOOL_WIDTH}}  {', '.join(files)}")

    def failed(self, error: Exception) -> None:
        self._say("", f"{self._paint('The agent stopped:', RED)} {error}")

    def idle(self, url: str) -> None:
        self._say("", f"The portal stays up at {self._paint(url, CYAN)}, with the policy under /admin/.")
        self._say("To gate an agent of your own, see docs/reference/client.md. Ctrl-C ends the demo.")
        self._say("", f"To try a signed approval, add a passkey at {self._paint(f'{url}/accounts/passkeys/', CYAN)}")

    def confirmed(self, fingerprint: str) -> None:
        self._say("", f"The demo has confirmed your passkey {fingerprint}. In real use, another admin does that.", "")

    def goodbye(self) -> None:
        self._say("", "The demo has stopped, and its scratch folder is gone.")

    def _call(self, word: str, colour: str, outcome: Outcome, summary: str, *details: str) -> None:
        self._say(
            f"  {self._paint(word.ljust(_WORD_WIDTH), colour)} {outcome.tool:<{_TOOL_WIDTH}}  {summary}",
            *(f"  {'':<{_WORD_WIDTH}} {detail}" for detail in details),
        )

    def _paint(self, text: str, colour: str) -> str:
        return f"\x1b[{colour}m{text}\x1b[0m" if self._colour else text

    def _say(self, *lines: str) -> None:
        encoding = sys.stdout.encoding  # a reviewer's reason may hold what this terminal cannot show
        with suppress(OSError):  # the terminal has gone
            print("\n".join(lines).encode(encoding, "replace").decode(encoding), flush=True)
