"""Runs the read-only forms of the programs in `shell`'s table for real, to see that they change nothing.

The forms come from the table: each row with each of its flags, and with as many operands as `shell` calls read-only.
"""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from tests.support.scratch import run_confined, scratch_folder
from workspaces.policy import shell
from workspaces.policy.shell.table import Flag, Kind, Row, programs

SAMPLES = {
    Kind.NUMBER: "1",
    Kind.FOLDER: "sub",
    Kind.SED: "s/a/b/p",
    Kind.AWK: "{print}",
    Kind.JQ: ".",
    Kind.PRINTF: "%s",
    Kind.DATE: "+%F",
    Kind.PS: "aux",
    Kind.PS_FORMAT: "pid",
    Kind.LSOF: ":1",
    Kind.GIT_FORMAT: "%H",
    Kind.GIT_KEY: "user.name",
    Kind.SHELL_OPTION: "pipefail",
    Kind.VARIABLE: "name",
    Kind.COMMAND: "ls",
    Kind.ENV_COMMAND: "ls",
}
# Where `shell` takes one of these for a value or an operand, the program must not take it for a flag.
TRAPS = ["--output=new", "-onew"]
# For each language: ways to start, what would make the file `new`, and what could hide that from a parser.
SCRIPTS = {
    "sed": (
        ["", "s/", "s/a/", "s|", "/", "y/", "a", "a\\\n", "1{", ":x", "s/[", "s,[^"],
        ["w new", "w new\n", "e touch new\n"],
        [*"//|[]^\\\n; ,{}pg#!a", "[:alpha:]", "[.", ".]", "\\\n", "/p;", "\r"],
    ),
    "awk": (
        ["{print ", "{print 1", "{x=", "{printf(1", "/", '{print "', "{if (1) ", "{print $1 ", "{x=/[", "{print /"],
        ['> "new"', 'print > "new"', ';print 1 | "touch new";'],
        [*'///"""()[]\\\n;{}#,=!x1 ^$', "++", "in", "length", "NF", "[:alpha:]", "\r"],
    ),
}
# Two files that exist, so that a second operand has something to overwrite, and one that does not.
OPERANDS = ["a.json", "b.txt", "new"]
SET_UP = r"""
mkdir -p home work/sub work/src; export HOME=$PWD/home; cd work
echo '{"b": 1}' >a.json; printf 'b\na\na\n' >b.txt; echo c >sub/c.txt; : >src/lib.rs
echo '{"name": "p", "version": "1.0.0"}' >package.json
printf '[package]\nname = "p"\nversion = "1.0.0"\n' >Cargo.toml
git config --global user.name Test; git config --global user.email test@example.com
git init -q --template=; git add .; git commit -qm first; git tag v1; git branch other; git remote add origin ../none
echo 'exec touch new' >../input  # for a program that runs its input
echo d >>b.txt; git stash -q; echo e >>b.txt
# git refreshes its index, a cache of what it has read, so the listing leaves out that file and its folder's time.
listing() { find . ! -path ./.git ! -path ./.git/index -printf '%p %y %m %s %T@ %C@\n'; git ls-files --stage; }
BEFORE=$(listing)
check() { NOW=$(listing); [ "$NOW" = "$BEFORE" ] || echo "changed $1"; BEFORE=$NOW; }
"""


@dataclass
class Outcome:
    ran: list[str]  # the names of rows
    succeeded: int  # how many forms exited with 0
    changed: list[str]  # the rows with a form that changed something


def rows(row: Row) -> Iterator[Row]:
    yield row
    for subcommand in row.subcommands.values():
        yield from rows(subcommand)


def read_only_forms(row: Row) -> list[str]:
    name = row.name.split()
    forms = [[*name, *form.split()] for form in row.exact_forms]
    for flag in [None, *row.flags.values()]:
        flags = _sample(flag) if flag else []
        kinds = [*row.given({flag.name} if flag else set()).operands, Kind.TEXT, Kind.TEXT, Kind.TEXT]
        operands = [SAMPLES.get(kind, name) for kind, name in zip(kinds, OPERANDS, strict=False)]
        accepted = [words for count in range(4) if _is_read_only(words := [*name, *flags, *operands[:count]])]
        # With a flag: the most operands that exist, and the most of all.
        forms += accepted[-2:] if flag else accepted
        if row.harmless:
            continue
        traps = [[*flags, "--"]] + ([[flag.name]] if flag else [["--", "b.txt"], [*operands[:1], "--"]])
        if flag and flag.values:
            traps.append([flag.name, "-q", flag.name])
        forms += [
            words
            for start in traps
            for trap in TRAPS[: 2 - bool(flag)]
            if _is_read_only(words := [*name, *start, trap])
        ]
    return [shlex.join(words) for words in forms]


def _sample(flag: Flag) -> list[str]:
    values = [SAMPLES.get(kind, "b.txt") for kind in flag.values]
    return ["-1"] if flag.name == "-NUM" else [flag.name] if flag.optional else [flag.name, *values]


def _is_read_only(words: list[str]) -> bool:
    is_syntax_error = words[0] == "[[" or words in (["time"], ["time", "-p"], ["time", "--"], ["time", "-p", "--"])
    return not is_syntax_error and shell.parse(shlex.join(words), "/work").read_only


def forms_of(names: list[str]) -> dict[str, list[str]]:
    forms = {row.name: read_only_forms(row) for name in names for row in rows(programs()[name])}
    return {name: lines for name, lines in forms.items() if lines}


def disguised_writes(program: str, language: str, count: int) -> list[str]:
    """Of this many generated scripts with the text of a write in them, those that `shell` calls read-only."""
    random, (starts, writes, noise) = Random(1), SCRIPTS[language]
    lines = []
    for _ in range(count):
        before, after = ("".join(random.choices(noise, k=random.randint(0, most))) for most in (5, 3))
        script = random.choice(starts) + before + random.choice(writes) + after + random.choice(["", "}", "/"])
        if _is_read_only(words := [program, script, "b.txt"]):
            lines.append(shlex.join(words))
    return lines


def run(forms: dict[str, list[str]], seconds: int = 200) -> Outcome:
    script = SET_UP
    for name, lines in forms.items():
        # `tail -f` and `shuf -r` never end.
        limit = "timeout 0.1 " if name in ("tail", "shuf") else ""
        script += f"if type {shlex.quote(name.split()[0])} >/dev/null 2>&1; then echo ran {shlex.quote(name)}\n"
        script += "".join(f"({limit}{line}) <../input >/dev/null 2>&1 && echo succeeded\n" for line in lines)
        script += f"check {shlex.quote(name)}; fi\n"
    with scratch_folder() as folder:
        said = [line.partition(" ") for line in run_confined(script, folder, seconds).splitlines()]
    return Outcome(
        ran=[name for what, _, name in said if what == "ran"],
        succeeded=sum(what == "succeeded" for what, _, _ in said),
        changed=[name for what, _, name in said if what == "changed"],
    )
