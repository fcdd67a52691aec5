"""Cautious guesses about arguments that the table does not describe."""

import re

from workspaces.policy.shell import table
from workspaces.policy.shell.table import LAUNCHING, Effect, Row
from workspaces.policy.shell.usage import Usage
from workspaces.policy.shell.words import Word

_SUBCOMMAND = re.compile(r"[a-z][a-z:-]*")
_LAUNCHING_SUBCOMMANDS = {"run", "exec", "x", "shell", "repl", "console"}
_URL = re.compile(r"(?!file:)[a-z][a-z+]*://")


def starts_with_subcommand(words: list[Word]) -> bool:
    return bool(words and words[0].literal and _SUBCOMMAND.fullmatch(words[0].text))


def guess_paths(usage: Usage, words: list[Word]) -> None:
    """With no knowledge of the arguments, whatever could be a path counts as read and as written."""
    for word in words:
        if word.value is None:
            candidates = [word]
        else:
            texts = [word.value.partition("=")[2]]
            if not word.value.startswith("-"):
                texts.append(word.value)
            elif not word.value.startswith("--") and re.search(r"[./]", word.value):
                texts += [word.value[2:], word.value.lstrip("-abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")]
            texts = [text.removeprefix("@").removeprefix("file://") for text in texts if not _URL.match(text)]
            candidates = [word.unknown() if text[0] == "~" else word.with_value(text) for text in texts if text]
        usage.reads += candidates
        usage.writes += candidates


def can_run_anything(row: Row) -> bool:
    return row.launcher or row.effect is Effect.HIDES or bool(LAUNCHING.intersection(row.operands))


def guess_prefix_length(words: list[Word], rest: list[Word]) -> int:
    """Up to `rest`, and with its first word if that looks like a subcommand, but not like one that launches."""
    known = len(words) - len(rest)
    if not starts_with_subcommand(rest):
        return known
    row = table.find(rest[0].text)
    return 0 if rest[0].text in _LAUNCHING_SUBCOMMANDS or (row and can_run_anything(row)) else known + 1
