"""Describes one simple command, from its expanded words, its variables and its redirections."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from workspaces.policy.shell import paths, syntax, variables
from workspaces.policy.shell.arguments import interpret
from workspaces.policy.shell.limits import Budget
from workspaces.policy.shell.paths import Path
from workspaces.policy.shell.results import Command, Redirection
from workspaces.policy.shell.table import Kind
from workspaces.policy.shell.tokens import unsupported
from workspaces.policy.shell.usage import Launch, Usage
from workspaces.policy.shell.words import Span, Word

# The folders that a command may run in. None is one that is not known.
Folders = tuple[str | None, ...]
ScriptReader = Callable[[Launch, Folders], list[Command] | None]

_BASH_SOCKETS = ("/dev/tcp/", "/dev/udp/")
_GAWK_SOCKETS = "/inet"


@dataclass(frozen=True, slots=True)
class Setting:
    name: str
    value: Word | None


def redirection(node: syntax.Redirect, words: list[Word]) -> Redirection:
    operator, span = node.operator.operator, (node.start, node.target.end)
    if not words:
        return Redirection(span, node.descriptor + operator, None, False)
    target = words[0] if len(words) == 1 else words[0].unknown()
    if operator == ">&":
        # Any other word is a file's name, which Bash expands a second time.
        if not (target.literal and target.text in ("1", "2")):
            raise unsupported("a redirection of an unusual file descriptor")
        leaves = False
    elif "<" in operator:
        leaves = operator == "<" and _may_connect(target)
    else:
        leaves = not paths.is_stream(target, writing=True)
    return Redirection(span, node.descriptor + operator, target, leaves)


def _may_connect(target: Word) -> bool:
    if target.value is not None or target.pattern:
        return (target.pattern or target.start).startswith(_BASH_SOCKETS)
    return any(target.start.startswith(socket) or socket.startswith(target.start) for socket in _BASH_SOCKETS)


def describe(
    span: Span,
    words: list[Word],
    settings: list[Setting],
    redirections: list[Redirection],
    folders: Folders,
    budget: Budget,
    read_script: ScriptReader,
) -> tuple[Command, Usage]:
    budget.spend(len(words))
    usage = interpret(words) if words else Usage()
    _check_variables(usage, words, settings)
    outside = inside = folders or (None,)
    for word in usage.folders:
        inside = tuple(None if word.value is None else paths.absolute(word.value, each) for each in inside)
        budget.spend_on("".join(filter(None, inside)))
    if usage.row and usage.row.operands[:1] == (Kind.AWK,) and any(map(_may_be_socket, usage.reads)):
        usage.not_read_only("`awk` could take an operand for a network address")

    reads = _resolve(usage.reads, inside, budget) + _resolve(usage.filters, inside, budget, paths.resolve_filter)
    writes = _resolve(usage.writes, inside, budget, writing=True)
    if writes:
        usage.not_read_only("it writes to a file")
    for each in redirections:
        if each.target is None or each.operator.endswith(("<<<", ">&")):
            continue
        if each.target.start.startswith(_BASH_SOCKETS):
            usage.uses_network = True
            usage.not_read_only("a redirection opens a network connection")
        elif ">" in each.operator:
            writes += _resolve([each.target], outside, budget, writing=True)
            if each.leaves_the_line:
                usage.not_read_only("a redirection writes to a file")
        else:
            reads += _resolve([each.target], outside, budget)
            if each.leaves_the_line:
                usage.not_read_only("a redirection is not literal, and could open a network connection")

    launches = _launches(usage, (None,) if usage.row and usage.row.elsewhere else inside, budget, read_script)
    command = Command(
        span=span,
        words=tuple(words),
        variables=tuple(setting.name for setting in settings),
        redirections=tuple(redirections),
        reads=tuple(dict.fromkeys(reads)),
        writes=tuple(dict.fromkeys(writes)),
        launches=tuple(launches),
        reason=usage.reason,
        understood=usage.understood,
        hides_commands=usage.hides_commands,
        hides_paths=usage.hides_paths,
        uses_network=usage.uses_network,
        prints_environment=usage.prints_environment,
        follows_links=usage.follows_links,
        prefix=_prefix(words, usage, launches),
    )
    return command, usage


def _may_be_socket(word: Word) -> bool:
    return word.start.startswith(_GAWK_SOCKETS) or (
        word.value is None and not word.glob and _GAWK_SOCKETS.startswith(word.start)
    )


def _check_variables(usage: Usage, words: list[Word], settings: list[Setting]) -> None:
    for setting in settings:
        if setting.name == "IFS" and words and words[0].value == "read":
            continue
        value = setting.value.value if setting.value else None
        if not variables.is_harmless(setting.name, value):
            usage.not_read_only("it sets a variable that could change what programs do")
        if variables.changes_the_shell(setting.name) or variables.holds_a_command(setting.name, value):
            usage.hides_commands = True
    for word in usage.sets:
        name, equals, start = word.start.partition("=")
        is_named = word.literal or (equals and words[0].value == "export")
        # `export 'a=($(cmd))'` runs cmd if `a` is an array.
        if (
            not is_named
            or variables.changes_the_shell(name)
            or start.startswith("(")
            or variables.holds_a_command(name, start)
        ):
            usage.not_understood("it sets a variable that could change how Bash works")
            usage.hides_commands = usage.hides_paths = True
        elif not variables.is_harmless(name, None):
            usage.not_read_only("it sets a variable that could change what programs do")


def _resolve(
    words: list[Word],
    folders: Folders,
    budget: Budget,
    resolve: Callable[[Word, str | None], Path] = paths.resolve,
    *,
    writing: bool = False,
) -> list[Path]:
    found = []
    for word in words:
        if not paths.is_stream(word, writing=writing):
            for folder in folders:
                found.append(path := resolve(word.unknown() if paths.is_descriptor(word) else word, folder))
                budget.spend_on(path.text)
    return found


def _launches(usage: Usage, folders: Folders, budget: Budget, read_script: ScriptReader) -> list[Command]:
    commands: list[Command] = []
    for launch in usage.launches:
        with budget.nested():
            if not launch.is_script:
                found = [_launched(launch, folders, budget, read_script)]
            elif (script := read_script(launch, folders)) is not None:
                found = script
            else:
                usage.not_understood("the command line that it runs is not literal, or not understood")
                usage.hides_commands = usage.hides_paths = True
                continue
        commands += found
    for command in commands:
        if command.reason:
            usage.not_read_only(command.reason)
    return commands


def _launched(launch: Launch, folders: Folders, budget: Budget, read_script: ScriptReader) -> Command:
    words = launch.words
    if words[0].value in syntax.RESERVED or "=" in words[0].start:  # `time ! cmd`, `time a=1 cmd`
        words = [words[0].unknown(), *words[1:]]
    settings = []
    for word in launch.assignments:
        name, _, value = word.start.partition("=")
        settings.append(Setting(name, None if word.value is None else word.with_value(value)))
    span = (launch.assignments or words)[0].span[0], words[-1].span[1]
    return describe(span, words, settings, [], folders, budget, read_script)[0]


def _prefix(words: list[Word], usage: Usage, launches: list[Command]) -> tuple[str, ...] | None:
    own = words[: usage.prefix_length]
    if not own or not all(word.literal and word.text.split() == [word.text] for word in own):
        return None
    texts = tuple(word.text for word in own)
    if not usage.launches:
        return texts
    is_one_command = len(launches) == 1 and not usage.launches[0].is_script
    return texts + launches[0].prefix if is_one_command and launches[0].prefix else None


def merge(one: Command, other: Command) -> Command:
    """One command, as two rounds of a loop run it."""
    return replace(
        one,
        reads=tuple(dict.fromkeys(one.reads + other.reads)),
        writes=tuple(dict.fromkeys(one.writes + other.writes)),
        redirections=tuple(
            second if second.leaves_the_line else first
            for first, second in zip(one.redirections, other.redirections, strict=True)
        ),
        launches=one.launches if one.launches == other.launches else one.launches + other.launches,
        reason=one.reason or other.reason,
        understood=one.understood and other.understood,
        hides_commands=one.hides_commands or other.hides_commands,
        hides_paths=one.hides_paths or other.hides_paths,
        uses_network=one.uses_network or other.uses_network,
        prints_environment=one.prints_environment or other.prints_environment,
        follows_links=one.follows_links or other.follows_links,
    )
