"""What `parse` returns."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from workspaces.policy.errors import CannotEvaluate
from workspaces.policy.shell import matching
from workspaces.policy.shell.paths import Path, PathKind
from workspaces.policy.shell.words import Span, Word

_ENVIRONMENT_FILE = re.compile(r"/proc/.*(?:environ|[*?\]])")


@dataclass(frozen=True, slots=True)
class Redirection:
    span: Span
    operator: str  # with its file descriptor, as in `2>`
    target: Word | None  # none for a here-document
    leaves_the_line: bool  # it writes to a file, or may open a connection


@dataclass(frozen=True, slots=True)
class Command:
    """A simple command. One without words only sets variables, or stands for the redirections of a loop or a group."""

    span: Span
    words: tuple[Word, ...]
    variables: tuple[str, ...]  # the names of those set for it
    redirections: tuple[Redirection, ...]
    reads: tuple[Path, ...]
    writes: tuple[Path, ...]
    launches: tuple["Command", ...]  # as `sudo` or `sh -c` do
    reason: str | None  # why it is not read-only; this quotes nothing but names from the table of programs
    understood: bool
    hides_commands: bool  # it may run commands that are not in `launches`
    hides_paths: bool  # it names paths that are not in `reads` and `writes`
    uses_network: bool  # it is known to
    prints_environment: bool
    follows_links: bool  # out of the folders that it searches, as `grep -R` does
    prefix: tuple[str, ...] | None  # its first words, if they say what it runs: `uv run pytest`, but never `uv run`

    @property
    def read_only(self) -> bool:
        return self.reason is None

    def with_launched(self) -> Iterator["Command"]:
        yield self
        for command in self.launches:
            yield from command.with_launched()

    def starts_with(self, prefix: str) -> bool:
        """As `CommandLine.only` asks it: also with no variable set, and no redirection into a file."""
        wanted = matching.split(prefix)
        return (
            [word.text if word.literal else None for word in self.words[: len(wanted)]] == wanted
            and not self.variables
            and not any(redirection.leaves_the_line for redirection in self.redirections)
        )


@dataclass(frozen=True)
class CommandLine:
    simple_commands: tuple[Command, ...]  # in the order of the text, those in substitutions too

    @cached_property
    def _all(self) -> list[Command]:
        return [each for command in self.simple_commands for each in command.with_launched()]

    @property
    def commands(self) -> list[list[str]]:
        return [[word.text for word in command.words] for command in self.simple_commands if command.words]

    @property
    def words(self) -> list[str]:
        """Every argument and every redirection's target. One that is not literal is as it is written."""
        words = [word for command in self._all for word in command.words[1:]]
        words += [each.target for command in self._all for each in command.redirections if each.target]
        return list(dict.fromkeys(word.text for word in words))

    @cached_property
    def read_only(self) -> bool:
        return all(command.read_only for command in self.simple_commands)

    @property
    def uses_network(self) -> bool:
        return any(command.uses_network for command in self._all)

    @property
    def prints_environment(self) -> bool:
        return any(
            command.prints_environment or any(_ENVIRONMENT_FILE.match(path.text) for path in command.reads)
            for command in self._all
        )

    def only(self, prefixes: Iterable[str]) -> bool:
        prefixes = list(prefixes)
        return all(command.read_only or any(map(command.starts_with, prefixes)) for command in self.simple_commands)

    def runs(self, prefix: str) -> bool:
        wanted = matching.split(prefix)
        answers = {matching.runs(list(command.words), wanted) for command in self._all if command.words}
        if True in answers:
            return True
        if None in answers:
            raise CannotEvaluate("a word that decides what the command line runs is not literal, or not understood")
        if any(command.hides_commands for command in self._all):
            raise CannotEvaluate("the command line can run commands that it does not spell out")
        return False

    @property
    def reads(self) -> list[str]:
        return _without_globs(self._paths(path for command in self._all for path in command.reads))

    @property
    def writes(self) -> list[str]:
        return _without_globs(self._paths(path for command in self._all for path in command.writes))

    @property
    def read_patterns(self) -> list[str]:
        """`reads`, with globs as they are written, for use beside a report of where the words really lead."""
        if any(command.follows_links for command in self._all):
            raise CannotEvaluate("a command follows the links in the folders that it searches")
        return [path.text for path in self._paths(path for command in self._all for path in command.reads)]

    @property
    def write_patterns(self) -> list[str]:
        return [path.text for path in self._paths(path for command in self._all for path in command.writes)]

    def _paths(self, paths: Iterable[Path]) -> list[Path]:
        if any(command.hides_paths or command.hides_commands for command in self._all):
            raise CannotEvaluate("it is not known which of the command line's words name files")
        unique = list(dict.fromkeys(paths))
        if not all(path.known for path in unique):
            raise CannotEvaluate("a path depends on a variable, `~`, a program's output or a folder that is not known")
        return unique


def _without_globs(paths: list[Path]) -> list[str]:
    if any(path.kind is PathKind.GLOB for path in paths):
        raise CannotEvaluate("a path is a glob, and what it matches is not known")
    return [path.text for path in paths if path.kind is PathKind.EXACT]
