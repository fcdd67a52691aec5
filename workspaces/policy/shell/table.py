"""Loads the table of programs from `programs/*.toml`. docs/maintainers/shell-programs.md describes a row."""

import re
import tomllib
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Any


class Effect(StrEnum):
    NONE = "none"
    WRITES = "writes"  # only to the files that its arguments name
    CHANGES = "changes"
    NETWORK = "network"
    RUNS = "runs"
    HIDES = "hides"  # it can change what later commands mean, or run commands that cannot be seen


class Kind(StrEnum):
    """What a flag's value or an operand is."""

    TEXT = "text"
    PATTERN = "pattern"  # text that may start with a dash
    NUMBER = "number"
    READ = "read"
    WRITE = "write"
    EDIT = "edit"  # read and written
    DESTINATION = "destination"  # written, and so is each other operand's name inside it
    BACKUP = "backup"  # a suffix for copies of what is written
    FOLDER = "folder"  # the program works there
    FILTER = "filter"  # picks files from a folder
    LIST = "list"  # a file that names further files
    GUESS = "guess"  # may be a path, read or written
    REVISION = "revision"  # git's: a commit, a path, or COMMIT:path
    GIT_FORMAT = "git-format"
    GIT_CONFIG = "git-config"
    SED = "sed"
    AWK = "awk"
    JQ = "jq"
    PRINTF = "printf"
    DATE = "date"
    PS = "ps"
    PS_FORMAT = "ps-format"
    LSOF = "lsof"
    GIT_KEY = "git-key"
    SHELL_OPTION = "shell-option"
    BINUTILS_INPUT = "binutils-input"  # read, unless it is @FILE, which holds more arguments
    NEW_NAME = "new-name"  # giving it makes or sets something, as in `git branch NAME`
    VARIABLE = "variable"  # the name of one that the command sets
    COMMAND = "command"  # this word and the rest are a command; as a flag's value, up to `;` or `{} +`
    ENV_COMMAND = "env-command"  # the same, after any NAME=value
    PLACEHOLDER = "placeholder"  # xargs replaces it in the command
    SHELL = "shell"  # a command line
    JOINED_SHELL = "joined-shell"  # this word and the rest, joined, are a command line
    SHELL_FILE = "shell-file"
    CODE = "code"  # in another language


LAUNCHING = {Kind.COMMAND, Kind.ENV_COMMAND, Kind.SHELL, Kind.JOINED_SHELL, Kind.SHELL_FILE}


@dataclass(frozen=True, slots=True)
class Flag:
    name: str
    values: tuple[Kind, ...]
    optional: bool  # its value counts only if it is attached, as in --color=always
    read_only: bool


@dataclass(frozen=True)
class Row:
    name: str
    effect: Effect
    flags: dict[str, Flag] = field(default_factory=dict)
    operands: tuple[Kind, ...] = ()
    repeated: int | None = None  # which of the operands may come any number of times
    script_flags: frozenset[str] = frozenset()
    variants: tuple[tuple[frozenset[str], dict[str, Any]], ...] = ()
    subcommands: dict[str, "Row"] = field(default_factory=dict)
    exact_forms: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    default: str = ""
    harmless: bool = False
    flags_first: bool = False
    clusters: bool = True
    attached: bool = True
    double_dash: bool = True
    global_flags: bool = False
    launcher: bool = False
    prefix_operands: int = 0
    adds_arguments: bool = False
    elsewhere: bool = False
    in_shell: bool = False
    prints_environment: bool = False
    follows_links: bool = False

    def given(self, flags: set[str]) -> "Row":
        row = self
        for triggers, changes in self.variants:
            if triggers & flags:
                row = replace(row, **changes)
        if self.script_flags & flags:
            row = replace(row, operands=row.operands[1:], repeated=row.repeated and row.repeated - 1)
        return row


def find(program: str) -> Row | None:
    """By any path, and with any version in its name: `/usr/bin/python3.12` has the row of `python`."""
    name, rows = program.rpartition("/")[2], programs()
    return rows.get(name) or rows.get(name.rstrip("0123456789."))


@cache
def programs() -> dict[str, Row]:
    entries: dict[str, dict[str, Any]] = {}
    for file in sorted(Path(__file__).with_name("programs").glob("*.toml")):
        document = tomllib.loads(file.read_text(encoding="utf-8"))
        shared = document.pop("flag-sets", {})
        for names, entry in document.items():
            if "flags" in entry:
                entry["flags"] = " ".join(
                    shared[flag[1:]] if flag[0] == "@" else flag for flag in entry["flags"].split()
                )
            for name in _names(names):
                if entries.setdefault(name, entry) is not entry:
                    raise ValueError(f"{file.name}: `{name}` has two rows")
    rows: dict[str, Row] = {}
    for name in sorted(entries):
        _add(rows, name, entries[name])
    return {name: row for name, row in rows.items() if " " not in name}


def _names(key: str) -> list[str]:
    """`npm|pnpm ls|list, yarn list` names five rows."""
    names = []
    for choice in key.split(","):
        found = [""]
        for position in choice.split():
            found = [f"{start} {word}".strip() for start in found for word in position.split("|")]
        names += found
    return names


def _add(rows: dict[str, Row], name: str, entry: dict[str, Any]) -> None:
    parent_name, _, last = name.rpartition(" ")
    if parent_name and parent_name not in rows:
        program = rows[name.partition(" ")[0]]
        _add(rows, parent_name, {"effect": program.effect, "global_flags": program.global_flags})
    row = Row(name, **_fields(entry))
    if parent := rows.get(parent_name):
        if parent.global_flags:
            row = replace(row, flags=parent.flags | row.flags)
        parent.subcommands[last] = row
    rows[name] = row


def _fields(entry: dict[str, Any]) -> dict[str, Any]:
    fields = dict(entry)
    if "effect" in entry:
        fields["effect"] = Effect(entry["effect"])
    if "flags" in entry or "changing_flags" in entry:
        flags = [_flag(text, True) for text in entry.get("flags", "").split()]
        flags += [_flag(text, False) for text in fields.pop("changing_flags", "").split()]
        fields["flags"] = {flag.name: flag for flag in flags}
    if "operands" in entry:
        kinds = entry["operands"].split()
        fields["operands"] = tuple(Kind(kind.removesuffix("...")) for kind in kinds)
        fields["repeated"] = next((index for index, kind in enumerate(kinds) if kind.endswith("...")), None)
    if "script_flags" in entry:
        fields["script_flags"] = frozenset(entry["script_flags"].split())
    if "reads" in entry:
        fields["reads"] = tuple(entry["reads"].split())
    if "exact_forms" in entry:
        fields["exact_forms"] = tuple(text.strip() for text in entry["exact_forms"].split(","))
    if variants := fields.pop("with", None):
        fields["variants"] = tuple((frozenset(flags.split()), _fields(each)) for flags, each in variants.items())
    return fields


def _flag(text: str, read_only: bool) -> Flag:
    match = re.fullmatch(r"([^=]+)(?:(=)(\??)(.*))?", text)
    if not match:
        raise ValueError(f"`{text}` is no flag")
    name, takes_value, optional, kinds = match.groups()
    values = tuple(Kind(kind or "text") for kind in kinds.split(",")) if takes_value else ()
    return Flag(name, values, bool(optional), read_only)
