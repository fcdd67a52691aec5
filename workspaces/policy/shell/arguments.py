"""Reads one command's arguments against its row in the table, to learn what the command does."""

import posixpath
import re
from dataclasses import replace

from workspaces.policy.shell import scripts, table
from workspaces.policy.shell.flags import GivenFlag, read_flags
from workspaces.policy.shell.guesses import can_run_anything, guess_paths, guess_prefix_length, starts_with_subcommand
from workspaces.policy.shell.table import LAUNCHING, Effect, Kind, Row
from workspaces.policy.shell.usage import Launch, Usage
from workspaces.policy.shell.words import Word

_EFFECTS = {
    Effect.WRITES: "changes files",
    Effect.CHANGES: "can change something",
    Effect.NETWORK: "uses the network",
    Effect.RUNS: "runs other code",
    Effect.HIDES: "can run other commands, or change what they mean",
}
_TEXTS = {Kind.TEXT, Kind.PATTERN, Kind.NUMBER}
_MAY_HIDE_COMMANDS = {*LAUNCHING, Kind.VARIABLE, Kind.PRINTF, Kind.SHELL_OPTION}
_SCRIPTS = {Kind.SED: scripts.sed, Kind.AWK: scripts.awk, Kind.JQ: scripts.jq}
_FORMS = {
    Kind.NUMBER: re.compile(r"[-+]?[0-9][0-9.]*[A-Za-z]{0,3}"),
    Kind.DATE: re.compile(r"\+.*", re.DOTALL),  # any other operand sets the clock
    Kind.PS: re.compile(r"[auxwfjlv]+|[0-9,]+"),  # `e` adds each process's environment
    Kind.PS_FORMAT: re.compile(r"(?!.*env)[a-z%,=_:0-9 ]+"),
    Kind.LSOF: re.compile(r"(?i:tcp|udp)?(?::[0-9,]+)?"),
    Kind.GIT_KEY: re.compile(r"[^.]+\..+"),  # a word with no dot, such as `edit`, is a subcommand
    Kind.SHELL_OPTION: re.compile(r"pipefail|errexit|nounset|xtrace"),
    Kind.BINUTILS_INPUT: re.compile(r"[^@].*"),
    Kind.PRINTF: re.compile(r"(?:[^%]|%[-+ #0-9.*']*+[%sdiuoxXfFeEgGcbq])*+"),  # %n assigns to a variable
    Kind.GIT_FORMAT: re.compile(r"(?!.*(?:%[-+ ]?G|signature)).*", re.DOTALL),  # those start gpg
}
_PLAIN_GIT_CONFIG = re.compile(r"(?:user|color|advice|init|commit|push|pull)\.|core\.quotepath|core\.pager=cat$", re.I)
_COMMIT = re.compile(r"HEAD(?:[~^][0-9]*)*+")
_NOT_A_SCRIPT = re.compile(r"[-+]|.*\b(?:dev|proc)/")  # the input, by one of its names
_VERSIONED = re.compile(r"(?:python|pip)[23](?:\.[0-9]+)?")


def interpret(words: list[Word]) -> Usage:
    usage, program = Usage(), words[0]
    if not program.literal or program.text.startswith("-"):
        usage.not_understood("the program's name is not literal")
        usage.hides_commands = usage.hides_paths = True
    elif not (row := table.find(program.text)):
        usage.not_understood("the program is not a known one")
        guess_paths(usage, words[1:])
        usage.prefix_length = guess_prefix_length(words, words[1:])
    elif row.name in ("test", "[", "[["):
        _read_test(usage, words)
    elif any([word.value for word in words[1:]] == form.split() for form in row.exact_forms):
        usage.row = row
    else:
        _Reader(usage, row, words).read()
    if "/" in program.text:
        usage.not_read_only("the program is named by a path, so it could be any code")
    elif usage.row and program.text not in table.programs() and not _VERSIONED.fullmatch(program.text):
        usage.not_understood("the program is not a known one")
    return usage


def _read_test(usage: Usage, words: list[Word]) -> None:
    """`test -v 'a[$(cmd)]'` runs cmd, so no word may turn out to be `-v` where an operator goes."""
    usage.row = table.find(words[0].text)
    operands = words[1:] if words[0].text == "test" else words[1:-1]
    shape = [word.value for word in operands]
    shape = shape[1:] if shape[:1] == ["!"] else shape
    has_fixed_operator = all(word.single for word in words) and (
        len(shape) < 2
        or (len(shape) == 2 and shape[0] is not None)
        or (len(shape) == 3 and shape[1] in ("=", "==", "!=", "-eq", "-ne", "-lt", "-le", "-gt", "-ge"))
    )
    is_fixed = all(word.value is not None or (word.single and not word.may_be_flag) for word in words)
    if "-v" in shape or not (words[0].text == "[[" or has_fixed_operator or is_fixed):
        usage.not_understood("the test could evaluate its operands as code")
        usage.hides_commands = True
    for index, word in enumerate(operands[:-1]):
        if word.value in ("-nt", "-ot", "-ef"):
            usage.reads += [operands[index - 1], operands[index + 1]]
        elif re.fullmatch(r"-[bcdefghkprsuwxGLNOS]", word.value or ""):
            usage.reads.append(operands[index + 1])


class _Reader:
    def __init__(self, usage: Usage, row: Row, words: list[Word]) -> None:
        self.usage, self.row, self.words = usage, row, words
        self.given: list[GivenFlag] = []
        self.operands: list[Word] = []
        self.unread: list[Word] = []  # from the first word that was not understood
        self.after_name = 1  # the index after the program and its subcommands
        self.after_launcher = 0  # the index at which a launched command starts

    def read(self) -> None:
        usage = self.usage
        problem = self._split()
        row = usage.row = self.row = self.row.given({flag.name for flag, _ in self.given})
        if row.effect is not Effect.NONE and not (problem and row.subcommands):
            usage.not_read_only(f"`{row.name}` {_EFFECTS[row.effect]}")
        usage.uses_network = row.effect is Effect.NETWORK
        usage.hides_commands = usage.hides_paths = row.effect is Effect.HIDES
        for flag, values in self.given:
            if not flag.read_only:
                usage.not_read_only(f"`{row.name}` is not read-only with `{flag.name}`")
            if flag.values == (Kind.COMMAND,):
                self._launch_for_each_file(values)
            else:
                for kind, value in zip(flag.values, values, strict=False):
                    self._use(kind, value)
        problem = self._use_operands() or problem
        usage.reads += [self._path(path) for path in row.reads]
        usage.prints_environment |= row.prints_environment and not usage.launches and not usage.sets
        usage.follows_links = row.follows_links
        if problem:
            self._give_up(problem)
        self._add_derived_writes()
        usage.prefix_length = self._prefix_length()

    def _path(self, text: str) -> Word:
        word = self.words[0].with_value(text)
        return word.unknown() if text.startswith("~") else word

    def _split(self) -> str | None:
        """Sort the words into subcommands, flags and operands. Returns what stopped that, if anything did."""
        words, index, flags_ended = self.words, 1, False
        while index < len(words):
            word, row = words[index], self.row
            if flags_ended or not (word.may_be_flag or word.value in row.flags) or word.value == "-":
                if word.literal and word.text in row.subcommands and not self.operands and not flags_ended:
                    self.row, self.after_name = row.subcommands[word.text], index + 1
                elif row.subcommands and not row.operands:
                    self.unread = words[index:]
                    return f"the subcommand of `{row.name}` is not a known one"
                else:
                    self.operands.append(word)
                    flags_ended = flags_ended or row.flags_first
                index += 1
            elif word.value == "--" and row.clusters:
                flags_ended, index = row.double_dash, index + 1
            elif found := read_flags(row, words, index):
                self.given += found[0]
                index = found[1]
                flags_ended = row.flags_first and any(Kind.CODE in flag.values for flag, _ in found[0])
            elif row.harmless and (word.glob or set(row.operands) <= _TEXTS) and not word.start.startswith("--"):
                self.operands.append(word)
                index += 1
            else:
                self.unread = words[index:]
                if word.value is None or (word.value in row.flags and index + 1 < len(words)):
                    return f"an argument of `{row.name}` could be, or expand to, a flag that is not known"
                return f"`{row.name}` has a flag that is not known"
        return None

    def _give_up(self, problem: str) -> None:
        usage, row = self.usage, self.row
        kinds = {*row.operands, *(kind for flag in row.flags.values() for kind in flag.values)}
        is_text_only = kinds <= _TEXTS and not row.default
        # No flag of a harmless program does harm, but one that is not known may still name a file.
        if row.harmless and (is_text_only or (self.unread and not self.unread[0].literal)):
            usage.reads += [] if is_text_only else [self.unread[0].unknown()]
            return
        usage.not_understood(problem)
        usage.prints_environment |= Kind.PS in kinds  # as `ps -E` does on macOS
        usage.hides_commands |= bool(kinds & _MAY_HIDE_COMMANDS) or (row.launcher and row.effect is Effect.NONE)
        # A flag that is not known may stand before a subcommand that launches others.
        usage.hides_commands |= bool(row.subcommands and len(self.unread) > 1 and self.unread[0].may_be_flag)
        if usage.hides_commands or (row.effect in (Effect.NONE, Effect.WRITES) and not row.subcommands):
            usage.hides_paths = True
        guess_paths(usage, self.unread)

    def _use_operands(self) -> str | None:
        row, operands, usage = self.row, self.operands, self.usage
        if operands and operands[0].value == "" and any(Kind.BACKUP in flag.values for flag, _ in self.given):
            operands = operands[1:]  # the empty suffix of BSD's `sed -i ''`
        kinds = list(row.operands)
        if row.repeated is not None:
            times = max(len(operands) - len(kinds) + 1, 0)
            kinds[row.repeated : row.repeated + 1] = [kinds[row.repeated]] * times
        reads_before = len(usage.reads)
        for index, (kind, word) in enumerate(zip(kinds, operands, strict=False)):
            if kind in (Kind.COMMAND, Kind.ENV_COMMAND, Kind.JOINED_SHELL):
                self._launch(kind, operands[index:])
                return None
            if not word.single and index != row.repeated and kind is not Kind.GUESS:
                # It could fill the places after its own too.
                later = set(row.operands[min(index, len(row.operands) - 1) :]) - _TEXTS - {kind}
                if later - {Kind.READ, Kind.REVISION} or (row.repeated is None and not row.harmless):
                    self.unread = operands[index:] + self.unread
                    return f"an operand of `{row.name}` could expand to several"
                usage.reads += [word] if later or kind is Kind.DESTINATION else []
                reads_before += bool(later)
            if not (kind is Kind.READ and word.value == "-" and row.effect is Effect.NONE and not row.default):
                self._use(kind, word)
        if len(operands) > len(kinds):
            self.unread = operands[len(kinds) :] + self.unread
            return f"`{row.name}` has an operand that is not known"
        if row.default and len(usage.reads) == reads_before:
            self._use(Kind.EDIT if Kind.EDIT in row.operands else Kind.READ, self._path(row.default))
        if Kind.SHELL_FILE in kinds and not operands:  # it reads commands from its input
            usage.hides_commands = usage.hides_paths = True
        return None

    def _use(self, kind: Kind, word: Word) -> None:
        usage, name = self.usage, self.row.name
        if kind in (Kind.READ, Kind.EDIT, Kind.LIST, Kind.SHELL_FILE, Kind.BINUTILS_INPUT):
            usage.reads.append(word)
        if kind in (Kind.WRITE, Kind.EDIT, Kind.DESTINATION):
            usage.writes.append(word)
        match kind:
            case Kind.FOLDER:
                usage.folders.append(word)
            case Kind.FILTER if not word.start.startswith("!"):
                usage.filters.append(word)
            case Kind.LIST:
                usage.reads.append(word.unknown())
            case Kind.CODE:
                usage.hides_paths = True
            case Kind.GUESS:
                guess_paths(usage, [word])
            case Kind.REVISION:
                self._use_revision(word)
            case Kind.NEW_NAME:
                usage.not_read_only(f"`{name}` makes or changes what its operand names")
            case Kind.VARIABLE:
                usage.sets.append(word)
            case Kind.SHELL:
                usage.launches.append(Launch([word], is_script=True))
            case Kind.SHELL_FILE if word.value is None or _NOT_A_SCRIPT.match(word.value):
                usage.hides_commands = usage.hides_paths = True
            case Kind.GIT_CONFIG if not _PLAIN_GIT_CONFIG.match(word.value or ""):
                usage.not_understood("the setting given to `git` could define a command")
                usage.hides_commands = True
            case Kind.SED | Kind.AWK | Kind.JQ:
                self._use_script(kind, word)
            case _ if kind in _FORMS and not self.row.harmless:
                if word.value is None or not _FORMS[kind].fullmatch(word.value):
                    usage.not_understood(f"an argument of `{name}` is not of a known form")
                    usage.hides_commands |= kind in (Kind.PRINTF, Kind.SHELL_OPTION)
                    usage.hides_paths |= kind is Kind.BINUTILS_INPUT
                    usage.prints_environment |= kind in (Kind.PS, Kind.PS_FORMAT)

    def _use_revision(self, word: Word) -> None:
        text = word.value
        if text is None:
            self.usage.reads.append(word)
        elif text.startswith(":("):  # such as :(icase)
            self.usage.hides_paths |= not text.startswith(":(exclude)")
        elif not _COMMIT.fullmatch(text) and not text.startswith((":!", ":^")):
            for path in dict.fromkeys([text.partition(":")[2] or text, text.rpartition(":")[2] or "."]):
                self.usage.filters.append(word.with_value(path))

    def _use_script(self, kind: Kind, word: Word) -> None:
        usage = self.usage
        script = scripts.Script(understood=False) if word.value is None else _SCRIPTS[kind](word.value)
        if not script.understood:
            usage.not_understood(f"the script of `{self.row.name}` could run a program, or use other files")
            usage.hides_paths = True
            usage.hides_commands |= kind is not Kind.JQ
        usage.reads += map(word.with_value, script.reads)
        usage.writes += map(word.with_value, script.writes)
        usage.prints_environment |= script.prints_environment

    def _launch(self, kind: Kind, words: list[Word]) -> None:
        launch = Launch(words, is_script=kind is Kind.JOINED_SHELL)
        if kind is Kind.ENV_COMMAND:
            count = next((i for i, word in enumerate(words) if "=" not in word.start or not word.single), len(words))
            launch.assignments, launch.words = words[:count], words[count:]
        self.after_launcher = self.words.index(launch.words[0]) if launch.words else 0
        if self.row.adds_arguments:
            marks = [values[0].value for flag, values in self.given if flag.values == (Kind.PLACEHOLDER,)]
            launch.words = [_with_input(word, marks[-1]) if marks else word for word in words]
            launch.words.append(Word("...", words[-1].span, False, None, single=False))
        if launch.words:
            self.usage.launches.append(launch)
        elif self.row.in_shell:
            self.usage.hides_commands = True

    def _launch_for_each_file(self, words: list[Word]) -> None:
        self.usage.launches.append(Launch([_with_input(word, "{}") for word in words]))
        if any(word.value is None and word.start in ("", ";", "+") for word in words):  # one could end the command
            self.usage.hides_commands = self.usage.hides_paths = True

    def _add_derived_writes(self) -> None:
        usage = self.usage
        flags = {flag.values[0]: values[0] for flag, values in self.given if values}
        destination, sources = flags.get(Kind.DESTINATION), self.operands
        is_folder = destination is not None
        if not destination and self.row.operands[-1:] == (Kind.DESTINATION,) and len(sources) > 1:
            *sources, destination = sources
            is_folder = len(sources) > 1 or posixpath.basename(destination.value or "") in ("", ".", "..")
        elif not destination and Kind.DESTINATION in self.row.operands:
            usage.hides_paths = True  # `ln -s a/b` makes ./b
        if destination and destination.value and (is_folder or not sources[0].single):
            for source in sources:
                name = posixpath.basename((source.value or source.pattern or "").rstrip("/"))
                inside = posixpath.join(destination.value, name)
                if source.value is not None:
                    usage.writes.append(source.with_value(inside))
                else:
                    usage.writes.append(replace(source, pattern=source.pattern and inside))
        if suffix := flags.get(Kind.BACKUP):
            usage.hides_paths |= suffix.value is None or bool(re.search(r"[*/]", suffix.value))
            usage.writes += [
                word.with_value(word.value + suffix.text)
                if word.value is not None
                else replace(word, pattern=word.pattern and word.pattern + suffix.text)
                for word in usage.writes
            ]

    def _prefix_length(self) -> int:
        row, usage = self.row, self.usage
        if usage.hides_commands or usage.hides_paths:
            return 0
        if usage.launches:
            return self.after_launcher
        if row.prefix_operands:
            named = self.operands[row.prefix_operands - 1 : row.prefix_operands]
            return self.words.index(named[0]) + 1 if named and not _NOT_A_SCRIPT.match(named[0].text) else 0
        if can_run_anything(row):
            return 0
        if row.subcommands:
            return guess_prefix_length(self.words, self.unread) if starts_with_subcommand(self.unread) else 0
        if " " not in row.name and not row.operands and not row.flags:  # such as `ruff`
            return guess_prefix_length(self.words, self.words[1:])
        return self.after_name


def _with_input(word: Word, placeholder: str | None) -> Word:
    """The word as xargs or find passes it on, with a name from elsewhere in place of each placeholder."""
    is_unchanged = word.value is not None and placeholder is not None and placeholder not in word.value
    return word if is_unchanged else word.unknown(single=False)
