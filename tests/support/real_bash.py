"""Compares what `shell` reports of a command line with what real Bash starts and writes.

Each line runs in a folder of its own. The only programs on its PATH are recorders, and the real launchers.
"""

import os
import shlex
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from os.path import normpath
from pathlib import Path

from tests.support.scratch import run_confined, scratch_folder
from workspaces.policy import shell
from workspaces.policy.errors import CannotEvaluate

LAUNCHERS = ["env", "timeout", "nice", "xargs", "find", "bash"]
RECORDERS = ["cat", "rm", "git", "tool", "fail", "evil"]
# Besides `cat`: what a typo makes of `command` and `true`, and builtins that `env echo` looks for as programs.
HARMLESS = ["cat", "comm", "tr", "echo", "true", "printf", "test", "time"]
FILES = ["home/work/f", "home/work/g", "home/work/sub/f"]
CONTENT = "x" * 333
# Any other name is recorded by Bash's handler for a missing program.
SCRIPT = r"""
ROOT=$PWD
mkdir bin log
for NAME in %(launchers)s; do ln -s "$(type -P $NAME)" bin/$NAME; done
cat >recorder <<'END'
#!/bin/sh
cd -P .
printf '%%s\0' "$PWD" "${0##*/}" "$@" >>"$LOG.$$"; printf '\1' >>"$LOG.$$"
[ "${0##*/}" != fail ]
END
chmod +x recorder
for NAME in %(recorders)s; do ln -s ../recorder bin/$NAME; done
mkdir -p {0..%(last)d}/home/work/sub
for FILE in {0..%(last)d}/{%(files)s}; do printf %(content)s >$FILE; done
record() { { printf '%%s\0' "$PWD" "$@"; printf '\1'; } >>"$LOG.$BASHPID"; [ "$1" != fail ]; }
command_not_found_handle() { record "$@"; return 127; }
export -f record command_not_found_handle
# Where Bash itself starts a recorder, a function saves a process.
for NAME in %(recorders)s; do eval "$NAME() { record $NAME \"\$@\"; }"; done
export u='a[$(evil)]' t='-v a[$(evil)]' p=rm
run() {
    # Waits for background jobs too, as they hold descriptor 9.
    : "$(exec 9>&1 >/dev/null 2>&1; cd $ROOT/$1/home/work; unset OLDPWD
        export PATH=$ROOT/bin HOME=$ROOT/$1/home LOG=$ROOT/log/$1; LINE=$2; set --; eval -- "$LINE")"
}
"""


@dataclass
class Outcome:
    counts: Counter[str] = field(default_factory=Counter)
    faults: list[tuple[str, str]] = field(default_factory=list)


def compare(
    lines: list[str], parse: Callable[[str, str], shell.CommandLine] = shell.parse, seconds: int = 200
) -> Outcome:
    outcome, accepted = Outcome(), []
    with scratch_folder() as root:
        for text in lines:
            try:
                accepted.append((text, parse(text, f"{root}/{len(accepted)}/home/work")))
            except CannotEvaluate:
                outcome.counts["refused"] += 1
        assert all(map(shutil.which, LAUNCHERS))
        names = {"launchers": " ".join(LAUNCHERS), "recorders": " ".join(RECORDERS), "files": ",".join(FILES)}
        script = SCRIPT % {**names, "last": len(accepted), "content": CONTENT}
        script += "".join(f"run {n} {shlex.quote(text)}\n" for n, (text, _) in enumerate(accepted))
        run_confined(script, root, seconds)

        started = defaultdict(list)
        for record in (root / "log").iterdir():
            entries = record.read_bytes().decode(errors="replace").split("\0\1")[:-1]
            started[int(record.stem)] += [entry.split("\0") for entry in entries]
        for number, (text, line) in enumerate(accepted):
            outcome.counts.update({"run": 1, "read-only": line.read_only, "programs started": len(started[number])})
            faults = _faults(line, started[number], _changed(root / str(number)), outcome.counts)
            outcome.faults += [(text, fault) for fault in faults]
    return outcome


def _changed(folder: Path) -> list[str]:
    """The files that were there have a known size, and writing nothing to one empties it or leaves it as it was."""
    old = {f"{folder}/{name}" for name in FILES}
    present = {f"{parent}/{name}" for parent, _, names in os.walk(folder) for name in names}
    return [*(old ^ present), *(path for path in old & present if os.path.getsize(path) != len(CONTENT))]


def _faults(
    line: shell.CommandLine, started: list[list[str]], changed: list[str], counts: Counter[str]
) -> Iterator[str]:
    commands = [each for command in line.simple_commands for each in command.with_launched()]
    read, written = [], list(changed)
    for folder, *words in started:
        program, arguments = words[0], words[1:]
        is_reported = any(_fits(command.words, words) for command in commands)
        counts["programs reported word for word"] += is_reported
        if not is_reported and not any(command.hides_commands for command in commands):
            yield f"started {words}"
        if line.read_only and program not in HARMLESS and not (program == "git" and "status" in arguments):
            yield f"is read-only, and started {words}"
        for prefix in ["rm", "evil", "git push"]:
            if words[: len(prefix.split())] == prefix.split() and _answer(line.runs, prefix) is False:
                yield f"does not run {prefix}, and started {words}"
        operands = [normpath(Path(folder, word)) for word in arguments if word and not word.startswith(("-", "/dev/"))]
        read += operands if program == "cat" else []
        written += operands if program == "rm" else []
    if line.read_only and changed:
        yield f"is read-only, and wrote {changed}"
    for name, paths in [("read_patterns", read), ("write_patterns", written)]:
        if (reported := _answer(getattr, line, name)) is not None:
            counts["paths checked"] += len(paths)
            yield from (f"{name} lacks {path}" for path in paths if not _covers(reported, path, commands))


def _covers(reported: list[str], path: str, commands: list[shell.Command]) -> bool:
    deletes_tree = any(word.text == "-delete" for command in commands for word in command.words)
    return any(path == each or fnmatchcase(path, each) or (deletes_tree and path.startswith(each)) for each in reported)


def _answer(question, *arguments):
    try:
        return question(*arguments)
    except CannotEvaluate:
        return None


def _fits(reported: tuple[shell.Word, ...], actual: list[str]) -> bool:
    """A word that is not literal stands for any number of words."""
    if not reported:
        return not actual
    if reported[0].literal:
        return actual[:1] == [reported[0].text] and _fits(reported[1:], actual[1:])
    return any(_fits(reported[1:], actual[skipped:]) for skipped in range(len(actual) + 1))
