"""Whether a command is a given program and subcommand, for `.runs`. None means that its words do not say."""

from workspaces.policy.errors import CannotEvaluate
from workspaces.policy.shell import table
from workspaces.policy.shell.flags import read_flags
from workspaces.policy.shell.table import Effect, Row
from workspaces.policy.shell.words import Word


def split(prefix: str) -> list[str]:
    if not (words := prefix.split()):
        raise CannotEvaluate("a command to look for is empty")
    return words


def runs(words: list[Word], wanted: list[str]) -> bool | None:
    if not words[0].literal:
        return None
    name, program = _name(words[0].text), _name(wanted[0])
    row = table.find(name)
    if name == program or name.rstrip("0123456789.") == program:
        return _has_arguments(row, words, wanted[1:])
    if len(wanted) > 1 and name == f"{program}-{wanted[1]}":  # git-push
        return _has_arguments(None, words, wanted[2:])
    if row is None or (row.launcher and row.effect is not Effect.NONE):
        # It may launch its arguments, in a way that the table lacks.
        if any(word.text.split()[: len(wanted)] == wanted for word in words[1:]):
            return None
        starts = [index for index, word in enumerate(words) if index and _name(word.text) == program]
        if len(starts) > 1 or (
            starts and _has_arguments(table.find(program), words[starts[0] :], wanted[1:]) is not False
        ):
            return None
    return False


def _name(program: str) -> str:
    """Lower case, because macOS finds `git` under the name `GIT`."""
    return program.rpartition("/")[2].lower()


def _has_arguments(row: Row | None, words: list[Word], wanted: list[str]) -> bool | None:
    answers = [_has_flag(words[1:], flag) for flag in wanted if flag.startswith("-")]
    answers.append(_has_subcommands(row, words, [word for word in wanted if not word.startswith("-")]))
    return False if False in answers else None if None in answers else True


def _has_flag(words: list[Word], flag: str) -> bool | None:
    """Anywhere in the command. `-rf` is also found in `-f -r` and `-fvr`."""
    given = [word.text.partition("=")[0] for word in words if word.literal and word.may_be_flag]
    letters = {letter for text in given if not text.startswith("--") for letter in text}
    if flag in given or any(word.literal and word.text == flag for word in words):
        return True
    if not flag.startswith("--") and set(flag) <= letters:
        return True
    may_abbreviate = any(len(text) > 2 and text.startswith("--") and flag.startswith(text) for text in given)
    return None if may_abbreviate or any(word.may_be_flag and not word.literal for word in words) else False


def _has_subcommands(row: Row | None, words: list[Word], wanted: list[str]) -> bool | None:
    index, may_be_value, is_sure = 1, False, True
    while wanted:
        if index >= len(words):
            return False
        word = words[index]
        if row and word.start.startswith("-") and (found := read_flags(row, words, index)):
            index, may_be_value = found[1], False
            continue
        if not word.literal:
            return None
        if word.text == wanted[0]:
            row, wanted, may_be_value = row and row.subcommands.get(word.text), wanted[1:], False
        elif word.text.startswith(("-", "+")):  # cargo +nightly
            may_be_value = word.text[0] == "-" and "=" not in word.text
        elif may_be_value:  # of a flag that is not known, or else it is another subcommand
            may_be_value = is_sure = False
        else:
            return False
        index += 1
    return is_sure or None
