"""Finds the words of a shell command that could be paths, from each folder that it could be in by then."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise

from . import words
from .disk import LONGEST_PATH, Disk, has_wildcard
from .words import Token, Unresolved, Word, unquote

_MAX_FOLDERS = 32
_SEPARATORS = {"&&", "||", "|", "|&", ";", "&", "\n", "(", ")", "<(", ">("}
_BEFORE_A_PROGRAM = {"if", "then", "elif", "else", "do", "while", "until", "!", "{", "time"}
_ASSIGNMENT = re.compile(r"\w+\+?=")
_TAKES_A_SCRIPT = re.compile(r"(?:.*/)?(?:(?:ba|da|z|k)?sh|eval|watch)")
_NAMES_A_FOLDER = {"cd", "pushd", "-C", "--chdir", "--cwd", "--dir", "--directory", "--prefix", "--work-tree"}
_FLAG_WITH_FOLDER = re.compile(f"(?:-C|(?:{'|'.join(_NAMES_A_FOLDER)})=)(.+)", re.DOTALL)
# As in `--file=PATH`, `REV:PATH`, `PATH::test` and `@PATH`.
_JOINS = re.compile("[=:@]")
# sed's `r FILE` and `w FILE` take the rest of the line. A lookahead, as a pattern before the command may hold an `r`.
_FILE_IN_SED_SCRIPT = re.compile(r"(?:^-[a-zA-Z]*|(?<![a-z]))[rRwW](?= +(.+))")


class _Command:
    """A simple command, with the operators before and after it, and the targets of its redirections."""

    def __init__(self, before: str, *words: Word) -> None:
        self.before, self.after = before, ""
        self.words = list(words)
        self.targets: list[Word] = []

    @property
    def surely_moves(self) -> bool:
        """True of `cd FOLDER &&`, if what follows can run only in that folder."""
        is_cd = len(self.words) == 2 and self.words[0].text == "cd"
        return is_cd and self.after == "&&" and self.before not in ("||", "|", "|&")


def paths_in(command: str, cwd: str, disk: Disk) -> Iterator[str]:
    yield from _Walk(cwd, disk).through(words.split(command))


class _Walk:
    def __init__(self, cwd: str, disk: Disk) -> None:
        self._disk = disk
        #: Every folder so far, as a `cd` may fail, be skipped or end with its subshell.
        self._visited = list(dict.fromkeys([cwd, os.path.realpath(cwd)]))
        #: Fewer after `cd FOLDER &&`, where `..` would otherwise seem to leave the project.
        self._current = self._visited
        self._has_loop = False

    def through(self, tokens: list[Token]) -> Iterator[str]:
        for command in _commands(tokens):
            if command.before not in ("&&", "|", ""):
                self._current = self._visited
            yield from self._command(command)

    def _command(self, command: _Command) -> Iterator[str]:
        for word in (*command.words, *command.targets):
            for tokens in word.inner:
                yield from self._nested(tokens)
        for word in command.targets:
            yield from self._word(word)
        rest = list(command.words)
        while rest and (rest[0].pattern in _BEFORE_A_PROGRAM or _ASSIGNMENT.match(rest[0].pattern)):
            self._has_loop |= rest[0].pattern in ("while", "until", "do")
            if (word := rest.pop(0)).pattern not in _BEFORE_A_PROGRAM:
                yield from self._word(word)
        if not rest:
            return
        # The program's own path is left out: `.venv/bin/python` is a link to one outside the project.
        program, takes_a_script, folder_is_next = rest[0].text, False, False
        if program == "cd" and (len(rest) == 1 or rest[-1].text.startswith("-") or os.environ.get("CDPATH")):
            raise Unresolved("the folder of a `cd` is not known")
        for word in _implied(rest):
            yield from self._word(word)
        for previous, word in pairwise(rest):
            takes_a_script |= bool(_TAKES_A_SCRIPT.fullmatch(previous.text))
            folder_is_next = previous.text in _NAMES_A_FOLDER or (folder_is_next and previous.text.startswith("-"))
            if word.is_known or program not in ("echo", "printf"):
                yield from self._word(word)
            if takes_a_script and words.split(word.text) != [Word(word.text)]:
                yield from self._nested(words.split(f": {word.text}"))
            if folder_is_next:
                self._enter(word.pattern, leaving=command.surely_moves)
            elif attached := _FLAG_WITH_FOLDER.fullmatch(word.pattern):
                self._enter(attached[1], leaving=False)

    def _nested(self, tokens: list[Token]) -> Iterator[str]:
        self._disk.step()
        current, visited = self._current, self._visited
        yield from self.through(tokens)
        self._current = current if self._visited is visited else self._visited

    def _word(self, word: Word) -> Iterator[str]:
        if not word.is_known:
            raise Unresolved("a word comes from a variable or from a program's output")
        for pattern in self._disk.without_braces(word.pattern):
            for folder in self._current:
                parts = map(_without_tilde, _parts(pattern))
                found = [os.path.join(folder, each) for each in parts if self._disk.could_be_path(each, folder)]
                # A glob or braces hide a name from policy, so they are reported even if there is no such file.
                if has_wildcard(pattern) or unquote(pattern) != word.text:
                    found += self._expand(pattern, folder)
                for path in found:
                    yield from self._disk.leads_to(path)

    def _expand(self, pattern: str, folder: str) -> list[str]:
        written = os.path.join(folder, _without_tilde(pattern))
        if pattern.startswith("~"):
            home, _, pattern = pattern.partition("/")
            folder = os.path.join(folder, _without_tilde(home))
        return [*self._disk.matches(pattern, folder), written] if has_wildcard(pattern) else [written]

    def _enter(self, pattern: str, *, leaving: bool) -> None:
        patterns = list(self._disk.without_braces(pattern))
        named = [path for folder in self._current for each in patterns for path in self._expand(each, folder)]
        # `cd link/..` goes back by the text, and `git -C link/..` by the disk.
        found = [each for path in named for each in (os.path.normpath(path), os.path.realpath(path))]
        folders = list(dict.fromkeys(filter(os.path.isdir, found)))
        if not folders:
            return
        if self._has_loop and not pattern.startswith("/"):
            raise Unresolved("it changes folder in a loop")
        self._visited = list(dict.fromkeys([*self._visited, *folders]))
        self._current = folders if leaving else list(dict.fromkeys([*self._current, *folders]))
        if len(self._visited) > _MAX_FOLDERS:
            raise Unresolved("it changes folder too often")


def _commands(tokens: list[Token]) -> list[_Command]:
    commands, is_target = [_Command("")], False
    for token in tokens:
        command = commands[-1]
        if isinstance(token, Word):
            (command.targets if is_target else command.words).append(token)
        elif token in _SEPARATORS and (token != "\n" or command.words or command.targets):
            command.after = token
            # After `<(…)` the words of the outer command go on, so the first of them is no program.
            commands.append(_Command(token, Word(":")) if token == ")" else _Command(token))
        is_target = isinstance(token, str) and token not in _SEPARATORS
    return commands


def _implied(command: list[Word]) -> Iterator[Word]:
    """The files that sed and diff open, although no word of the command is their path."""
    names = {os.path.basename(word.text) for word in command}
    for word in command[1:]:
        if "sed" in names:
            for line in word.pattern.split("\n"):
                yield from (Word(found[1]) for found in _FILE_IN_SED_SCRIPT.finditer(line[-LONGEST_PATH:]))
        # Given a folder, diff compares the files in it, and follows their links. `git diff` does not follow them.
        if "diff" in names and "git" not in names and word.text:
            yield Word(f"{word.pattern}/*")


def _parts(pattern: str) -> list[str]:
    """The word, and each piece of it that a program might take as a path."""
    parts = [*_JOINS.split(pattern), *_JOINS.split(pattern, maxsplit=1)]
    if flags := re.match(r"-[A-Za-z0-9]{1,16}", pattern):  # `-fPATH`, `-nfPATH`
        parts += [pattern[start:] for start in range(2, flags.end() + 1)]
    # A lone `/` there is a delimiter, as in `cut -d/`.
    return list(dict.fromkeys([pattern, *(part for part in parts if part.strip("/"))]))


def _without_tilde(pattern: str) -> str:
    if re.match(r"~[-+\d]+(?:/|$)", pattern):
        raise Unresolved("it names a folder by the shell's history")
    return os.path.expanduser(unquote(pattern)) if pattern.startswith("~") else unquote(pattern)
