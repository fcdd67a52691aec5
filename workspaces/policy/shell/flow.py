"""Follows a line's lists, loops and branches, to know each command's working folder and variables."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from workspaces.policy.errors import CannotEvaluate
from workspaces.policy.shell import paths, syntax, variables
from workspaces.policy.shell.commands import Folders, Setting, describe, merge, redirection
from workspaces.policy.shell.limits import Budget, TooComplex
from workspaces.policy.shell.results import Command
from workspaces.policy.shell.tokens import Substitution, Text, Token, Variable, tokenize, unsupported
from workspaces.policy.shell.usage import Launch, Usage
from workspaces.policy.shell.words import Variables, Word, expand

_MAX_FOLDERS = 8
# Entries in the log of changes, beside the names of variables.
_FOLDER = "the folder"
_EVERYTHING = "everything"


@dataclass(frozen=True, slots=True)
class _State:
    folders: Folders  # where the shell may be: a `cd` can fail. Empty after `exit`.
    variables: Variables

    def __or__(self, other: "_State") -> "_State":
        if self is other or not other.folders:
            return self
        if not self.folders:
            return other
        folders = tuple(dict.fromkeys(self.folders + other.folders))
        shared = {
            name: value if value is other.variables[name] else None
            for name, value in self.variables.items()
            if name in other.variables
        }
        return _State(folders if len(folders) <= _MAX_FOLDERS else (None,), shared)


_UNKNOWN = _State((None,), {})
# The state if a command succeeds, and if it fails.
_Outcome = tuple[_State, _State]


def follow(text: str, folders: Folders, budget: Budget) -> list[Command]:
    walk = _Walk(text, budget)
    walk.run(syntax.group(text, tokenize(text, budget), budget), _State(folders, {}))
    return [walk.commands[span] for span in sorted(walk.commands)]


class _Walk:
    def __init__(self, text: str, budget: Budget) -> None:
        self.text, self.budget = text, budget
        self.commands: dict[tuple[int, int], Command] = {}
        self.changes: list[str] = []

    def run(self, node: syntax.Node, state: _State) -> _Outcome:
        self.budget.spend(1 + len(state.variables) // 8)
        match node:
            case syntax.Simple():
                return self._simple(node, state)
            case syntax.Sequence():
                passed = failed = state
                for each in node.nodes:
                    passed, failed = self.run(each, passed | failed)
                return passed, failed
            case syntax.AndOr():
                passed, failed = self.run(node.first, state)
                for operator, each in node.rest:
                    then = self.run(each, passed if operator == "&&" else failed)
                    passed, failed = (then[0], failed | then[1]) if operator == "&&" else (passed | then[0], then[1])
                return passed, failed
            case syntax.Not():
                passed, failed = self.run(node.node, state)
                return failed, passed
        with self.budget.nested():
            after = self._compound(node, state)
        return after if isinstance(after, tuple) else (after, after)

    def _compound(self, node: syntax.Node, state: _State) -> _State | _Outcome:
        match node:
            case syntax.Redirected():
                self._simple(node.redirects, state)
                passed, failed = self.run(node.node, state)
                return passed, failed | state
            case syntax.If():
                after = _State((), {})
                for condition, body in node.branches:
                    passed, state = self.run(condition, state)
                    after |= self._either_way(body, passed)
                return after | self._either_way(node.otherwise, state)
            case syntax.While():
                return self._loop(state, lambda state: self.run(node.body, self.run(node.condition, state)[0]))
            case syntax.For():
                return self._for(node, state)
            case syntax.Case():
                self._header(node, node.words, state, [])
                after = state
                for body in node.bodies:
                    after |= self._either_way(body, state)
                return after
            case syntax.Subshells():
                for each in node.nodes:
                    self._subshell(each, state)
        return state

    def _either_way(self, node: syntax.Node, state: _State) -> _State:
        passed, failed = self.run(node, state)
        return passed | failed

    def _subshell(self, node: syntax.Node, state: _State) -> None:
        logged = len(self.changes)
        self.run(node, state)
        del self.changes[logged:]

    def _loop(self, state: _State, body: Callable[[_State], object], own: str = "") -> _State:
        """Whatever one round changes is unknown in the next, and after the loop."""
        logged = len(self.changes)
        body(state)
        changed = set(self.changes[logged:]) - {own}
        if not changed:
            return state
        kept = {name: None if name in changed else value for name, value in state.variables.items()}
        state = _UNKNOWN if _EVERYTHING in changed else _State((None,) if _FOLDER in changed else state.folders, kept)
        body(state)
        return state

    def _for(self, node: syntax.For, state: _State) -> _State:
        items: list[Word | None] = [*self._header(node, node.items, state, [node.name])]

        def rounds(state: _State) -> None:
            for item in items or [None]:
                self.run(node.body, _State(state.folders, {**state.variables, node.name: item}))

        after = self._loop(state, rounds, node.name)
        self.changes.append(node.name)
        return _State(after.folders, {name: value for name, value in after.variables.items() if name != node.name})

    def _header(
        self, node: syntax.For | syntax.Case, tokens: list[Token], state: _State, names: list[str]
    ) -> list[Word]:
        """Expand the words after `for` or `case`. They are recorded as a command only if they matter to a verdict."""
        if any(map(variables.changes_the_shell, names)):
            raise unsupported("an assignment that changes how Bash works")
        words = self._expand(tokens, state)
        settings = [Setting(name, None) for name in names]
        command = describe((node.start, node.end), [], settings, [], state.folders, self.budget, self._script)[0]
        if (uses_secret := _uses_environment(tokens, state)) or not command.read_only:
            self._record(replace(command, prints_environment=uses_secret))
        return words

    def _expand(self, tokens: Iterable[Token], state: _State) -> list[Word]:
        words = []
        for token in tokens:
            for part in token.parts:
                if isinstance(part, Substitution):
                    with self.budget.nested():
                        self._subshell(syntax.group(self.text, part.tokens, self.budget), state)
            words += expand(self.text, token, state.variables, self.budget)
        return words

    def _simple(self, node: syntax.Simple, state: _State) -> _Outcome:
        words = self._expand(self._with_exported_values_quoted(node.words), state)
        settings, assigned = [], state
        for token in node.assignments:
            settings.append(setting := self._setting(token, assigned))
            assigned = _State(state.folders, {**assigned.variables, setting.name: setting.value})
        # Whether a redirection sees the assignments beside it depends on there being a command.
        unsure = state | assigned
        redirections = [
            redirection(each, self._expand([] if each.target.operator else [each.target], unsure))
            for each in node.redirects
        ]
        span = node.start, node.end
        command, usage = describe(span, words, settings, redirections, state.folders, self.budget, self._script)
        tokens = [*node.assignments, *node.words, *(each.target for each in node.redirects)]
        self._record(replace(command, prints_environment=True) if _uses_environment(tokens, state) else command)

        self.changes += [setting.name for setting in settings]
        if not words:
            if any(variables.changes_the_shell(setting.name) for setting in settings):
                raise unsupported("an assignment that changes how Bash works")
            return (unsure, unsure) if node.redirects else (assigned, assigned)
        return self._after(command, usage, unsure)

    def _with_exported_values_quoted(self, tokens: list[Token]) -> list[Token]:
        """Bash does not split the `$x` in `export a=$x`."""
        if not tokens or self.text[tokens[0].start : tokens[0].end] != "export":
            return tokens
        return [
            replace(
                token, parts=[part if isinstance(part, Text) else replace(part, quoted=True) for part in token.parts]
            )
            if syntax.ASSIGNMENT.match(self.text, token.start)
            and "{" not in self.text[token.start : token.end].replace("${", "")
            else token
            for token in tokens
        ]

    def _setting(self, token: Token, state: _State) -> Setting:
        source = self.text[token.start : token.end]
        name, _, _ = source.partition("=")
        # An assignment's value is not split, globbed or brace-expanded: it is as if quoted, but for `~`.
        has_tilde = any(isinstance(part, Text) and not part.quoted and "~" in part.text for part in token.parts)
        quoted = replace(token, parts=[replace(part, quoted=True) for part in token.parts])
        [word] = self._expand([quoted], state)
        if word.value is None or has_tilde or name.endswith("+"):
            return Setting(name.removesuffix("+"), None)
        return Setting(name, word.with_value(word.value[len(name) + 1 :]))

    def _after(self, command: Command, usage: Usage, state: _State) -> _Outcome:
        program, arguments = command.words[0].value, command.words[1:]
        if program == "cd":
            self.changes.append(_FOLDER)
            target = arguments[0].value if len(arguments) == 1 and not command.variables else None
            known = target is not None and not target.startswith("-")
            folders = tuple(paths.absolute(target or ".", each) if known else None for each in state.folders)
            for folder in folders:
                self.budget.spend_on(folder or "")
            # A failed write of the new folder's name, as after `cd -`, fails a `cd` that has moved.
            moved = _State(folders, state.variables)
            return moved, state if known else state | moved
        if program == "exit" and len(arguments) < 2 and command.read_only and not command.redirections:
            ended = _State((), {}) if all(word.literal and word.text.isdecimal() for word in arguments) else state
            return ended, ended
        in_shell = usage.row is not None and usage.row.in_shell
        if program is None or (in_shell and (command.hides_commands or _may_change_state(command))):
            self.changes.append(_EVERYTHING)
            return _UNKNOWN, _UNKNOWN
        if usage.sets or program == "read":
            names = [word.start.partition("=")[0] for word in usage.sets] + ["REPLY"]
            self.changes += names
            forgotten = _State(state.folders, {k: v for k, v in state.variables.items() if k not in names})
            return _State(state.folders, {**state.variables, **dict.fromkeys(names)}), forgotten
        return state, state

    def _script(self, launch: Launch, folders: Folders) -> list[Command] | None:
        """The commands of `sh -c SCRIPT` and the like, or None if they cannot be known."""
        if not all(word.literal for word in launch.words):
            return None
        script = " ".join(word.text for word in launch.words)
        try:
            commands = follow(script, folders, self.budget)
        except TooComplex:
            raise
        except CannotEvaluate:
            return None
        return [_placed(command, (launch.words[0].span[0], launch.words[-1].span[1])) for command in commands]

    def _record(self, command: Command) -> None:
        earlier = self.commands.get(command.span)
        if earlier:
            self.budget.spend((len(earlier.reads) + len(earlier.writes) + len(earlier.launches)) // 8)
        self.commands[command.span] = merge(earlier, command) if earlier else command


def _may_change_state(command: Command) -> bool:
    """For a builtin that runs other commands in this shell, such as `command cd x`, or a script, as `source` does."""
    if command.words[0].value in ("source", ".", "pushd", "popd", "eval", "trap"):
        return True
    builtins = ("cd", "read", "export", "unset", "source", ".", "pushd", "popd", "eval", "trap")
    return any(
        each.hides_commands or each.variables or each.words[0].value in builtins
        for launched in command.launches
        for each in launched.with_launched()
        if each.words
    )


def _uses_environment(tokens: list[Token], state: _State) -> bool:
    return any(
        isinstance(part, Variable) and part.name not in state.variables and variables.may_be_secret(part.name)
        for token in tokens
        for part in token.parts
    )


def _placed(command: Command, span: tuple[int, int]) -> Command:
    """Quoting moves a script's characters, so all that is in it gets the span of the whole script."""
    return replace(
        command,
        span=span,
        words=tuple(replace(word, span=span) for word in command.words),
        redirections=tuple(
            replace(each, span=span, target=each.target and replace(each.target, span=span))
            for each in command.redirections
        ),
        launches=tuple(_placed(each, span) for each in command.launches),
    )
