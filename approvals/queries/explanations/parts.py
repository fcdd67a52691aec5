"""Splits a text of a declared format into the parts that a reviewer judges, such as commands, and describes each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from workspaces.policy import emails, paths, shell, sql, urls
from workspaces.policy.errors import CannotEvaluate


@dataclass(frozen=True)
class Note:
    """Our own words about a part. They quote nothing from the call."""

    text: str
    tone: Literal["", "warning", "error"] = ""


@dataclass(frozen=True)
class Part:
    text: str
    notes: list[Note] = field(default_factory=list)
    # Why it is not read-only, or not understood.
    reason: str | None = None
    # Such as {"Reads": ["/etc/hosts"]}
    details: dict[str, list[str]] = field(default_factory=dict)


NOT_UNDERSTOOD = Note("Not understood", "warning")
_READ_ONLY = Note("Read-only")


def split(format: str, text: str, cwd: str | None) -> list[Part]:
    try:
        match format.split(":"):
            case ["shell"]:
                return [_command(each, text) for each in shell.parse(text, cwd).simple_commands]
            case ["sql", dialect]:
                return [_statement(each, text) for each in sql.parse(text, dialect).parts]
            case ["emails"]:
                return [Part(each.address, details={"Domain": [each.domain]}) for each in emails.parse(text)]
            case ["url"]:
                return [_url(text)]
        return [_path(text, cwd)]
    except CannotEvaluate as error:
        return [Part(text, [NOT_UNDERSTOOD], str(error))]


def alone(format: str, text: str, cwd: str | None, parts: list[Part]) -> list[str | None]:
    """For each part, a text that holds it and means the same without the others. None where there is none."""
    if len(parts) == 1:
        return [text]
    if format != "shell":
        return [part.text for part in parts]
    commands = shell.parse(text, cwd).simple_commands
    return [_command_alone(command, commands[:n], text, cwd) for n, command in enumerate(commands)]


def _command_alone(
    command: shell.Command, earlier: tuple[shell.Command, ...], line: str, cwd: str | None
) -> str | None:
    moves = [line[slice(*each.span)] for each in earlier if each.words and each.words[0].text == "cd"]
    # After `cd src &&` a path lies in src. After `cd src;` it may lie in either folder, as the `cd` can fail.
    lead_ins = dict.fromkeys(["", *("".join(move + joint for move in moves) for joint in (" && ", "; "))])
    start, end = command.span
    # A here-document's body follows the command, and its paths can depend on a `cd`.
    for text in (line[start:end], line[start:]):
        for before in lead_ins:
            try:
                found = shell.parse(before + text, cwd).simple_commands
            except CannotEvaluate:
                continue
            same = [each for each in found if each.span[0] == len(before) and _effects(each) == _effects(command)]
            if same and all(each.span[0] < len(before) + end - start for each in found):
                return before + text
    return None


def _effects(command: shell.Command) -> object:
    return [(each.reads, each.writes, each.reason) for each in command.with_launched()]


def _command(command: shell.Command, line: str) -> Part:
    everything = list(command.with_launched())
    details = {
        "Runs": [" ".join(word.text for word in each.words) for each in everything[1:]],
        "Reads": _paths(path for each in everything for path in each.reads),
        "Writes": _paths(path for each in everything for path in each.writes),
        "Sets": [name for each in everything for name in each.variables],
    }
    return Part(line[slice(*command.span)], list(_command_notes(everything)), command.reason, details)


def _command_notes(commands: list[shell.Command]) -> Iterator[Note]:
    if commands[0].read_only:
        yield _READ_ONLY
    elif not all(each.understood for each in commands):
        yield NOT_UNDERSTOOD
    else:
        yield Note("Not read-only", "warning")
    if any(each.uses_network for each in commands):
        yield Note("Uses the network", "warning")
    if any(each.prints_environment for each in commands):
        yield Note("Prints the environment", "warning")
    names_unknown = any(not path.known for each in commands for path in (*each.reads, *each.writes))
    if names_unknown or any(each.hides_paths and each.understood for each in commands):
        yield Note("Not all paths are known", "warning")


def _paths(found: Iterable[shell.Path]) -> list[str]:
    return list(dict.fromkeys(path.text for path in found))


def _statement(statement: sql.Statement, text: str) -> Part:
    notes = [Note(f"{kind.upper()} with no WHERE", "error") for kind in statement.unbounded]
    why_not = statement.why_not_read_only
    notes.append(Note("Not read-only", "warning") if why_not else _READ_ONLY)
    details = {
        "Does": [kind.upper() for kind in dict.fromkeys(statement.kinds)],
        "Tables": [".".join(table) for table in statement.tables],
    }
    return Part(text[statement.start : statement.end], notes, why_not and f"it {why_not}", details)


def _url(text: str) -> Part:
    url = urls.parse(text)
    notes = [Note("What precedes the @ is not the host", "warning")] if url.has_user else []
    if "xn--" in url.host:
        notes.append(Note("International host name", "warning"))
    return Part(text, notes, details={"Host": [url.host or "(none)"], "Port": [str(url.port)] if url.port else []})


def _path(text: str, cwd: str | None) -> Part:
    path = paths.normalize(text)
    if not path.startswith("/") and cwd and cwd.startswith("/"):
        path = paths.normalize(f"{cwd}/{path}")
    notes = [] if path.startswith("/") else [Note("Relative to a folder that is not known")]
    if ".." in text.split("/"):
        notes.append(Note("Goes up a folder", "warning"))
    return Part(text, notes, details={"Leads to": [path]})
