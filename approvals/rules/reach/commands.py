"""The pattern "commands that start with `uv run pytest`", for an argument whose format is `shell`.

It covers only a plain line: simple commands joined by `&&`, `||`, `;`, `|` or line breaks. Each of them must start with
one of the prefixes, or be allowed alone.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from approvals.content.calls import Call
from approvals.rules.reach.candidate import HARMLESS, Candidate, without
from core import crypto, strict_json
from workspaces.models import Level
from workspaces.policy import paths, questions, shell
from workspaces.policy.errors import CannotEvaluate
from workspaces.policy.evaluation import Evaluation, evaluate
from workspaces.policy.shell import Command

KIND = "commands"

# Policy is asked about each command in each folder that it may run in, and these limits bound that work.
_MOST_CHARACTERS = 20_000
_MOST_QUESTIONS = 32
_IGNORED_BETWEEN_COMMANDS = re.compile(r"#[^\n]*|\\\n|[ \t]+")
_JOINTS = re.compile(r"(?:&&|\|\||[;|])?\n*")
# These change what later commands of the line mean.
_CHANGE_THE_SHELL = {
    *("export", "declare", "typeset", "local", "readonly", "unset", "read", "set", "shopt", "alias", "hash"),
    *("source", ".", "eval", "exec", "trap", "cd", "pushd", "popd"),
}
# With any arguments after it, one of these could destroy or send anything, so it is never offered as a prefix.
_TOO_BROAD = {
    *("rm", "shred", "dd", "truncate", "mv", "ln", "chmod", "chown", "kill", "pkill", "killall"),
    *("curl", "wget", "nc", "scp", "rsync"),
}


@dataclass(frozen=True)
class _Part:
    """One command of a line."""

    line: Candidate
    command: Command
    #: It as a call of its own, in each folder that it may run in.
    calls: list[Call]

    def is_allowed(self) -> bool:
        return all(each.level == Level.ALLOW and not each.violation for each in self._alone()) and self._is_counted()

    def needs_no_more_than(self, whole: Evaluation) -> bool:
        """A rule that looks only at the start of a line must not be escaped by putting `ls &&` in front."""
        return self._is_counted() and all(
            each.level in (Level.ALLOW, Level.NOTIFY) or (each.allows_standing and each.verdict == whole.verdict)
            for each in self._alone()
        )

    def _alone(self) -> Iterator[Evaluation]:
        return (evaluate(self.line.policy, self.line.facts(call)) for call in self.calls)

    def _is_counted(self) -> bool:
        """Whether each remembering rule that is about this command was also weighed for the whole line."""

        def rules(call: Call) -> set[str]:
            about = questions.about(self.line.policy, self.line.facts(call))
            return {each.rule.name for each in about if not each.rule.observe}

        return all(rules(call) <= rules(self.line.call) for call in self.calls)


def argument(candidate: Candidate) -> str | None:
    """The name of the call's one command line."""
    names = candidate.arguments_of_format("shell")
    return names[0] if len(names) == 1 and isinstance(candidate.call.arguments[names[0]], str) else None


def fixed(candidate: Candidate) -> Any:
    """What must be the same in every covered call."""
    call, name = candidate.call, argument(candidate)
    return name and [name, without(candidate.arguments_except(HARMLESS), [name]), call.identifying_scope]


def propose(candidate: Candidate, evaluation: Evaluation) -> list[dict[str, Any]]:
    """The pattern with a prefix for each command that needs the review, if that would cover the call."""
    prefixes: dict[tuple[str, ...], dict[str, Any]] = {}
    for place, part in enumerate(_parts(candidate)):
        if part.is_allowed():
            continue
        prefix = part.command.prefix
        if not prefix or _names(part.command) & _TOO_BROAD:
            return []
        prefixes.setdefault(prefix, {"command": place, "words": len(prefix), "digest": _digest(prefix)})
    pattern = {"kind": KIND, "prefixes": list(prefixes.values())}
    return [pattern] if includes(pattern, candidate, evaluation) else []


def includes(pattern: dict[str, Any], candidate: Candidate, evaluation: Evaluation) -> bool:
    parts = _parts(candidate)
    granted = [any(_starts_with(part.command, prefix) for prefix in pattern["prefixes"]) for part in parts]
    return any(granted) and all(
        part.needs_no_more_than(evaluation) if is_granted else part.is_allowed()
        for part, is_granted in zip(parts, granted, strict=True)
    )


def prefixes(pattern: dict[str, Any], arguments: dict[str, Any]) -> list[list[str]]:
    """The words of each prefix, read from the arguments of the reviewed call. Empty if they cannot be found."""
    for text in (value for value in arguments.values() if isinstance(value, str)):
        try:
            line = shell.parse(text).simple_commands
            found = [
                [word.text for word in line[each["command"]].words[: each["words"]]] for each in pattern["prefixes"]
            ]
        except (CannotEvaluate, IndexError):
            continue
        if list(map(_digest, found)) == [each["digest"] for each in pattern["prefixes"]]:
            return found
    return []


def _starts_with(command: Command, prefix: dict[str, Any]) -> bool:
    words = command.words[: prefix["words"]]
    return (
        # Without a prefix of its own, the rest of its words turn it into a launcher, as `-exec` does to `find`.
        command.prefix is not None
        and all(word.literal for word in words)
        and _digest([word.text for word in words]) == prefix["digest"]
        and all(word.literal or word.glob for word in command.words)
        and not any(each.variables for each in command.with_launched())
        and not any("<" in each.operator for each in command.redirections)
    )


def _digest(words: Sequence[str]) -> str:
    return crypto.digest("standing prefix", strict_json.canonical(list(words)))


def _parts(candidate: Candidate) -> list[_Part]:
    """The commands of a plain line that stays in its place. Any other line has none."""
    call, name = candidate.call, argument(candidate)
    if not name or len(text := call.arguments[name]) > _MOST_CHARACTERS:
        return []
    try:
        commands = shell.parse(text, call.scope.get("cwd")).simple_commands
        folders = _folders(commands, _joints(text, commands), call.scope)
    except CannotEvaluate:
        return []

    def alone(command: Command, folder: str) -> Call:
        arguments = {**call.arguments, name: text[slice(*command.span)]}
        scope = {**call.scope, "cwd": folder} if "cwd" in call.scope else call.scope
        return replace(call, arguments=arguments, scope=scope)

    return [
        _Part(candidate, command, [alone(command, folder) for folder in possible])
        for command, possible in zip(commands, folders, strict=True)
    ]


def _joints(text: str, commands: Sequence[Command]) -> list[str]:
    """The operator after each command. Raises CannotEvaluate unless the line is plain."""
    edges = [0, *(edge for command in commands for edge in command.span), len(text)]
    gaps = [
        _IGNORED_BETWEEN_COMMANDS.sub("", text[start:end]) for start, end in zip(edges[::2], edges[1::2], strict=True)
    ]
    # A substitution's commands lie inside another's span. Loops, groups and here-documents leave text in the gaps.
    if edges != sorted(edges) or not all(map(_JOINTS.fullmatch, gaps)) or not all(map(_is_plain, commands)):
        raise CannotEvaluate("the line is not plain")
    return [gap.strip() for gap in gaps[1:]]


def _is_plain(command: Command) -> bool:
    if not command.words or command.variables or any(each.leaves_the_line for each in command.redirections):
        return False
    return _is_cd(command) or not _names(command) & _CHANGE_THE_SHELL


def _names(command: Command) -> set[str]:
    """Its program, and those that it launches."""
    return {posixpath.basename(each.words[0].text) for each in command.with_launched() if each.words}


def _is_cd(command: Command) -> bool:
    words = command.words
    return len(words) == 2 and words[0].text == "cd" and words[1].literal and not words[1].text.startswith("-")


def _folders(commands: Sequence[Command], joints: list[str], scope: dict[str, str]) -> list[list[str]]:
    """Where each command may run. Raises CannotEvaluate if a `cd` may leave the project, or else the first folder."""
    possible = [scope.get("cwd", ".")]
    place, found = scope.get("project", possible[0]), []
    for index, command in enumerate(commands):
        found.append(possible)
        if sum(map(len, found)) > _MOST_QUESTIONS:
            raise CannotEvaluate("the line is too long")
        if _is_cd(command):
            target = paths.normalize(command.words[1].text)
            moved = [paths.normalize(posixpath.join(folder, target)) for folder in possible]
            # The hook does not say which word leads where, so any of them could be this one.
            reached = [*moved, *scope.get("leads_to", "").splitlines()]
            if "unresolved" in scope or not all(paths.within(each, place) for each in reached):
                raise CannotEvaluate("a `cd` may leave the place")
            # A `cd` can fail, be skipped, or run in a pipe's subshell.
            is_certain = set(joints[:-1]) <= {"&&", "|"} and "|" not in joints[max(index - 1, 0) : index + 1]
            possible = moved if is_certain else list(dict.fromkeys([*possible, *moved]))
    return found
