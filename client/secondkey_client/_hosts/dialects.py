"""Each host's event names and form of denial: all that the hook needs to say no when everything else has failed."""

from collections.abc import Callable

from .._base.record import Record

Answer = dict[str, object]


class Dialect(Record):
    #: As `--host` takes it, and a run's `runtime` gives it.
    name: str
    title: str
    #: The events before a call, which wait for the hook's decision.
    asking: tuple[str, ...]
    #: Those that report how a call ended.
    tool_ended: tuple[str, ...]
    #: Those that show that the host has moved on. A call that it refused or interrupted gets no event of its own.
    moved_on: tuple[str, ...]
    #: The answer that blocks a call, given the event's name and the reason.
    denial: Callable[[str, str], Answer]

    @property
    def events(self) -> tuple[str, ...]:
        return (*self.asking, *self.tool_ended, *self.moved_on)


def permission(event_name: str, decision: str, **fields: object) -> Answer:
    """A decision in the form that Claude Code and Codex share."""
    return {"hookSpecificOutput": {"hookEventName": event_name, "permissionDecision": decision, **fields}}


def _permission_denied(event_name: str, reason: str) -> Answer:
    return permission(event_name, "deny", permissionDecisionReason=reason)


CLAUDE_CODE = Dialect(
    name="claude-code",
    title="Claude Code",
    asking=("PreToolUse", "PreSkillShellCommand"),
    tool_ended=("PostToolUse", "PostToolUseFailure"),
    moved_on=("PostToolBatch", "Interrupt", "Stop", "SubagentStop", "UserPromptSubmit", "SessionEnd"),
    denial=_permission_denied,
)
CODEX = Dialect(
    name="codex",
    title="Codex",
    asking=("PreToolUse",),
    tool_ended=("PostToolUse",),
    moved_on=("Interrupt", "Stop", "SubagentStop", "UserPromptSubmit", "SessionEnd"),
    denial=_permission_denied,
)
GEMINI = Dialect(
    name="gemini",
    title="Gemini CLI",
    asking=("BeforeTool",),
    tool_ended=("AfterTool",),
    moved_on=("AfterAgent", "BeforeAgent", "SessionEnd"),
    denial=lambda _, reason: {"decision": "deny", "reason": reason},
)
DIALECTS = {each.name: each for each in (CLAUDE_CODE, CODEX, GEMINI)}

#: The field that marks `setup`'s trial event, and how the denial of that event ends if all is well.
CHECK_FIELD = "secondkey_check"
CHECK_PASSED = "It was a check, and the server accepts the hook's token."
