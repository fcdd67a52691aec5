"""Reads the flags in one word, such as `-rn` or `--output=file`, with the values that they take."""

import re
from dataclasses import replace

from workspaces.policy.shell.table import Effect, Flag, Kind, Row
from workspaces.policy.shell.words import Word

_NUMERIC_FLAG = re.compile(r"-[0-9]+")

GivenFlag = tuple[Flag, list[Word]]


def read_flags(row: Row, words: list[Word], index: int) -> tuple[list[GivenFlag], int] | None:
    """The flags in one word, with their values, and the index after them. None if they are not all known."""
    word = words[index]
    text = word.start
    if word.value is not None and (flag := row.flags.get(text)):
        return _separate_values(row, [], flag, words, index + 1)
    if word.value is not None and "-NUM" in row.flags and _NUMERIC_FLAG.fullmatch(text):
        return [], index + 1
    if text.startswith("--") or not row.clusters:
        name, equals, _ = text.partition("=")
        flag = row.flags.get(name)
        if not (equals and flag and len(flag.values) == 1 and row.attached):
            return None
        return [(flag, [_after(word, len(name) + 1)])], index + 1
    given: list[GivenFlag] = []
    for position, letter in enumerate(text[1:], 2):
        if not (flag := row.flags.get(f"-{letter}")):
            return None
        if not flag.values:
            given.append((flag, []))
        elif position < len(text):
            return ([*given, (flag, [_after(word, position)])], index + 1) if row.attached else None
        else:
            return _separate_values(row, given, flag, words, index + 1) if word.value is not None else None
    return (given, index + 1) if given and word.value is not None else None


def _separate_values(
    row: Row, given: list[GivenFlag], flag: Flag, words: list[Word], index: int
) -> tuple[list[GivenFlag], int] | None:
    if flag.optional:
        return [*given, (flag, [])], index
    if flag.values == (Kind.COMMAND,):
        for end in range(index + 1, len(words)):
            if words[end].value == ";" or (words[end].value == "+" and words[end - 1].value == "{}"):
                return [*given, (flag, words[index:end])], end + 1
        return None
    values = words[index : index + len(flag.values)]
    if len(values) < len(flag.values):
        return None
    for kind, value in zip(flag.values, values, strict=True):
        if not value.single or _may_be_taken_for_flag(row, kind, value):
            return None
    return [*given, (flag, values)], index + len(values)


def _may_be_taken_for_flag(row: Row, kind: Kind, value: Word) -> bool:
    """Some programs read their arguments twice. `git log -S -q -S --output=f` drops the `-q` first, and writes f."""
    if kind in (Kind.PATTERN, Kind.NUMBER) or value.value == "-":
        return False
    is_strict = row.effect is Effect.NONE and not row.harmless and kind not in (Kind.FOLDER, Kind.READ)
    return value.may_be_flag if is_strict else value.start.startswith("-")


def _after(word: Word, length: int) -> Word:
    if word.value is not None:
        return word.with_value(word.value[length:])
    return replace(word, pattern=None, start=word.start[length:])
