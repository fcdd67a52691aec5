"""How many of a coding agent's calls the coding starter sends to a reviewer.

    python -m benchmarks.reviews CALLS.jsonl [--this-run] [--list]

Each line of the file is a call: `run`, `project`, `cwd`, `tool` and `arguments`. Its project is laid out in a scratch
folder, and the call goes through the real hook to a real server. No command or tool is ever run. The reviewer accepts
the first prefix or folder that each request offers. A call that one covers would have been reviewed without it, so one
pass gives both figures. "The same arguments" is never accepted: placeholders in the calls would make it cover too much.
"""

import json
import multiprocessing
import os
from argparse import ArgumentParser
from collections import Counter
from contextlib import suppress
from importlib import import_module
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import django

from benchmarks.stack import Stack
from secondkey_client.cli.hook import main as main_of_hook
from workspaces import starters

# What the calls leave out, and the hook needs for a diff.
CONTENT = {
    "Write": {"content": "new\n"},
    "Edit": {"old_string": "old", "new_string": "new"},
    "MultiEdit": {"edits": [{"old_string": "old", "new_string": "new"}]},
}
USUAL_FILES = ["README.md", ".env", ".gitignore", ".git/HEAD", ".git/config"]


def laid_out(call: dict[str, Any], scratch: Path, homes: set[str]) -> dict[str, Any]:
    """The call, moved into the scratch folder, where its folders and its file now exist."""
    text = json.dumps(call)
    for home in homes:
        text = text.replace(home, f"{scratch}{home}")
    call = json.loads(text)
    call["arguments"] = CONTENT.get(call["tool"], {}) | call["arguments"]
    files = [Path(call["project"], name) for name in USUAL_FILES]
    if call["tool"] in ("Read", "Edit", "MultiEdit"):
        files.append(Path(call["cwd"], call["arguments"]["file_path"]))
    for folder in (Path(call["cwd"]), *(file.parent for file in files)):
        if folder.resolve().is_relative_to(scratch):
            with suppress(FileExistsError, NotADirectoryError):
                folder.mkdir(parents=True)
    for file in files:
        if file.resolve().is_relative_to(scratch) and file.parent.is_dir() and not file.exists():
            file.write_text("old\n")
    return call


class Session:
    """Claude Code and its reviewer."""

    def __init__(self, stack: Stack, *, this_run: bool) -> None:
        stack.run("apply", str(starters.path("coding")))
        self._this_run = this_run
        self._event, self._answer = stack.folder / "event.json", stack.folder / "answer.json"
        token = stack.run("token", "create", "--workspace", "coding", "--runner", "coding-agent")
        # The reviewer works in this process, as the API makes no standing approvals.
        os.environ.clear()
        os.environ.update(stack.environ, DJANGO_SETTINGS_MODULE="secondkey.settings")
        django.setup()
        os.environ["SECONDKEY_URL"], os.environ["SECONDKEY_TOKEN"] = f"http://127.0.0.1:{stack.port}", token
        os.environ["XDG_STATE_HOME"] = str(stack.folder / "state")
        for module in ("before", "after", "paths", "claude_code"):
            import_module(f"secondkey_client._hosts.{module}")

    def make(self, call: dict[str, Any], call_id: str) -> str:
        """`allowed`, `covered` or `reviewed`."""
        from approvals.models import ApprovalRequest

        requests = ApprovalRequest.objects.filter(call_id=call_id)
        hook = self._start_hook("PreToolUse", call, call_id)
        while hook.join(0.05) or hook.is_alive():
            if waiting := requests.filter(status="pending").first():
                self._approve(waiting)
        answer = json.loads(self._answer.read_text()).get("hookSpecificOutput", {})
        if answer.get("permissionDecision") == "deny":
            raise SystemExit(f"{call_id} was denied: {answer['permissionDecisionReason']}")
        self._start_hook("PostToolUse", call, call_id).join()
        return "allowed" if not answer else "covered" if requests.get().standing_id else "reviewed"

    def _start_hook(self, name: str, call: dict[str, Any], call_id: str) -> BaseProcess:
        """`secondkey-client hook`, forked from here: starting Python for each event would take most of the time."""
        event = {"hook_event_name": name, "session_id": f"run-{call['run']}", "tool_use_id": call_id}
        event |= {"cwd": call["cwd"], "tool_name": call["tool"], "tool_input": call["arguments"]}
        self._event.write_text(json.dumps(event))

        def run() -> None:
            os.environ["CLAUDE_PROJECT_DIR"] = call["project"]
            with self._event.open() as event, self._answer.open("w") as answer:
                os.dup2(event.fileno(), 0)
                os.dup2(answer.fileno(), 1)
                main_of_hook([])

        process = multiprocessing.get_context("fork").Process(target=run)
        process.start()
        return process

    def _approve(self, request: Any) -> None:
        from approvals.actions import decide, standing
        from approvals.queries import offers
        from approvals.states import Decision
        from workspaces.policy import snapshot

        policy, member = snapshot.current(request.workspace_id), request.workspace.members.get()
        if not (offer := next((each.key for each in offers.for_request(request, policy)), None)):
            decide.decide(request, Decision.APPROVE, by=member, digest=request.digest)
            return
        seconds = policy.workspace.standing_seconds
        standing.make(request, by=member, digest=request.digest, seconds=seconds, offer=offer, this_run=self._this_run)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("calls", type=Path)
    parser.add_argument("--this-run", action="store_true", help="keep each standing approval to its own run")
    parser.add_argument("--list", action="store_true", help="print each call's outcome")
    options = parser.parse_args()
    calls = [json.loads(line) for line in options.calls.read_text().splitlines() if line.strip()]
    # Such as /home/dev. Moving all of it keeps a project's neighbours beside it.
    homes = {str(Path(*Path(call["project"]).parts[:3])) for call in calls}
    counts: Counter[str] = Counter()
    with Stack(embedded=True, workers=1) as stack:
        session = Session(stack, this_run=options.this_run)
        for number, call in enumerate(calls, 1):
            outcome = session.make(laid_out(call, stack.folder.resolve() / "disk", homes), f"call-{number}")
            counts[outcome] += 1
            if options.list:
                print(outcome, call["tool"], json.dumps(call["arguments"]), flush=True)
    for label, count in [
        ("Reviewed", counts["reviewed"] + counts["covered"]),
        ("Reviewed, with standing approvals", counts["reviewed"]),
    ]:
        print(f"{label}: {count} of {len(calls)} ({count / len(calls):.1%})")


if __name__ == "__main__":
    main()
