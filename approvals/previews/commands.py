"""Finds passwords that a program takes without naming them: `redis-cli -a X`, or `echo X | sudo -S`."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import groupby
from typing import Any

from approvals.previews.assignments import read_word
from approvals.previews.chunked_search import search
from approvals.previews.shell import NEXT_OPTION
from approvals.previews.values import Secrecy, is_placeholder

_USER = r"""["']?[^\s:"']{0,100}+:"""
_ARGUMENT = r"[^\s-]\S{0,200}+ "
_NOT_AN_OPTION = r"(?![-/*])"
# Programs, a subcommand that they need, and a pattern for what comes just before the password. A program that ends
# in * stands for its family: mysql, mysqldump, mysql_upgrade.
_OPTIONS = [
    ("curl", "", rf"(?:-[sSfLkiv]{{0,5}}[uU] ?|--(?:proxy-)?user[ =]){_USER}"),
    ("http https xh", "", rf"-a {_USER}"),
    ("etcdctl", "", rf"--user[ =]{_USER}"),
    ("podman buildah skopeo", "", rf"--(?:src-|dest-)?creds[ =]{_USER}"),
    ("mysql* mariadb* 7z 7za 7zz rar unrar", "", "-p"),
    ("redis-* valkey-* keydb-*", "", "(?:-a|(?i:auth|requirepass|masterauth)) "),
    ("mongo* cqlsh cypher-shell beeline hdbsql couchbase-cli rabbitmqadmin", "", "-p ?"),
    ("useradd usermod rdesktop ncftp* twine", "", "-p ?"),
    ("az docker podman nerdctl buildah skopeo helm oras crane oc cf fly", "login", "-p[ =]?"),
    ("az", "(?:sql|postgres|mysql)", "-p[ =]?"),
    ("cf", "auth", rf"(?<=auth ){_ARGUMENT}"),
    ("doctl glab", "auth", "-t[ =]"),
    ("sqlcmd bcp osql mosquitto_pub mosquitto_sub ipmitool zip unzip", "", "-P ?"),
    ("sqlplus sqlldr expdp impdp rman", "", r"""["']?\w{1,100}+/(?=\S)"""),
    ("ldap*", "", "-w ?"),
    ("snmp*", "", "-[AXc] "),
    ("smbclient rpcclient", "", r"""(?:-U ?|--user[ =])["']?[^\s%"']{0,100}+%"""),
    ("lftp", "", r"""-u ["']?[^\s,"']{0,100}+,"""),
    ("xfreerdp* wfreerdp cmdkey signtool", "", "/(?:p|pass)[: ]"),
    ("net", "user", rf"(?<=user ){_ARGUMENT}{_NOT_AN_OPTION}"),
    ("net", "use", rf"/user:\S{{1,100}}+ {_NOT_AN_OPTION}"),
    ("ConvertTo-SecureString", "", r"(?<=SecureString )(?!-)|-String "),
    ("keytool jarsigner", "", "-(?:src|dest)?(?:store|key)pass "),
    ("openssl", "", """-k |-pass(?:in|out|word)? ["']?pass:|passwd (?:-(?:[156]|apr1) |-salt \\S++ ){0,2}+(?!-)"""),
    ("ssh-keygen", "", "-[NP] "),
    ("security", "", "-[wp] "),
    ("gh", "secret", "(?:-b|--body)[ =]"),
    ("dotnet", "nuget", "-k "),
    ("nuget ngrok", "", "(?i:setapikey|(?:add-)?authtoken) "),
    ("vault", "login", r"(?<=login )(?!-|\w{1,40}=)"),
    ("mc", "alias", f"set (?:{_ARGUMENT}){{3}}"),
    ("rabbitmqctl", "", f"(?:add_user|change_password) {_ARGUMENT}"),
    ("wpa_passphrase", "", f"(?<=passphrase ){_ARGUMENT}"),
    (
        "htpasswd mosquitto_passwd",
        "",
        rf"-(?:(?=\w{{0,5}}n)(?=\w{{0,5}}b)\w++ |(?=\w{{0,5}}b)\w++ {_ARGUMENT}){_ARGUMENT}",
    ),
    # Later words belong to the command that it runs, whose `-p` may be a port.
    ("sshpass", "", r"(?<=sshpass )(?:-v |-P \S{1,100}+ ){0,2}-p ?"),
]
_PROGRAMS = sorted({program for programs, _, _ in _OPTIONS for program in programs.split()})
_FAMILIES = [program for program in _PROGRAMS if program.endswith("*")]
# Branching on the first letter makes the search several times faster.
_PROGRAM = re.compile(
    "|".join(
        rf"{first}(?<![\w.-].)(?:{'|'.join(each[1:] for each in programs)})(?:\.exe)?(?= )".replace(
            "*", r"[\w-]{0,20}+"
        )
        for first, programs in groupby(_PROGRAMS, key=lambda program: program[0])
    )
)
# What can stand before a program that is run, and not merely named, as in `find /var/lib/mysql -perm 644`.
_RUNS = re.compile(
    r"""(?:\A|[\n;|&("'`:!$#>]|\b(?:RUN|sudo|env|time|exec|then|do)(?= )| --|(?<= )exec(?: \S++){1,4}?|sudo -u \w++)"""
    r"""[ \t]*+(?:\w++=\S*+ )*+(?:\S*/)?\Z"""
)
_LETTERS_AND_DIGITS = re.compile(r"(?=[^A-Za-z]*+[A-Za-z])\D*+\d")
_WORD = r"""(?:[^\s;|&"']++|"[^"\n]{0,500}+"|'[^'\n]{0,500}+'|["'])++"""
_GAP = r"(?:[ \t]|\\\r?\n)++"
_MOST_WORDS = 30

_READS_A_SECRET = (
    r"(?:sudo(?: -[\w-]{1,20}+(?: \w{1,32}+| ''| \"\")?){0,4}? (?:-[A-Za-z]{0,4}S|--stdin)"
    r"|chpasswd|kinit|passwd(?<![/\w]passwd)|smbpasswd|su(?<!\wsu) |cryptsetup|login --stdin"
    r"|--with-token|--with-api-key|--(?:password|token|passphrase)-stdin|--passphrase-fd[ =]0|gh secret set"
    r"|secret (?:put|create)|vault login)"
)
_READER = re.compile(_READS_A_SECRET)
_ECHO = re.compile(r"""(?:echo(?: -[neE]{1,3})?|printf(?: ["']?%s(?:\\n)?["']?)?) +""")
_PIPE = re.compile(r"""(?:\\n)?["']?\s{0,20}+\|(?!\|)([^\n;|&]{0,300})""")
_HERE = re.compile(r"""[^\n;|&<]{0,300}+<<(?:< *+|-? ?["']?\w{1,30}+["']?\r?\n[ \t]{0,40}+(?=\S++\r?\n))""")
# Where sudo needs no password, it passes its input on, and these programs would run or store it.
_USES_ITS_INPUT = re.compile(
    r"(?: -\w \w{1,32}+| -\w{1,4}+){0,4}? (?:-[si]|(?:\S{0,80}/)?"
    r"(?:(?:ba|da|z)?sh|su|python3?|perl|node|tee|dd|xargs|crontab|at|psql|mysql))(?![\w-]| -[ce] )"
)
_BREAKS_A_WORD = re.compile(r"""[\s;|&"']""")
_PORTS = re.compile(r"(?:[\d.]{7,15}:)?\d{1,5}:\d{1,5}")
_ACCOUNT = re.compile(_USER)


@lru_cache(maxsize=256)
def _as_listed(program: str) -> str:
    name = program.removesuffix(".exe")
    return next((family for family in _FAMILIES if name.startswith(family[:-1])), name)


@cache
def _before_password(program: str) -> re.Pattern[str]:
    leads = []
    for programs, needed, lead in _OPTIONS:
        if program in programs.split():
            subcommand = rf"(?:{_GAP}{_WORD}){{0,3}}?{_GAP}{needed}" if needed else ""
            leads.append(rf"{subcommand}(?:{_GAP}{_WORD}){{0,{_MOST_WORDS}}}?{_GAP}(?:{lead})")
    return re.compile("|".join(leads))


def _password_at(text: str, start: int) -> tuple[int, int]:
    """An empty range where there is none, as when the next option follows."""
    begin, end = (start, start) if NEXT_OPTION.match(text, start) else read_word(text, start)
    return (end, end) if is_placeholder(text[begin:end]) else (begin, end)


def _in_options(text: str) -> Iterator[tuple[int, int, Secrecy]]:
    position = 0
    while program := search(_PROGRAM, text, position):
        position, before_password = program.end(), _before_password(_as_listed(program[0]))
        while lead := before_password.match(text, position):
            start, position = _password_at(text, lead.end())
            # In `docker run --name mongo -p 27017:27017` the program's name is only an argument.
            if _PORTS.fullmatch(text, start, position):
                continue
            if lead[0].endswith("/") and "@" in text[start:position]:
                position = text.rindex("@", start, position)  # the database in `user/password@database`
            runs = _RUNS.search(text[max(0, program.start() - 200) : program.start()])
            is_sure = runs or _LETTERS_AND_DIGITS.match(text, start, position)
            yield start, position, Secrecy.SURE if is_sure else Secrecy.GUESS


def _on_standard_input(text: str) -> Iterator[tuple[int, int, Secrecy]]:
    readers = list(_READER.finditer(text))
    position = 0
    for reader in readers:
        if reader.start() >= position and (here := _HERE.match(text, reader.end())):
            start, position = _password_at(text, here.end())
            yield _read_by(reader, start, position)
    position = 0
    while readers and (echo := _ECHO.search(text, position)):
        start, position = _password_at(text, echo.end())
        if (pipe := _PIPE.match(text, position)) and (piped_to := _READER.search(text, *pipe.span(1))):
            yield _read_by(piped_to, start, position)


def _read_by(reader: re.Match[str], start: int, end: int) -> tuple[int, int, Secrecy]:
    # `chpasswd` reads `user:password`, and a reviewer must see whose password changes.
    account = reader[0] == "chpasswd" and _ACCOUNT.match(reader.string, start, end)
    is_passed_on = reader[0].startswith("sudo") and _USES_ITS_INPUT.match(reader.string, reader.end())
    # Nor does `su` ask root for a password.
    is_a_shell = reader[0] == "su " and " -c " not in reader.string[reader.start() : reader.end() + 80]
    return account.end() if account else start, end, Secrecy.GUESS if is_passed_on or is_a_shell else Secrecy.SURE


def find_in_commands(text: str) -> Iterator[tuple[int, int, str, Secrecy]]:
    """Start, end, kind, and how sure it is."""
    if " " not in text:
        return
    for start, end, secrecy in (*_in_options(text), *(_on_standard_input(text) if "|" in text or "<<" in text else ())):
        if end > start:
            yield start, end, "password", secrecy


def passwords_in_argv(words: list[Any], program: str = "") -> dict[int, tuple[int, Secrecy]]:
    """For a command given as a list: by the index of its word, where each password starts and how sure it is."""
    # With each word's own spaces and operators replaced, the list reads as a command line of the same words.
    plain = (_BREAKS_A_WORD.sub("_", each[:200]) if each and isinstance(each, str) else "_" for each in words)
    text, found = " ".join([program, *plain]), {}
    for start, end, secrecy in _in_options(text):
        if end > start:
            found[text.count(" ", len(program), start) - 1] = start - text.rfind(" ", 0, start) - 1, secrecy
    return found
