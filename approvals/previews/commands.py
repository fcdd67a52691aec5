"""Finds passwords that a program takes without naming them: `redis-cli -a X`, or `echo X | sudo -S`."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from approvals.previews.assignments import read_word
from approvals.previews.shell import NEXT_OPTION
from approvals.previews.values import is_placeholder
from core.token_shapes import Found

_USER = r"""["']?[^\s:"']{0,100}+:"""
# Programs, a subcommand that they need, and a pattern for what comes just before the password.
_OPTIONS = [
    ("curl", "", rf"(?:-[sSfLkiv]{{0,5}}[uU] ?|--(?:proxy-)?user[ =]){_USER}"),
    ("http https xh", "", rf"-a {_USER}"),
    ("mysql mysqldump mysqladmin mysqlimport mysqlcheck mysqlsh mariadb mariadb-dump 7z 7za 7zz rar unrar", "", "-p"),
    ("redis-cli redis-benchmark valkey-cli keydb-cli", "", "(?:-a|AUTH) "),
    ("mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh cypher-shell useradd usermod", "", "-p ?"),
    ("az docker podman nerdctl buildah skopeo helm oras crane oc cf fly", "login", "-p[ =]?"),
    ("sqlcmd bcp osql mosquitto_pub mosquitto_sub ipmitool zip unzip", "", "-P ?"),
    ("ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldappasswd", "", "-w ?"),
    ("smbclient rpcclient", "", r"""(?:-U ?|--user[ =])["']?[^\s%"']{0,100}+%"""),
    ("lftp", "", r"""-u ["']?[^\s,"']{0,100}+,"""),
    ("keytool jarsigner", "", "-(?:src|dest)?(?:store|key)pass "),
    ("openssl", "", """(?:-k |-pass(?:in|out|word)? ["']?pass:)"""),
    ("ssh-keygen", "", "-[NP] "),
    ("security", "", "-[wp] "),
    ("gh", "secret", "(?:-b|--body)[ =]"),
    ("vault", "login", r"(?<=login )(?!-|\w{1,40}=)"),
    ("rabbitmqctl", "", r"(?:add_user|change_password) \S{1,100}+ "),
    ("htpasswd", "", r"-(?:(?=\w{0,5}n)(?=\w{0,5}b)\w++|\w{0,5}b\w{0,5}+ [^\s-]\S{0,200}+) [^\s-]\S{0,100}+ "),
]
# Later words belong to another command, whose `-p` may be a port.
_FIRST_OPTION_ONLY = {"sshpass": "-p ?"}
_ROWS = {program: (needed, lead) for programs, needed, lead in _OPTIONS for program in programs.split()}
_PROGRAM = re.compile(rf"(?:{'|'.join([*_ROWS, *_FIRST_OPTION_ONLY])})(?:\.exe)?(?= )")
_INSIDE_A_NAME = re.compile(r"[\w.-]")
_WORD = r"""(?:[^\s;|&"']++|"[^"\n]{0,500}+"|'[^'\n]{0,500}+'|["'])++"""
_GAP = r"(?:[ \t]|\\\r?\n)++"
_MOST_WORDS = 30

_READS_A_SECRET = (
    r"(?:sudo(?: -[\w-]{1,20}+(?: \w{1,32}+| ''| \"\")?){0,4}? (?:-[A-Za-z]{0,4}S|--stdin)"
    r"|chpasswd|kinit|passwd --stdin"
    r"|--with-token|--with-api-key|--(?:password|token|passphrase)-stdin|--passphrase-fd[ =]0|gh secret set"
    r"|secret (?:put|create)|vault login)"
)
_READER = re.compile(_READS_A_SECRET)
_ECHO = re.compile(r"""(?:echo(?: -[neE]{1,3})?|printf(?: ["']?%s(?:\\n)?["']?)?) +""")
_PIPE = re.compile(r"""(?:\\n)?["']?\s{0,20}+\|(?!\|)([^\n;|&]{0,300})""")
_HERE = re.compile(r"""[^\n;|&<]{0,300}+<<(?:< *+|-? ?["']?\w{1,30}+["']?\r?\n[ \t]{0,40}+(?=\S++\r?\n))""")
_BREAKS_A_WORD = re.compile(r"""[\s;|&"']""")
_PORTS = re.compile(r"(?:[\d.]{7,15}:)?\d{1,5}:\d{1,5}")
_ACCOUNT = re.compile(_USER)


@cache
def _before_password(program: str) -> re.Pattern[str]:
    if program in _FIRST_OPTION_ONLY:
        return re.compile(rf"(?: -v)? {_FIRST_OPTION_ONLY[program]}")
    needed, lead = _ROWS[program]
    subcommand = rf"(?:{_GAP}{_WORD}){{0,3}}?{_GAP}{needed}" if needed else ""
    return re.compile(rf"{subcommand}(?:{_GAP}{_WORD}){{0,{_MOST_WORDS}}}?{_GAP}{lead}")


def _password_at(text: str, start: int) -> tuple[int, int]:
    """An empty range where there is none, as when the next option follows."""
    begin, end = (start, start) if NEXT_OPTION.match(text, start) else read_word(text, start)
    return (end, end) if is_placeholder(text[begin:end]) else (begin, end)


def _in_options(text: str) -> Iterator[tuple[int, int]]:
    position = 0
    while program := _PROGRAM.search(text, position):
        position = program.end()
        if program.start() and _INSIDE_A_NAME.match(text, program.start() - 1):
            continue
        before_password = _before_password(program[0].removesuffix(".exe"))
        while lead := before_password.match(text, position):
            start, position = _password_at(text, lead.end())
            # In `docker run --name mongo -p 27017:27017` the program's name is only an argument.
            if not _PORTS.fullmatch(text, start, position):
                yield start, position


def _on_standard_input(text: str) -> Iterator[tuple[int, int]]:
    readers = list(_READER.finditer(text))
    position = 0
    for reader in readers:
        if reader.start() >= position and (here := _HERE.match(text, reader.end())):
            start, position = _password_at(text, here.end())
            yield _without_account(text, start, position, reader[0])
    position = 0
    while readers and (echo := _ECHO.search(text, position)):
        start, position = _password_at(text, echo.end())
        if (pipe := _PIPE.match(text, position)) and (piped_to := _READER.search(pipe[1])):
            yield _without_account(text, start, position, piped_to[0])


def _without_account(text: str, start: int, end: int, reader: str) -> tuple[int, int]:
    """`chpasswd` reads `user:password`, and a reviewer must see whose password changes."""
    account = reader == "chpasswd" and _ACCOUNT.match(text, start, end)
    return account.end() if account else start, end


def find_in_commands(text: str) -> Iterator[Found]:
    for start, end in (*_in_options(text), *(_on_standard_input(text) if "|" in text or "<<" in text else ())):
        if end > start:
            yield start, end, "password"


def passwords_in_argv(words: list[Any], program: str = "") -> dict[int, int]:
    """For a command given as a list: the index of each word that holds a password, and where in the word it starts."""
    # With each word's own spaces and operators replaced, the list reads as a command line of the same words.
    plain = (_BREAKS_A_WORD.sub("_", each[:200]) if each and isinstance(each, str) else "_" for each in words)
    text, found = " ".join([program, *plain]), {}
    for start, end in _in_options(text):
        if end > start:
            found[text.count(" ", len(program), start) - 1] = start - text.rfind(" ", 0, start) - 1
    return found
